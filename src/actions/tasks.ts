import * as z from 'zod';
import { MOST } from '../config/limits.ts';
import { diffText, resolveCommit } from '../git/commits.ts';
import { previewDiff } from '../git/previews.ts';
import { openRepository } from '../git/repository.ts';
import { taskFields } from '../guard/hooks/matching.ts';
import { Refusal } from '../host/refusal.ts';
import { clip, digest, paragraphs, quoted, some } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { TeamStore } from '../store/store.ts';
import { describeTask } from '../team/assignments.ts';
import { boardText, taskLine } from '../team/board.ts';
import { blockersOf, dependantsOf } from '../team/dependencies.ts';
import { isElsewhere, thisMachine } from '../team/machines.ts';
import { getMember, setMember } from '../team/members.ts';
import { fetchIfMissing } from '../team/pool.ts';
import { createTask, editTask } from '../team/task-edits.ts';
import { deleteTask } from '../team/task-states.ts';
import { filesOf, getTask } from '../team/tasks.ts';
import { getTeam, RUNTIME } from '../team/teams.ts';
import { worktreePath } from '../team/worktree.ts';
import { checkpointsOf, findWorktree } from '../team/worktree-records.ts';
import { type Call, defineAction, type MemberCaller } from './action.ts';
import createText from './descriptions/task-create.md';
import getText from './descriptions/task-get.md';
import listText from './descriptions/task-list.md';
import updateText from './descriptions/task-update.md';
import { longText, someText, taskId } from './input.ts';

const who = ['person', 'lead', 'teammate'] as const;
const subject = someText.max(
  MOST.subject,
  `has more than ${MOST.subject} characters; move the rest to the description`,
);
const taskIds = z.array(taskId).max(MOST.blockers, `has more than ${MOST.blockers} tasks`).optional();
const short = z.string().max(2000, 'has more than 2000 characters');

/** The task is still held from dispatch, so one that a hook blocks is gone before anyone has it. */
async function runCreationHooks(
  { store, signal }: Call,
  { guard, name, kind }: MemberCaller,
  task: Task,
): Promise<void> {
  const { block } = await guard.hooks(
    'TaskCreated',
    { ...taskFields(task), ...(kind === 'teammate' && { teammate_name: name }) },
    signal,
  );
  if (!block) return;
  await store.write(async (tx) => deleteTask(tx, await getTask(tx, task.id), RUNTIME));
  throw new Refusal(`A TaskCreated hook has removed task ${task.id}: ${block}`);
}

export const taskCreate = defineAction({
  name: 'TaskCreate',
  description: createText,
  who,
  staysOnBoard: true,
  input: z.object({
    subject,
    description: longText,
    blockedBy: taskIds,
    owner: short.optional(),
    files: z.array(short).max(1000, 'has more than 1000 paths; name folders').optional(),
    check: short.optional(),
    key: short.optional(),
  }),
  async run(context, { owner, check, key, ...input }) {
    const { caller } = context;
    if (check && caller.kind !== 'person') {
      const { authorise } = await import('./authority.ts');
      await authorise({ ...context, caller, id: `${context.id} check` }, { tool: 'Bash', input: { command: check } });
    }
    const { task, isNew } = await context.write(async (tx) => {
      const given = { ...input, owner: owner || undefined, check: check || undefined, key: key || undefined };
      const { task, isNew } = await createTask(tx, caller.name, given);
      return { task: { id: task.id, status: task.status }, isNew };
    });
    if (isNew && caller.kind !== 'person')
      await runCreationHooks(context, caller, await getTask(context.store, task.id));
    const text = isNew ? `Task ${task.id} is created.` : `Task ${task.id} already has that key; it is ${task.status}.`;
    return { text, data: { id: `${task.id}` } };
  },
});

