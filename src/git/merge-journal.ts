import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { readFile, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import * as z from 'zod';
import { ifExists, Refusal } from '../host/refusal.ts';
import { digest } from '../host/text.ts';
import { listBytePaths, listPathChanges, quoteBytePath } from './byte-paths.ts';
import { hasDirectories, hasEditedSwaps, restoreFiles, type SwapPlan, swapFiles } from './file-swap.ts';
import { git, tryGit } from './git.ts';
import { acquireIndexLock, holdsIndexLock, releaseIndexLock, removeStaleRefLocks } from './merge-locks.ts';
import { removeMountDirectories } from './merge-mounts.ts';
import type { Checkout, Tree } from './repository.ts';

/**
 * The part of a merge that modifies the checkout. The journal is written first. The files are then swapped, HEAD moves,
 * which is the commit point, and the index is replaced. Recovery repeats the same steps or undoes them.
 */

const journalSchema = z.object({
  /** The name of this merge's temporary directory. */
  id: z.string(),
  head: z.object({ commit: z.string(), ref: z.string().nullable() }),
  files: z.array(
    z.object({
      path: z.string(),
      before: z.string().nullable(),
      after: z.string().nullable(),
      mountLink: z.string().optional(),
    }),
  ),
  /** Absent for a merge as uncommitted changes. */
  commit: z.object({ target: z.string(), indexDigest: z.string(), reflogMessage: z.string() }).optional(),
  /** What the caller records once the merge is complete. */
  record: z.object({ team: z.string(), text: z.string(), since: z.string(), tip: z.string(), head: z.string() }),
});

export type Journal = z.infer<typeof journalSchema>;
export type Head = Journal['head'];
export type MergeRecord = Journal['record'];

const getStateRoot = ({ gitDir }: Tree) => join(gitDir, 'ropeteam-merge');
const getJournalPath = (checkout: Tree) => join(getStateRoot(checkout), 'journal.json');
/** The journal is renamed to this before a rollback, so that recovery never completes a merge that is partly undone. */
const getRollbackPath = (checkout: Tree) => join(getStateRoot(checkout), 'rollback.json');

export const getMergeDirectory = (checkout: Tree, id: string) => join(getStateRoot(checkout), id);
export const getIndexPath = (checkout: Tree, id: string) => join(getMergeDirectory(checkout, id), 'index');

const getSwapPlan = (checkout: Tree, { id, files }: Journal): SwapPlan => ({
  root: checkout.path,
  directory: getMergeDirectory(checkout, id),
  files,
});

/** Returns its id. It is unique, because the git process of a killed merge may still write to its own. */
export function createMergeDirectory(checkout: Tree): string {
  mkdirSync(getStateRoot(checkout), { recursive: true });
  return basename(mkdtempSync(join(getStateRoot(checkout), 'merge-')));
}

/** Does nothing while a journal needs the directories. */
export function removeMergeDirectories(checkout: Tree): void {
  if (hasInterruptedMerge(checkout)) return;
  removeMountDirectories(getStateRoot(checkout));
  rmSync(getStateRoot(checkout), { recursive: true, force: true, maxRetries: 5 });
}

export const hasInterruptedMerge = (checkout: Tree) =>
  [getJournalPath(checkout), getRollbackPath(checkout)].some(existsSync);

export async function readHead(checkout: Tree): Promise<Head> {
  const { code, stdout } = await tryGit(checkout, ['rev-parse', 'HEAD', '--symbolic-full-name', 'HEAD', '--']);
  const [commit = '', ref = ''] = stdout.split('\n');
  if (code !== 0) throw new Refusal(`HEAD has no commit in ${checkout.path}. Switch to a branch that has one.`);
  return { commit, ref: ref.startsWith('refs/') ? ref : null };
}

/** Covers the entries and their flags, but not the cached file attributes, which `git status` rewrites. */
export const readIndexDigest = async (checkout: Tree) =>
  digest(await git(checkout, ['ls-files', '--stage', '-v', '-z']));

async function swapAndMoveHead(checkout: Checkout, journal: Journal): Promise<void> {
  const { id, head, commit } = journal;
  if (commit) await acquireIndexLock(checkout, getMergeDirectory(checkout, id));
  const current = await readHead(checkout);
  if (current.commit !== head.commit || current.ref !== head.ref)
    throw new Refusal('HEAD moved during the merge. Run the merge again.');
  if (commit && commit.indexDigest !== (await readIndexDigest(checkout)))
    throw new Refusal('The index changed during the merge. Run the merge again.');
  swapFiles(getSwapPlan(checkout, journal));
  if (!commit) return;
  const updates = `update ORIG_HEAD ${head.commit}\nupdate HEAD ${commit.target} ${head.commit}\n`;
  // Without `gitDir`, the user's `reference-transaction` hook runs.
  await git({ path: checkout.path }, ['update-ref', '-m', commit.reflogMessage, '--stdin'], updates);
}

async function installIndex(checkout: Checkout, { id, head, commit }: Journal): Promise<void> {
  const indexPath = getIndexPath(checkout, id);
  if (!commit || !existsSync(indexPath)) return;
  await acquireIndexLock(checkout, getMergeDirectory(checkout, id));
  if (commit.indexDigest === (await readIndexDigest(checkout))) {
    // A rename changes a file's ctime. If the refresh fails, the next `git status` repeats it.
    await Promise.allSettled([
      git({ ...checkout, env: { GIT_INDEX_FILE: indexPath } }, ['update-index', '-q', '--refresh']),
    ]);
    return renameSync(indexPath, join(checkout.gitDir, 'index'));
  }
  // The user has staged files since an interruption. Only the entries that are still those of the old HEAD advance.
  releaseIndexLock(checkout);
  const listStaged = ['diff-index', '--cached', '--name-only', '--no-renames', head.commit];
  const stagedPaths = new Set(await listBytePaths(checkout, listStaged));
  const changes = await listPathChanges(checkout, head.commit, commit.target);
  const paths = changes.flatMap(({ path }) => (stagedPaths.has(path) ? [] : quoteBytePath(path)));
  const reset = ['--literal-pathspecs', 'reset', '--quiet', '--pathspec-from-file=-'];
  if (paths.length) await git(checkout, reset, paths.join('\n'));
}

async function hasHeadMoved(checkout: Tree, { head, commit }: Journal): Promise<boolean> {
  const current = commit && (await readHead(checkout));
  return !!current && current.commit === commit.target && current.ref === head.ref;
}

async function clearRefLocks(checkout: Checkout, { head, commit }: Journal): Promise<void> {
  const journalTimeMs = statSync(getJournalPath(checkout)).mtimeMs;
  if (commit) await removeStaleRefLocks(checkout, head.ref, [head.commit, commit.target], journalTimeMs);
}

async function rollBack(checkout: Checkout, journal: Journal): Promise<void> {
  // A file that the user has committed since an interruption is theirs.
  const committed = await listPathChanges(checkout, journal.head.commit, 'HEAD');
  const plan = getSwapPlan(checkout, journal);
  await ifExists(rename(getJournalPath(checkout), getRollbackPath(checkout)));
  restoreFiles(plan, new Set(committed.map(({ path }) => path)));
  releaseIndexLock(checkout);
  rmSync(getRollbackPath(checkout));
}

export type MergeRecorder = (record: MergeRecord) => Promise<void>;

/** Completes the journal's merge, or rolls it back and returns the cause. If it throws, the journal remains. */
async function runJournal(
  checkout: Checkout,
  journal: Journal,
  recordMerge: MergeRecorder,
): Promise<{ cause: unknown } | undefined> {
  try {
    if (!(await hasHeadMoved(checkout, journal))) await swapAndMoveHead(checkout, journal);
  } catch (cause) {
    await clearRefLocks(checkout, journal);
    if (!(await hasHeadMoved(checkout, journal))) {
      await rollBack(checkout, journal);
      return { cause };
    }
  }
  await installIndex(checkout, journal);
  releaseIndexLock(checkout);
  await recordMerge(journal.record);
  rmSync(getJournalPath(checkout));
  return undefined;
}

/** If it throws and `hasInterruptedMerge` is false, the checkout is as it was. */
export async function applyMerge(checkout: Checkout, journal: Journal, recordMerge: MergeRecorder): Promise<void> {
  const path = getJournalPath(checkout);
  writeFileSync(`${path}.tmp`, JSON.stringify(journal), { flush: true });
  renameSync(`${path}.tmp`, path);
  const failure = await runJournal(checkout, journal, recordMerge);
  if (failure) throw failure.cause;
}

/** Completes or rolls back a merge whose process was killed. Returns its journal if it was completed. */
export async function recoverMerge(checkout: Checkout, recordMerge: MergeRecorder): Promise<Journal | undefined> {
  if (!hasInterruptedMerge(checkout)) return undefined;
  const isRollingBack = existsSync(getRollbackPath(checkout));
  const text = await readFile(isRollingBack ? getRollbackPath(checkout) : getJournalPath(checkout), 'utf8');
  const journal = journalSchema.parse(JSON.parse(text));
  const plan = getSwapPlan(checkout, journal);
  if (!isRollingBack) await clearRefLocks(checkout, journal);
  // Without the lock, a modified file may be the result of `git reset --hard`, which the new HEAD would contradict.
  const mayBeReset = journal.commit && !holdsIndexLock(checkout) && hasEditedSwaps(plan);
  if (isRollingBack || ((mayBeReset || !hasDirectories(plan)) && !(await hasHeadMoved(checkout, journal)))) {
    await rollBack(checkout, journal);
    return undefined;
  }
  return (await runJournal(checkout, journal, recordMerge)) ? undefined : journal;
}
