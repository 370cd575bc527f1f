import { join } from 'node:path';
import { branchOf, readBranch } from '../git/branch.ts';
import { describeMergeFailure, recoverCheckout, updateCheckout, verifyFilesUnchanged } from '../git/checkout.ts';
import { changesBetween, commitTree, isAncestor, mergeFrom, treeOf } from '../git/commits.ts';
import { type Head, type MergeRecorder, readHead } from '../git/merge-journal.ts';
import { fetchRefs } from '../git/remote.ts';
import { type Checkout, findOperationInProgress, openRepository, type Repository } from '../git/repository.ts';
import { publicCommit } from '../git/signing.ts';
import { snapshot } from '../git/snapshots.ts';
import { Refusal } from '../host/refusal.ts';
import { unlessAborted } from '../host/serial.ts';
import { count, some } from '../host/text.ts';
import { withFileLock } from '../store/file-lock.ts';
import type { Scope, TeamStore } from '../store/store.ts';
import { branchSpan } from './delivery.ts';
import { deriveMergeState, findTargetCheckout, type MergeState, readCheckoutState } from './merge-state.ts';
import { isInPool, refsOf } from './pool.ts';
import { recordDiscardedMerges } from './recorded-merges.ts';
import { listFormerTips } from './sync-merge.ts';
import { setTeam, type Team, USER } from './teams.ts';

/** What a merge needs from the UI that starts it. */
export interface MergeDependencies {
  /** Runs the team's check on the commit `merged`. Returns the cause if it adds a failure to the commit `current`. */
  checkMergedTree(
    commits: { merged: string; current: string; checkout: Checkout },
    signal: AbortSignal,
  ): Promise<string | undefined>;
  onProgress(text: string): void;
  signal: AbortSignal;
}

export interface MergeRequest {
  /** Selects the checkout. */
  directory: string;
  /** The commit and the target branch that the user confirmed. The merge is refused if either has changed. */
  tip?: string;
  into?: string;
  check: boolean;
}