export const taskUpdate = defineAction({
  name: 'TaskUpdate',
  description: updateText,
  who,
  staysOnBoard: true,
  input: z.object({
    taskId,
    status: z
      .enum(
        ['pending', 'in_progress', 'completed', 'failed', 'deleted'],
        'must be pending, in_progress, completed, failed or deleted',
      )
      .optional(),
    result: longText.optional(),
    owner: short.optional(),
    subject: subject.optional(),
    description: longText.optional(),
    addBlockedBy: taskIds,
    addBlocks: taskIds,
    removeBlockedBy: taskIds,
  }),
  async run({ caller, write }, { taskId, ...edit }) {
    const { claimed, ...reply } = await write((tx) => editTask(tx, caller.name, taskId, edit));
    if (claimed && caller.kind !== 'person') await caller.workspace.catchUp(claimed);
    return { ...reply, data: { id: `${taskId}` } };
  },
});

export const taskList = defineAction({
  name: 'TaskList',
  description: listText,
  who: ['lead', 'teammate'],
  staysOnBoard: true,
  input: z.object({}),
  run: ({ caller, write }) =>
    write(async (tx) => {
      const text = (await boardText(tx)) || 'There are no tasks.';
      const lastListing = digest(text);
      if ((await getMember(tx, caller.name)).lastListing === lastListing) {
        return {
          text: 'Nothing has changed since you last looked. If you are waiting, end your turn; you will be woken.',
        };
      }
      await setMember(tx, caller.name, { lastListing });
      return { text };
    }),
});

/** What a task has changed: as it landed, as its owner has it now, or as it was saved. */
export async function diffOf(store: TeamStore, task: Task, hidden: string[] = []): Promise<string | undefined> {
  const team = await getTeam(store);
  const { gitDir, pool } = team;
  if (!gitDir || isElsewhere(store, team)) return undefined;
  const record = task.status === 'in_progress' && task.owner ? await findWorktree(store, task.owner) : undefined;
  const isHere = !pool || pool.files === thisMachine(store);
  if (record && !record.moving && isHere) {
    const tree = { path: worktreePath(store, record.name), gitDir: record.gitDir };
    return previewDiff(await openRepository(gitDir), tree, record.base, hidden);
  }
  const commit = task.status === 'completed' ? task.commit : (checkpointsOf(record).at(-1) ?? task.saved);
  if (commit) await fetchIfMissing(team, commit);
  return commit && (await resolveCommit({ gitDir }, commit))
    ? diffText({ gitDir }, `${commit}^`, commit, [], hidden)
    : undefined;
}

export const taskGet = defineAction({
  name: 'TaskGet',
  description: getText,
  who,
  staysOnBoard: true,
  input: z.object({ taskId }),
  async run({ store, caller }, { taskId }) {
    const task = await getTask(store, taskId);
    const blocks = await dependantsOf(store, taskId);
    const unreadable =
      caller.kind === 'person'
        ? []
        : (await import('../guard/decide-path.ts')).unreadableGlobs(await caller.guard.policy()).inside;
    const hidden = unreadable.map((glob) => `:(exclude,glob,icase)${glob}`);
    const diff = await diffOf(store, task, hidden);
    const text = paragraphs(
      await taskLine(store, task),
      await describeTask(store, task),
      blocks.length && `It blocks task ${some(blocks, 30)}.`,
      task.result && `Result:\n${quoted(task.result)}`,
      task.failure && `${task.status === 'failed' ? 'It failed' : 'Last refusal'}:\n${quoted(task.failure)}`,
      diff && `Changes${task.commit ? ` (${task.commit.slice(0, 10)})` : ' so far'}:\n${clip(diff, 20_000)}`,
    );
    const { subject, description, status, stage, owner, result, failure, commit, verdict, check, key } = task;
    const blockedBy = (await blockersOf(store, taskId)).map(({ id }) => `${id}`);
    const facts = { subject, description, status, stage, owner, result, failure, commit, verdict, check, key };
    return { text, data: { id: `${taskId}`, ...facts, files: filesOf(task), blockedBy, blocks: blocks.map(String) } };
  },
});
