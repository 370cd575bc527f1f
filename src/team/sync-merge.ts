import { commitTree, existingCommits, isAncestor, type Merge, mergeCommits, mergeFrom } from '../git/commits.ts';
import { combineCommits, findMergedBase, listMergeBases } from '../git/merged-base.ts';
import type { Repository } from '../git/repository.ts';
import type { Scope } from '../store/store.ts';
import { eventValues } from './events.ts';
import { listSyncRecords } from './own-work.ts';
import { listRecordedMerges } from './recorded-merges.ts';
import { getTeam } from './teams.ts';

/** The rewritten commits that the sync of `incoming` removes from the history of `tip`. */
export async function listDroppedCommits(
  scope: Scope,
  repository: Repository,
  tip: string,
  incoming: string | null,
): Promise<string[]> {
  const record = incoming ? (await listSyncRecords(scope)).findLast((each) => each.incoming === incoming) : undefined;
  const dropped: string[] = [];
  for (const commit of await existingCommits(repository, record?.dropped ?? []))
    if (await isAncestor(repository, commit, tip)) dropped.push(commit);
  return dropped;
}

/** The merge base includes the dropped commits, so that their changes are undone, and the work that is merged. */
async function mergeIncoming(scope: Scope, repository: Repository, tip: string, incoming: string): Promise<Merge> {
  const team = await getTeam(scope);
  const dropped = await listDroppedCommits(scope, repository, tip, incoming);
  const [first, ...others] = [...dropped, ...(await listMergeBases(repository, tip, incoming))];
  if (!first) return mergeCommits(repository, tip, incoming);
  const base = await combineCommits(repository, [first, ...others]);
  const recordedTips = (await listRecordedMerges(scope, team, team.root)).map((merge) => merge.tip);
  const mergedBase = await findMergedBase(repository, { base, tip, head: incoming, recordedTips });
  return mergeFrom(repository, mergedBase, tip, incoming);
}

/** The tips that the team's branch had before each rebase. */
export const listFormerTips = (scope: Scope) => eventValues(scope, ['branch.rebasing'], 'formerTip');

/**
 * Merges a member's work, or the commit of a sync, into `tip`. Unlike `mergeCommits`, it does not restore the changes
 * of a commit that the user has rewritten.
 */
export async function mergeOntoTip(scope: Scope, repository: Repository, tip: string, commit: string): Promise<Merge> {
  const records = await listSyncRecords(scope);
  if (records.some(({ incoming }) => incoming === commit)) return mergeIncoming(scope, repository, tip, commit);
  const formerTips = records.length ? await existingCommits(repository, await listFormerTips(scope)) : [];
  if (!formerTips.length) return mergeCommits(repository, tip, commit);
  // Work that began before a rebase finds its merge base through the former tips.
  const graft = await commitTree(repository, `${tip}^{tree}`, [...new Set([tip, ...formerTips])], 'Graft');
  return mergeCommits(repository, graft, commit);
}
