import { randomUUID } from 'node:crypto';
import { type Action, perform } from '../../actions/action.ts';
import { exitPlanMode } from '../../actions/approvals.ts';
import { taskUpdate } from '../../actions/tasks.ts';
import { MOST } from '../../config/limits.ts';
import { runCommand } from '../../host/processes.ts';
import { oneLine, paragraphs } from '../../host/text.ts';
import type { Member } from '../../store/schema.ts';
import { introduction, rebriefing } from '../../team/briefing.ts';
import { countRequest } from '../../team/budget.ts';
import { markDelivered } from '../../team/mail.ts';
import { getMember, setMember } from '../../team/members.ts';
import { runningTasks } from '../../team/tasks.ts';
import { type Agent, callBy, type TurnEnd } from '../agent.ts';
import { append, recordReply } from '../journal.ts';
import { launchOf } from '../launching.ts';
import { mailbox } from '../mailbox.ts';
import { limitReached, type OutsideSeat } from '../outside.ts';
import plainText from '../prompts/plain.md';

const PLACEHOLDER = '{prompt}';

/** A program that takes a prompt, edits files and exits. It remembers nothing, so every run is briefed from the store. */
export function commandAgent(seat: OutsideSeat): Agent {
  const { store, project, workspace, timeoutMs } = seat;
  const { name, agent } = seat.member;
  const takeMail = mailbox(seat);
  let step: AbortController | undefined;
  let lastMailTaken = 0;

  async function run(prompt: string, signal: AbortSignal) {
    const release = await workspace.forShell();
    try {
      const { argv, cwd, env } = await launchOf(seat, signal);
      await store.write(async (tx) => {
        await append(tx, name, { role: 'user', text: prompt });
        await countRequest(tx, name, 0);
      });
      const input = argv.some((word) => word.includes(PLACEHOLDER)) ? '' : prompt;
      const filled = argv.map((word) => word.replaceAll(PLACEHOLDER, () => prompt));
      return await runCommand(filled, { cwd, env, signal, input, timeoutMs, most: MOST.toolOutput });
    } finally {
      release();
    }
  }

  /** It has no team tools, so a clean exit stands for the call that it would have made. */
  async function handIn(member: Member, said: string, signal: AbortSignal): Promise<void> {
    const act = (action: Action, input: object) => perform(action, callBy(seat, randomUUID(), signal), input);
    if (member.plan === 'required' && said) await act(exitPlanMode, { plan: said });
    if (member.plan === 'required' || member.plan === 'sent') return;
    for (const task of await runningTasks(store, name))
      if (task.kind === 'work' && task.stage === 'working')
        await act(taskUpdate, { taskId: task.id, status: 'completed' });
  }

  async function turn(upTo: number, turnSignal: AbortSignal): Promise<TurnEnd> {
    for (;;) {
      step = new AbortController();
      const signal = AbortSignal.any([turnSignal, step.signal]);
      const delivery = await takeMail(upTo, turnSignal);
      if (delivery.blocked) return { kind: 'failed', reason: delivery.blocked };
      const member = await getMember(store, name);
      if (member.compactWanted) await store.write((tx) => setMember(tx, name, { compactWanted: 0 }));
      if (!delivery.mail.length) return { kind: 'ended' };
      const limit = await limitReached(store, name);
      if (limit) return limit;
      lastMailTaken = Math.max(lastMailTaken, ...delivery.mail.map(({ id }) => id));
      const isFirst = delivery.mail.some(({ kind }) => kind === 'brief');
      const briefing = await (isFirst ? introduction : rebriefing)(store, project, member);
      const prompt = paragraphs(
        plainText.trim(),
        ...project.instructions.map(({ text }) => text),
        briefing,
        delivery.text,
      );
      const ran = await run(prompt, signal).catch((error) =>
        signal.aborted && !turnSignal.aborted ? undefined : Promise.reject(error),
      );
      if (!ran) continue;
      const said = ran.stdout.trim();
      if (ran.timedOut)
        return {
          kind: 'failed',
          reason: `${agent} did not end within ${timeoutMs / 1000} s. Raise its timeoutSeconds.`,
        };
      if (ran.code) {
        const words = oneLine((ran.stderr.trim() || said).slice(-600), 600);
        return {
          kind: 'failed',
          reason: `${agent} fails (exit ${ran.code}: ${words}). Check that its command works by itself.`,
        };
      }
      await store.write(async (tx) => {
        await recordReply(tx, seat, said);
        await markDelivered(tx, delivery.mail);
      });
      await handIn(member, said, turnSignal);
      return { kind: 'ended' };
    }
  }

  return {
    turn,
    interrupt(mail) {
      if (mail <= lastMailTaken) return;
      lastMailTaken = mail;
      step?.abort();
    },
    // Neither a process nor a conversation outlasts a turn.
    forgetTurn() {},
    async close() {},
  };
}
