import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDiskFull, Refusal } from '../host/refusal.ts';
import { unlessAborted } from '../host/serial.ts';
import { encodePath, type PathChange } from './byte-paths.ts';
import { treeOf } from './commits.ts';
import { removeEmptyDirectory, statPath } from './file-swap.ts';
import { tryGit } from './git.ts';
import {
  applyMerge,
  createMergeDirectory,
  getIndexPath,
  getMergeDirectory,
  type Head,
  hasInterruptedMerge,
  type Journal,
  type MergeRecord,
  type MergeRecorder,
  readIndexDigest,
  recoverMerge,
  removeMergeDirectories,
} from './merge-journal.ts';
import { distributeFiles } from './merge-mounts.ts';
import { stageMerge } from './merge-staging.ts';
import type { Checkout, Repository } from './repository.ts';
import { copyIndex, snapshot, withAllStaged } from './snapshots.ts';

/** A merge as a transaction on the user's checkout. The caller ensures that only one runs at a time. */

export interface CheckoutUpdate {
  head: Head;
  /** The working tree as a tree object, for a merge as uncommitted changes. Without it, HEAD and the index move too. */
  files?: string;
  tree: string;
  reflogMessage: string;
  record: MergeRecord;
  /** Runs once the new files are prepared, and before any is replaced. Returns the new HEAD of a merge as commits. */
  beforeApply(): Promise<string | undefined>;
  /** Cancels the merge until the first file is replaced. */
  signal: AbortSignal;
}

/** Adds the state of the checkout to the message of an error. */
export function describeMergeFailure(checkout: Checkout, error: unknown): Refusal {
  const message = error instanceof Error ? error.message : String(error);
  // Git omits the errno when it cannot write a file's content.
  const hint = /unable to write/i.test(message) ? '. Check that the disk has free space.' : '';
  const cause = isDiskFull(error) ? 'The disk has no free space. Free some, then merge again.' : `${message}${hint}`;
  const state = hasInterruptedMerge(checkout)
    ? 'The merge is incomplete, and the next `ropeteam merge` completes it or rolls it back.'
    : 'Nothing was merged.';
  return new Refusal(`${state} ${cause}`, { cause: error });
}

/** As in `git merge`, the hook's exit code has no effect. */
async function runPostMergeHook({ path }: Checkout, { commit }: Journal): Promise<void> {
  const args = ['hook', 'run', '--ignore-missing', 'post-merge', '--', '0'];
  if (commit) await Promise.allSettled([tryGit({ path, mustFinish: true }, args)]);
}

/** A submodule that is not initialized is an empty directory. */
function updateSubmoduleDirectories({ path: root }: Checkout, submodules: PathChange[]): void {
  for (const { status, path } of submodules) {
    const stats = statPath(root, path);
    if (status !== 'D' && !stats) mkdirSync(encodePath(root, path), { recursive: true });
    else if (status === 'D' && stats) removeEmptyDirectory(join(root, path));
  }
}

/** Throws unless the working tree still has the content of the tree object `files`. */
export async function verifyFilesUnchanged(repository: Repository, checkout: Checkout, files: string): Promise<void> {
  if ((await snapshot(repository, checkout)) !== files)
    throw new Refusal('Your files changed while the check ran. Run the merge again.');
}

async function prepareFiles(repository: Repository, checkout: Checkout, update: CheckoutUpdate, id: string) {
  const { head, files, tree } = update;
  const request = { to: tree, outputDirectory: join(getMergeDirectory(checkout, id), 'new') };
  if (files) {
    const prepared = await withAllStaged(repository, checkout, (staged) =>
      stageMerge({ ...request, checkout: staged, from: files, asCommits: false }),
    );
    return { ...prepared, indexDigest: '' };
  }
  const staged = { ...checkout, env: { GIT_INDEX_FILE: getIndexPath(checkout, id) } };
  copyIndex(join(checkout.gitDir, 'index'), staged.env.GIT_INDEX_FILE);
  const indexDigest = await readIndexDigest(staged);
  const from = await treeOf(checkout, head.commit);
  return { ...(await stageMerge({ ...request, checkout: staged, from, asCommits: true })), indexDigest };
}

/** Changes the checkout to `update.tree`, all or nothing. Uncommitted changes to other files are kept. */
export async function updateCheckout(
  repository: Repository,
  checkout: Checkout,
  update: CheckoutUpdate,
  recordMerge: MergeRecorder,
): Promise<void> {
  const { head, record, reflogMessage, signal } = update;
  try {
    const id = createMergeDirectory(checkout);
    const { submodules, indexDigest, ...prepared } = await unlessAborted(
      prepareFiles(repository, checkout, update, id),
      signal,
    );
    const target = await update.beforeApply();
    signal.throwIfAborted();
    const files = distributeFiles({
      root: checkout.path,
      directory: getMergeDirectory(checkout, id),
      files: prepared.files,
    });
    const journal = { id, head, files, record, commit: target ? { target, indexDigest, reflogMessage } : undefined };
    await applyMerge(checkout, journal, recordMerge);
    updateSubmoduleDirectories(checkout, submodules);
    await runPostMergeHook(checkout, journal);
  } finally {
    removeMergeDirectories(checkout);
  }
}

/** Completes or rolls back a merge whose process was killed. Returns its record if it was completed. */
export async function recoverCheckout(
  checkout: Checkout,
  recordMerge: MergeRecorder,
): Promise<MergeRecord | undefined> {
  const journal = await recoverMerge(checkout, recordMerge);
  removeMergeDirectories(checkout);
  if (journal) await runPostMergeHook(checkout, journal);
  return journal?.record;
}
