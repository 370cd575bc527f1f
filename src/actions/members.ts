import * as z from 'zod';
import { asMode, lowestMode } from '../config/modes.ts';
import { findRole } from '../config/roles.ts';
import { expandAll } from '../config/servers.ts';
import { Refusal } from '../host/refusal.ts';
import { oneLine, paragraphs } from '../host/text.ts';
import type { Tx } from '../store/store.ts';
import { stopMember, subagentReport } from '../team/departures.ts';
import { post, recentMessages } from '../team/mail.ts';
import { addMember, getMember, isAwaitingPlan, isGone, listMembers } from '../team/members.ts';
import { rosterLine, rosterOf } from '../team/roster.ts';
import { failTask } from '../team/task-states.ts';
import { getTask } from '../team/tasks.ts';
import { getTeam, LEAD } from '../team/teams.ts';
import { defineAction, type MemberCaller } from './action.ts';
import agentText from './descriptions/agent.md';
import listText from './descriptions/list-agents.md';
import stopText from './descriptions/task-stop.md';
import { someText } from './input.ts';
import { chooseSeat } from './seating.ts';

const word = z.string().max(200).optional();

const spawnInput = z.object({
  prompt: someText,
  name: word,
  subagent_type: word,
  model: word,
  agent: word,
  readOnly: z.boolean().optional(),
  requirePlan: z.boolean().optional(),
  mode: word,
});

/** No argument or role gives a member more than its caller has: each can only lower the mode, or add a lock. */
async function spawn(tx: Tx, caller: MemberCaller, input: z.infer<typeof spawnInput>): Promise<string> {
  const { options } = await getTeam(tx);
  const parent = await getMember(tx, caller.name);
  const role = input.subagent_type ? findRole(caller.guard.project.roles, input.subagent_type) : undefined;
  const kind = input.name ? 'teammate' : 'subagent';
  if (kind === 'teammate' && caller.kind !== 'lead') {
    throw new Refusal('Only the lead spawns teammates. Leave out the name for a subagent, or message the lead.');
  }
  const wishes = [parent.mode, role?.mode, input.mode].map(asMode);
  const plans = input.requirePlan || wishes.includes('plan');
  const mode = lowestMode('bypassPermissions', ...wishes.filter((wish) => wish !== 'plan'));
  // A subagent shares its caller's worktree, so it shares the caller's lock on it.
  const isLocked = kind === 'subagent' && (plans || (parent.kind === 'lead' && options.delegate));
  const usual = kind === 'teammate' ? { agent: options.teammateAgent, model: options.teammateModel } : {};
  const usualAgent = usual.agent ?? parent.agent;
  const agent = input.agent || role?.agent || usualAgent;
  const name = await addMember(tx, {
    ...chooseSeat({
      agent,
      // A model goes only with the agent that it was named for.
      model: input.model || ((role?.agent ?? agent) === agent ? role?.model : undefined),
      usualModel: agent === usualAgent ? usual.model : undefined,
      project: caller.guard.project,
      parent,
      options,
      env: expandAll(role?.env),
    }),
    name: input.name || undefined,
    kind,
    parent: parent.name,
    role: role?.name ?? (kind === 'subagent' ? parent.role : null),
    mode,
    plan: plans && kind === 'teammate' ? 'required' : null,
    maxTurns: role?.maxTurns,
    readOnly: !!(input.readOnly || role?.readOnly || parent.readOnly || isAwaitingPlan(parent) || isLocked),
  });
  await post(tx, { kind: 'brief', sender: caller.name, recipient: name, body: input.prompt });
  return name;
}

export const agent = defineAction({
  name: 'Agent',
  description: agentText,
  who: ['lead', 'teammate'],
  input: spawnInput,
  async run({ store, caller, write, signal }, input) {
    if (caller.kind === 'person') throw new Refusal('Ask the lead to spawn a member.');
    const name = await write((tx) => spawn(tx, caller, input));
    if (input.name)
      return { text: `${name} has joined. You will be woken when there is something to decide.`, data: { name } };
    const report = await store.until(() => subagentReport(store, name), signal);
    if ((await getMember(store, name)).state === 'failed') throw new Refusal(report);
    return { text: report || 'The subagent ended without a word.', data: { name } };
  },
});

export const listAgents = defineAction({
  name: 'ListAgents',
  description: listText,
  who: ['lead', 'teammate'],
  input: z.object({}),
  async run({ store, caller }) {
    const members = (await listMembers(store)).filter((member) => member.kind !== 'subagent' || !isGone(member));
    const roster = await rosterOf(store, await getTeam(store), members);
    const ago = (time: string) => Math.round((Date.now() - Date.parse(time)) / 1000);
    const mail = await recentMessages(store, 10, caller.name);
    const receipts = mail.map(
      ({ id, recipient, state, body }) => `message ${id} to ${recipient}: ${state} ("${oneLine(body, 40)}")`,
    );
    const text = paragraphs(
      roster.map((view) => `${rosterLine(view)}; last active ${ago(view.lastActiveAt)} s ago`).join('\n'),
      mail.length && `Your latest mail:\n${receipts.join('\n')}`,
    );
    return { text, data: { members: roster } };
  },
});

export const taskStop = defineAction({
  name: 'TaskStop',
  description: stopText,
  who: ['person', 'lead', 'teammate'],
  input: z.object({ task_id: z.coerce.string().max(200).optional(), shell_id: word }),
  run: ({ caller, write }, { task_id, shell_id }) =>
    write(async (tx) => {
      const target = task_id ?? shell_id;
      if (!target)
        throw new Refusal("task_id is missing. Give a teammate's name, a task's id or a background command's id.");
      if (caller.kind === 'teammate')
        throw new Refusal(`You have no background command "${target}", and only the lead stops more.`);
      const id = /^#?(\d{1,9})$/.exec(target)?.[1];
      if (id) {
        const task = await getTask(tx, Number(id));
        if (task.status !== 'in_progress') return { text: `Task ${id} is ${task.status}; nothing is running for it.` };
        await failTask(tx, task, caller.name, `${caller.name} stopped it.`);
        return {
          text: `Task ${id} is stopped and marked failed. Its work is kept; set it to pending to go on with it.`,
        };
      }
      if (target === LEAD)
        throw new Refusal('The lead cannot be stopped alone. `ropeteam stop` pauses the whole team.');
      await stopMember(tx, await getMember(tx, target), { by: caller.name, why: `${caller.name} stopped it` });
      return { text: `${target} is stopped. Its work is saved, and its unfinished tasks are pending again.` };
    }),
});
