import { count, oneLine, some } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { Scope } from '../store/store.ts';
import { blockersOf } from './dependencies.ts';
import { countTasks, tasksOf } from './tasks.ts';

const MOST_LINES = 60;

export async function taskLine(scope: Scope, task: Task): Promise<string> {
  const blockers = task.waiting ? await blockersOf(scope, task.id) : [];
  const open = blockers.flatMap(({ id, status }) =>
    status === 'completed' ? [] : [`#${id}${status === 'failed' ? ' (failed)' : ''}`],
  );
  const state = task.stage && task.stage !== 'working' ? `${task.status}: ${task.stage}` : task.status;
  const owner = task.owner ? ` (${task.owner})` : '';
  return `#${task.id} [${state}] ${oneLine(task.subject)}${owner}${open.length ? ` [blocked by ${some(open)}]` : ''}`;
}

/** The task list for a model. It stays small on a large board: what needs attention comes first. */
export async function boardText(scope: Scope, { withCompleted = true } = {}): Promise<string> {
  const statuses = ['failed', 'in_progress', 'pending', ...(withCompleted ? ['completed' as const] : [])] as const;
  const counts = await countTasks(scope);
  const total = statuses.reduce((sum, status) => sum + counts[status], 0);
  const shown: Task[] = [];
  for (const status of statuses) {
    const chosen = tasksOf(scope).selectAll().where('status', '=', status);
    shown.push(
      ...(await chosen
        .orderBy('id', status === 'completed' ? 'desc' : 'asc')
        .limit(MOST_LINES - shown.length)
        .execute()),
    );
  }
  const lines = [];
  for (const task of shown.sort((a, b) => a.id - b.id)) lines.push(await taskLine(scope, task));
  if (total > shown.length) {
    const tally = statuses.map((status) => `${counts[status]} ${status}`).join(', ');
    lines.push(`… and ${count(total - shown.length, 'other task')}. In all: ${tally}.`);
  }
  return lines.join('\n');
}
