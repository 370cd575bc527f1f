import type { Updateable } from 'kysely';
import { MOST } from '../config/limits.ts';
import { rejectSecrets } from '../host/placeholders.ts';
import { Refusal } from '../host/refusal.ts';
import { oneLine } from '../host/text.ts';
import type { Schema, Task } from '../store/schema.ts';
import { nextId, type Scope, type TeamTables, type Tx } from '../store/store.ts';

export const tasksOf = ({ db, team }: TeamTables) => db.selectFrom('tasks').where('team', '=', team);

export const title = ({ id, subject }: Pick<Task, 'id' | 'subject'>) => `task ${id} (${oneLine(subject, 80)})`;

/** Its work has been handed in, and the gates have not answered. */
export const isAtGate = ({ stage }: Pick<Task, 'stage'>) => stage !== null && stage !== 'working';

export const filesOf = ({ files }: Pick<Task, 'files'>): string[] => (files ? JSON.parse(files) : []);

export async function getTask(scope: Scope, id: number): Promise<Task> {
  const task = await tasksOf(scope).selectAll().where('id', '=', id).executeTakeFirst();
  if (task?.status === 'deleted') throw new Refusal(`Task ${id} was deleted. List the tasks to see those that remain.`);
  if (task) return task;
  const last = (await nextId(scope, 'tasks')) - 1;
  throw new Refusal(`There is no task ${id}. ${last ? `Ids run from 1 to ${last}.` : 'Create it first.'}`);
}

export async function setTask({ db, team }: Tx, id: number, change: Updateable<Schema['tasks']>): Promise<void> {
  await db.updateTable('tasks').set(change).where('team', '=', team).where('id', '=', id).execute();
}

export function runningTasks(scope: Scope, owner?: string): Promise<Task[]> {
  const running = tasksOf(scope).selectAll().where('status', '=', 'in_progress').orderBy('id');
  return (owner ? running.where('owner', '=', owner) : running).execute();
}

export async function countTasks(scope: Scope): Promise<Record<Task['status'], number>> {
  const rows = await tasksOf(scope)
    .select((eb) => ['status', eb.fn.countAll().as('n')])
    .groupBy('status')
    .execute();
  return tally(rows);
}

export function tally(rows: { status: Task['status']; n: unknown }[]): Record<Task['status'], number> {
  const counts = { pending: 0, in_progress: 0, completed: 0, failed: 0, deleted: 0 };
  for (const { status, n } of rows) counts[status] = Number(n);
  return counts;
}

export type NewTask = Pick<Task, 'kind' | 'subject' | 'description' | 'author'> &
  Partial<Pick<Task, 'owner' | 'pinned' | 'heldBy' | 'files' | 'check' | 'key'>>;

export async function insertTask(tx: Tx, task: NewTask): Promise<Task> {
  rejectSecrets('check', task.check ?? '');
  const id = await nextId(tx, 'tasks');
  if (id > MOST.tasks && task.kind !== 'changes') {
    throw new Refusal(`A team holds at most ${MOST.tasks} tasks. Start another team for the rest.`);
  }
  const row = await tx.db
    .insertInto('tasks')
    .values({ ...task, team: tx.team, id, status: 'pending', createdAt: tx.now })
    .returningAll()
    .executeTakeFirstOrThrow();
  tx.emit(task.author, 'task.created', `${task.author} adds ${title(row)}`, { id, owner: task.owner });
  return row;
}

/** Lets dispatch see the tasks that a member has been editing, and the teammates that it has spawned. With `next`, the tasks pass to that holder instead. */
export async function releaseHolds(tx: Tx, member: string, next: string | null = null): Promise<void> {
  let released = 0n;
  for (const table of ['tasks', 'members'] as const) {
    const held = tx.db
      .updateTable(table)
      .set({ heldBy: table === 'tasks' ? next : null })
      .where('team', '=', tx.team)
      .where('heldBy', '=', member);
    released += (await held.executeTakeFirst()).numUpdatedRows;
  }
  if (released) tx.emit(member, 'board.released', `${member} has finished editing`);
}

/** It takes in the user's commits, and is at the gates with them as they are. No worktree holds it. */
export const isBareSync = ({ incoming, snapshot }: Task) => !!incoming && incoming === snapshot;

export async function tasksInWorktree(scope: Scope, owner: string): Promise<Task[]> {
  return (await runningTasks(scope, owner)).filter((task) => !isBareSync(task));
}
