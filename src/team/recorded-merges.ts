import * as z from 'zod';
import { changesBetween, existingCommits } from '../git/commits.ts';
import { wereFilesRestored } from '../git/restored-files.ts';
import type { Scope, TeamStore } from '../store/store.ts';
import { eventData } from './events.ts';
import { type Team, USER } from './teams.ts';

/**
 * Content cannot tell an edit of lines that were merged as uncommitted changes from a conflicting edit. The record of
 * such a merge decides that case, unless the user has discarded the merge.
 */

/** The checkout had the changes from `since` to `tip` at `timeMs`, on top of the commit `head`. */
const recordedMergeSchema = z.object({
  since: z.string(),
  tip: z.string(),
  checkout: z.string().optional(),
  head: z.string().optional(),
  timeMs: z.number().optional(),
});

type RecordedMerge = z.infer<typeof recordedMergeSchema>;

/** The uncommitted merges into the checkout at `path`, except for those whose discard is recorded. */
export async function listRecordedMerges(scope: Scope, team: Team, path: string): Promise<RecordedMerge[]> {
  const events = team.startedDirty ? await eventData(scope, ['team.merged', 'team.syncing', 'merge.discarded']) : [];
  const mergesByTip = new Map<unknown, RecordedMerge>();
  for (const data of events.filter(({ checkout = path }) => checkout === path)) {
    const merge = recordedMergeSchema.safeParse(data).data;
    if (merge) mergesByTip.set(merge.tip, merge);
    else mergesByTip.delete(data.discardedTip);
  }
  return [...mergesByTip.values()];
}

async function isDiscarded(path: string, { since, tip, head, timeMs }: RecordedMerge): Promise<boolean> {
  if (!head || !timeMs || (await existingCommits({ path }, [since, tip, head])).length < 3) return false;
  const changes = await changesBetween({ path }, since, tip);
  const trackedPaths = changes.flatMap((change) => (change.status === 'A' ? [] : change.path));
  return wereFilesRestored({ path }, trackedPaths, head, timeMs);
}

/** The tips of the recorded merges, by whether the index of the checkout at `path` shows their discard. */
export async function classifyRecordedTips(scope: Scope, team: Team, path: string) {
  const tips: Record<'applied' | 'discarded', string[]> = { applied: [], discarded: [] };
  for (const merge of await listRecordedMerges(scope, team, path))
    tips[(await isDiscarded(path, merge)) ? 'discarded' : 'applied'].push(merge.tip);
  return tips;
}

/** The index shows a discard only until the user stages the files, as they do before a `sync`. */
export async function recordDiscardedMerges(store: TeamStore, team: Team, path: string): Promise<void> {
  for (const discardedTip of (await classifyRecordedTips(store, team, path)).discarded) {
    const text = `the uncommitted merge of ${discardedTip.slice(0, 7)} was discarded in ${path}`;
    await store.write(async (tx) => tx.emit(USER, 'merge.discarded', text, { discardedTip, checkout: path }));
  }
}
