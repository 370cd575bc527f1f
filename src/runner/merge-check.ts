import { underCeiling } from '../config/ceiling.ts';
import { mergeOptions } from '../config/options.ts';
import { readSettings } from '../config/settings.ts';
import type { Checkout } from '../git/repository.ts';
import { explain, Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import type { TeamStore } from '../store/store.ts';
import { NO_PROJECT } from '../team/projects.ts';
import { getTeam, type Team } from '../team/teams.ts';
import { Worktree } from '../team/worktree.ts';
import { MERGE_WORKTREE } from '../team/worktree-records.ts';
import { findAddedFailures, listFailingTests } from './baseline.ts';
import { type Checker, checker } from './checks.ts';
import { openSite, type Site } from './site.ts';

export interface MergeCommits {
  /** A commit of the tree that the checkout would have. */
  merged: string;
  /** A commit of the tree that it has now. */
  current: string;
  /** For a team of the pool: the clone that holds both commits. */
  checkout?: Checkout;
}

async function findMergeFailure({ team }: Site, check: Checker, { merged, current }: MergeCommits) {
  const runCheck = (commit: string | null) => check(commit, team.options.check ?? '', { isExhaustive: true });
  const result = await runCheck(merged);
  if (result.passed) return undefined;
  const cause = `The check ${result.text}`;
  const sides = [await runCheck(current), ...(team.health === 'red' ? [await runCheck(team.tip)] : [])];
  const failures = listFailingTests(result);
  const known = sides.map(listFailingTests);
  // A checkout that already fails for an unknown cause has nothing to compare with.
  if (!known[0]) return undefined;
  const added =
    failures &&
    findAddedFailures(
      known.flatMap((ids) => ids ?? []),
      failures,
    );
  if (!added) return cause;
  return added.length ? `It adds failing tests: ${some(added)}. ${cause}` : undefined;
}

/**
 * Anyone with the pool's database chooses a team's check and its grants. On this machine it gets no more than the user's
 * own settings grant, and a sandbox unless they switch that off.
 */
async function localizePoolTeam(team: Team, { path, commonDir }: Checkout): Promise<Pick<Site, 'team' | 'project'>> {
  const layers = (await readSettings(path)).filter(({ isFolders }) => !isFolders);
  const userOptions = mergeOptions(...layers.map(({ options }) => options));
  const sandbox = userOptions.sandbox === 'off' ? 'off' : 'required';
  const { options } = underCeiling(mergeOptions(userOptions, team.options), { ...userOptions, sandbox });
  return { team: { ...team, options, root: path, gitDir: commonDir }, project: NO_PROJECT };
}

/** Runs the check on a merged tree, in a worktree of its own. Returns the cause if the merge would add a failure. */
export async function checkMergedTree(
  store: TeamStore,
  commits: MergeCommits,
  signal = new AbortController().signal,
): Promise<string | undefined> {
  const team = await getTeam(store);
  if (!team.options.check) return undefined;
  const local = team.pool && commits.checkout && (await localizePoolTeam(team, commits.checkout));
  const site = await openSite(store, {
    ...local,
    signal,
    canAsk: false,
    track: (work) => void Promise.allSettled([work]),
  }).catch((error) =>
    Promise.reject(new Refusal(`Cannot check the merged tree. ${explain(error)} Pass --no-check to merge without it.`)),
  );
  try {
    return await findMergeFailure(site, checker(site, MERGE_WORKTREE), commits);
  } finally {
    await site.sandbox?.close();
    // `clean` removes a worktree that cannot be removed now.
    const worktree = site.repository && Worktree.find(store, site.repository, MERGE_WORKTREE);
    await Promise.allSettled([worktree?.then((found) => found?.remove())]);
  }
}
