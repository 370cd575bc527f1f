import { commitTree } from '../git/commits.ts';
import { haveSameTree, revertChanges } from '../git/merged-base.ts';
import type { Checkout, Repository } from '../git/repository.ts';
import { snapshot } from '../git/snapshots.ts';
import type { TeamStore } from '../store/store.ts';
import { deriveMergeState } from './merge-state.ts';
import { recordDiscardedMerges } from './recorded-merges.ts';
import type { Team } from './teams.ts';

export interface SnapshotRequest {
  team: Team;
  tip: string;
  checkout: Checkout;
  /** The user's commit, and then any earlier snapshot. */
  parents: [string, ...string[]];
}

/**
 * Commits the user's files for the `sync` of a team that started from uncommitted changes. If they hold an uncommitted
 * merge, which the user may still discard, the team's work is measured from `since`: the same files without that merge.
 * Returns fields of the `team.syncing` event.
 */
export async function createSyncSnapshot(store: TeamStore, repository: Repository, request: SnapshotRequest) {
  const { team, tip, checkout, parents } = request;
  const [head] = parents;
  const commitFiles = (tree: string, commits: string[]) => commitTree(repository, tree, commits, 'Uncommitted changes');
  await recordDiscardedMerges(store, team, checkout.path);
  const files = await snapshot(repository, checkout);
  const target = { where: repository, path: checkout.path, head };
  const [committed, current] = await Promise.all([
    deriveMergeState(store, team, tip, target),
    deriveMergeState(store, team, tip, { ...target, readFiles: async () => files }),
  ]);
  if (await haveSameTree(repository, committed.base, current.base))
    return { incoming: await commitFiles(files, parents) };
  const { tree, conflicts } = await revertChanges(repository, files, committed.base, current.base);
  const since = await commitFiles(tree, parents);
  const incoming = await commitFiles(files, [head, since]);
  return { incoming, since, editedPaths: conflicts, tip: incoming, checkout: checkout.path, head, timeMs: Date.now() };
}