const getTargetName = ({ ref }: Head) => ref?.replace(/^refs\/heads\//, '') ?? 'detached HEAD';

/** A clone gets the branch and the saved work of a pool team. Its own commits on that branch are never replaced. */
async function fetchPoolBranch(scope: Scope, team: Team, checkout: Checkout, tip: string): Promise<void> {
  if (!isInPool(team)) return;
  const local = await readBranch(checkout, team.name);
  const formerTips = local ? await listFormerTips(scope) : [];
  const wasRebased =
    local &&
    (await Promise.allSettled(formerTips.map((former) => isAncestor(team, local.commit, former)))).some(
      (result) => result.status === 'fulfilled' && result.value,
    );
  const { saved } = refsOf(team);
  await fetchRefs({ gitDir: checkout.commonDir, address: team.gitDir }, [
    `${wasRebased ? '+' : ''}${tip}:refs/heads/${branchOf(team.name)}`,
    `${saved}*:${saved}*`,
  ]);
}

/** What a UI shows before it asks for confirmation. */
export interface MergePreview {
  tip: string;
  /** The target branch, and the path of its checkout. */
  into: string;
  checkout: string;
  asCommits: boolean;
  /** The team's changes that the checkout lacks. */
  changes: { status: string; path: string }[];
}

export async function previewMerge(scope: Scope, directory: string): Promise<MergePreview> {
  const { team, gitDir, start, tip } = await branchSpan(scope);
  const checkout = await findTargetCheckout(scope, team, directory);
  const [head, state] = await Promise.all([readHead(checkout), readCheckoutState(scope, team, tip, checkout)]);
  const changes = await (state ? changesBetween(checkout, state.base, tip) : changesBetween({ gitDir }, start, tip));
  return {
    tip,
    into: getTargetName(head),
    checkout: checkout.path,
    asCommits: !team.startedDirty,
    changes: changes.map(({ status, path }) => ({ status, path })),
  };
}

interface MergePlan extends MergeState {
  team: Team;
  repository: Repository;
  checkout: Checkout;
  head: Head;
  tip: string;
  /** The working tree as a tree object, for a merge as uncommitted changes. */
  files?: string;
}

async function planMerge(store: TeamStore, checkout: Checkout, request: MergeRequest): Promise<MergePlan> {
  const { team, tip } = await branchSpan(store);
  if (request.tip && request.tip !== tip)
    throw new Refusal(`More work has landed on ${branchOf(team.name)} since you looked. Review it, then merge.`);
  const operation = await findOperationInProgress(checkout);
  if (operation) throw new Refusal(operation);
  const [repository, head] = await Promise.all([openRepository(checkout.commonDir), readHead(checkout)]);
  if (request.into && request.into !== getTargetName(head))
    throw new Refusal(
      `${checkout.path} is now on ${getTargetName(head)}, not ${request.into}. Confirm the merge again.`,
    );
  await fetchPoolBranch(store, team, checkout, tip);
  await recordDiscardedMerges(store, team, checkout.path);
  const files = team.startedDirty ? await snapshot(repository, checkout) : undefined;
  const target = { where: repository, path: checkout.path, head: head.commit, readFiles: async () => files };
  return { ...(await deriveMergeState(store, team, tip, target)), team, repository, checkout, head, tip, files };
}

async function computeMergedTree({ team, repository, head, tip, files, base }: MergePlan): Promise<string> {
  const { tree, conflicts } = await mergeFrom(repository, base, files ?? head.commit, tip);
  if (!conflicts.length) return tree;
  throw new Refusal(
    `Your changes and the team's conflict in ${some(conflicts)}. Commit yours, then have the team resolve it with: ropeteam sync ${team.name}`,
  );
}

/** The team has checked only the tree of its recorded tip. */
async function verifyMergedTree(plan: MergePlan, tree: string, dependencies: MergeDependencies): Promise<void> {
  const { team, repository, checkout, head, files } = plan;
  const { signal } = dependencies;
  if (!team.options.check || tree === (await treeOf(repository, `${team.tip}`))) return;
  dependencies.onProgress(`Running the check (${team.options.check}) on the merged tree…`);
  const current = files ? await commitTree(repository, files, [head.commit], 'Uncommitted changes') : head.commit;
  const merged = await commitTree(repository, tree, [current], `Merge ${branchOf(team.name)}`);
  const cause = await dependencies.checkMergedTree({ merged, current, checkout }, signal);
  signal.throwIfAborted();
  if (cause) {
    throw new Refusal(
      `The merged tree fails the check. Have the team fix it with \`ropeteam sync ${team.name}\`, or merge anyway with \`ropeteam merge ${team.name} --no-check\`. ${cause}`,
    );
  }
  if (files) await verifyFilesUnchanged(repository, checkout, files);
}

async function createMergeCommit(plan: MergePlan, tree: string): Promise<string> {
  const { team, repository, head, tip, includesHistory } = plan;
  if (includesHistory && (await isAncestor(repository, head.commit, tip))) return tip;
  const parents = includesHistory ? [head.commit, tip] : [head.commit];
  return publicCommit(repository, tree, parents, `Merge ${branchOf(team.name)}`);
}

async function mergeExclusively(
  store: TeamStore,
  checkout: Checkout,
  request: MergeRequest,
  dependencies: MergeDependencies,
): Promise<string> {
  const { signal } = dependencies;
  const recordMerge: MergeRecorder = ({ team, text, ...record }) =>
    store.write(async (tx) => {
      if (team !== tx.team) return;
      await setTeam(tx, { merged: record.tip });
      tx.emit(USER, 'team.merged', text, { ...record, checkout: checkout.path, timeMs: Date.now() });
    });
  const recovered = await recoverCheckout(checkout, recordMerge);
  if (recovered) dependencies.onProgress(`Completed an interrupted merge of team ${recovered.team}.`);
  const plan = await unlessAborted(planMerge(store, checkout, request), signal);
  const { team, repository, head, tip, files, base } = plan;
  if (plan.isMerged)
    return recovered?.team === team.name ? recovered.text : `Team ${team.name} has nothing new to merge.`;

  const tree = await computeMergedTree(plan);
  const branch = branchOf(team.name);
  const fileCount = count((await changesBetween(repository, base, tip)).length, 'file');
  const text = `Merged ${fileCount} from ${branch}${plan.includesNamedRefs ? ', and the commits that it took in,' : ''} into ${checkout.path}, as ${files ? 'uncommitted changes' : 'commits'}.`;
  const beforeApply = async () => {
    if (request.check) await verifyMergedTree(plan, tree, dependencies);
    return files ? undefined : unlessAborted(createMergeCommit(plan, tree), signal);
  };
  const record = { team: team.name, text, since: base, tip, head: head.commit };
  const update = { head, files, tree, record, reflogMessage: `merge ${branch}: ropeteam`, beforeApply, signal };
  await updateCheckout(repository, checkout, update, recordMerge);
  return text;
}

/** Brings the team's work that the checkout lacks into it, all or nothing. */
export async function mergeTeam(
  store: TeamStore,
  request: MergeRequest,
  dependencies: MergeDependencies,
): Promise<string> {
  const { team } = await branchSpan(store);
  const checkout = await findTargetCheckout(store, team, request.directory);
  const { signal } = dependencies;
  const onWait = () => dependencies.onProgress(`Waiting for another merge into ${checkout.path}…`);
  return withFileLock(join(checkout.gitDir, 'ropeteam-merge-mutex'), { signal, onWait }, () =>
    mergeExclusively(store, checkout, request, dependencies).catch((error) =>
      Promise.reject(describeMergeFailure(checkout, signal.aborted ? signal.reason : error)),
    ),
  );
}
