import { remotesOf, repositoryId } from '../git/addresses.ts';
import { isAncestor, resolveCommit } from '../git/commits.ts';
import type { Where } from '../git/git.ts';
import { combineCommits, findMergedBase, haveSameTree, listBranchCommits, listMergeBases } from '../git/merged-base.ts';
import { snapshotPaths } from '../git/partial-snapshot.ts';
import { type Checkout, findCheckout, openRepository } from '../git/repository.ts';
import { snapshot } from '../git/snapshots.ts';
import { isWithin, treesFolder } from '../host/paths.ts';
import { Refusal } from '../host/refusal.ts';
import type { Scope } from '../store/store.ts';
import { branchSpan } from './delivery.ts';
import { listUpstreams, ownBase, selectRewritten, type Upstream } from './own-work.ts';
import { isInPool } from './pool.ts';
import { classifyRecordedTips } from './recorded-merges.ts';
import type { Team } from './teams.ts';

/** How much of a team's work a checkout has. It is derived from git each time, and never stored. */

/** The checkout that `merge` changes when it runs in `directory`. Any clone can take the work of a pool team. */
export async function findTargetCheckout(scope: Scope, team: Team, directory: string): Promise<Checkout> {
  const here = await findCheckout(directory);
  if (isInPool(team)) {
    const remotes = here ? [...(await remotesOf(here.path)).values()] : [];
    if (here && remotes.some((url) => repositoryId(url) === team.repository)) return here;
    throw new Refusal(`This is not a clone of ${team.pool.address}. Merge from within one.`);
  }
  const isUsersCheckout = here?.commonDir === team.gitDir && !isWithin(treesFolder(scope.home, team.name), here.path);
  const checkout = isUsersCheckout ? here : await findCheckout(team.root);
  if (checkout) return checkout;
  throw new Refusal(`${team.root} is no longer a git repository. Put it back to merge into it.`);
}

export interface MergeTarget {
  /** A repository that has both `head` and the team's commits. */
  where: Where;
  /** The checkout's path, which selects the recorded merges that may apply. Without it, none does. */
  path?: string;
  head: string;
  /** The working tree as a tree object, if uncommitted changes count. It is given the paths that the team changed. */
  readFiles?: (listPaths: () => Promise<string[]>) => Promise<string | undefined>;
}

export interface MergeState {
  /** The changes from this commit to the tip are what the target lacks. */
  base: string;
  isMerged: boolean;
  /** The tip may become a parent: its history holds no commit that the user has rewritten or has not asked for. */
  includesHistory: boolean;
  /** That history has commits of `sync --ref` that the target lacks. */
  includesNamedRefs: boolean;
}

async function decideHistory(scope: Scope, team: Team, { where, head }: MergeTarget) {
  const missing: Upstream[] = [];
  for (const upstream of team.startedDirty ? [] : await listUpstreams(scope, team))
    if (upstream.commit !== head && !(await isAncestor(where, upstream.commit, head))) missing.push(upstream);
  const canInclude = !team.startedDirty && !(await selectRewritten(team, missing, where, undefined)).length;
  const includesNamedRefs =
    canInclude && missing.some(({ isNamed }) => isNamed) && !missing.some(({ isStart }) => isStart);
  const hasStart = canInclude && !missing.some(({ commit }) => commit === team.start);
  return { includesHistory: hasStart || includesNamedRefs, includesNamedRefs };
}

/** The one definition of "merged": the target's history or content has every change of the team's up to `tip`. */
export async function deriveMergeState(
  scope: Scope,
  team: Team,
  tip: string,
  target: MergeTarget,
): Promise<MergeState> {
  const { where, path, head, readFiles } = target;
  const mergeBases = await listMergeBases(where, head, tip);
  if (mergeBases.includes(tip)) return { base: tip, isMerged: true, includesHistory: true, includesNamedRefs: false };
  const history = await decideHistory(scope, team, target);
  // On a branch that lacks the team's start, the commits before it are not the team's to bring.
  const upstreamBases = history.includesHistory ? [] : [await ownBase(scope, team, `${where.gitDir}`)];
  const [first = `${team.start}`, ...others] = [...upstreamBases, ...mergeBases];
  const ancestryBase = await combineCommits(where, [first, ...others]);
  const recordedTips = path ? (await classifyRecordedTips(scope, team, path)).applied : [];
  const query = { base: ancestryBase, tip, head, recordedTips };
  const files = await readFiles?.(async () =>
    (await listBranchCommits(where, query)).flatMap(({ entries }) => [...entries.keys()]),
  );
  const base = await findMergedBase(where, { ...query, files });
  return { ...history, base, isMerged: await haveSameTree(where, base, tip) };
}

/**
 * The state of `checkout`, with its uncommitted changes if the team's work is merged as such. Undefined if HEAD has no
 * commit, or if this clone has not fetched `tip`.
 */
export async function readCheckoutState(
  scope: Scope,
  team: Team,
  tip: string,
  checkout: Checkout,
): Promise<MergeState | undefined> {
  const [where, head, hasTip] = await Promise.all([
    openRepository(checkout.commonDir),
    resolveCommit(checkout, 'HEAD'),
    resolveCommit(checkout, tip),
  ]);
  if (!head || !hasTip) return undefined;
  const readFiles: MergeTarget['readFiles'] = async (listPaths) => {
    if (!team.startedDirty) return undefined;
    const paths = await listPaths();
    // A name that is not valid UTF-8 is decoded with U+FFFD, and then no longer identifies its file.
    return paths.some((path) => path.includes('\uFFFD')) ? snapshot(where, checkout) : snapshotPaths(checkout, paths);
  };
  return deriveMergeState(scope, team, tip, { where, path: checkout.path, head, readFiles });
}

/** The tip of the team's branch, if the team has work and the checkout for `directory` has all of it. */
export async function findMergedTip(scope: Scope, directory: string): Promise<string | undefined> {
  try {
    const { team, tip } = await branchSpan(scope);
    if (tip === team.start) return undefined;
    const state = await readCheckoutState(scope, team, tip, await findTargetCheckout(scope, team, directory));
    return state?.isMerged ? tip : undefined;
  } catch (error) {
    // A team with no branch, or with no checkout on this machine, is not merged here.
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
