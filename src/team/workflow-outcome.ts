import { count, some } from '../host/text.ts';
import type { Scope, Tx } from '../store/store.ts';
import { SCRIPT } from './steps.ts';
import { tasksOf } from './tasks.ts';

const UNHANDLED_EVENT = 'workflow.unhandled';

/** Records why the failed steps of the script that has just returned keep the current run from ending `done`. */
export function recordUnhandledFailures(tx: Tx, reason: string): void {
  tx.emit(SCRIPT, UNHANDLED_EVENT, reason);
}

/** Returns the reasons for which a workflow's failed tasks keep it from ending `done`. */
export async function listWorkflowFailures(scope: Scope): Promise<string[]> {
  const lastEvent = await scope.db
    .selectFrom('events')
    .select(['type', 'text'])
    .where('team', '=', scope.team)
    .where('type', 'in', [UNHANDLED_EVENT, 'run.began'])
    .orderBy('id', 'desc')
    .limit(1)
    .executeTakeFirst();
  // The script never sees a task that the user or a `sync` added, so it cannot handle that task's failure.
  const added = await tasksOf(scope)
    .select('id')
    .where('status', '=', 'failed')
    .where('author', '!=', SCRIPT)
    .execute();
  const addedIds = some(added.map(({ id }) => `${id}`));
  return [
    ...(lastEvent?.type === UNHANDLED_EVENT ? [lastEvent.text] : []),
    ...(added.length ? [`${count(added.length, 'task')} outside the script failed (task ${addedIds})`] : []),
  ];
}
