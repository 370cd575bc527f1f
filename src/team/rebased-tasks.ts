import * as z from 'zod';
import type { Tx } from '../store/store.ts';
import { eventData } from './events.ts';
import { setTask, tasksOf } from './tasks.ts';

const replacementsSchema = z.record(z.string(), z.string().nullable()).default({});

/**
 * If the sync `taskId` has rebased the branch, points each landed task at its new commit. The changes that could not be
 * replayed are part of `landedCommit`.
 */
export async function updateRebasedTasks(tx: Tx, taskId: number, landedCommit: string): Promise<void> {
  const rebase = (await eventData(tx, ['branch.rebasing'])).findLast(({ id }) => id === taskId);
  const replacements = replacementsSchema.parse(rebase?.replacements);
  for (const { id, commit } of await tasksOf(tx).select(['id', 'commit']).execute())
    if (commit && commit in replacements) await setTask(tx, id, { commit: replacements[commit] ?? landedCommit });
}
