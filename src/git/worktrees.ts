import { existsSync, readFileSync, renameSync } from 'node:fs';
import { lstat, readFile, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { removeRecursively } from '../host/directories.ts';
import { privateFolder } from '../host/paths.ts';
import { ifExists, Refusal } from '../host/refusal.ts';
import { serial } from '../host/serial.ts';
import { isAncestor } from './commits.ts';
import { git, tryGit, type Where } from './git.ts';
import type { Tree } from './repository.ts';
import { copyIndex, type Staged } from './snapshots.ts';

/** Git can trip over a worktree that another git is half way through adding. */
const oneAtATime = serial();

/** Registers an empty worktree on a detached HEAD, as sparse as the checkout `from`. `replaceFiles` fills it. */
export function addWorktree(from: Where, path: string, commit: string): Promise<Tree> {
  return oneAtATime(async () => {
    privateFolder(dirname(path));
    // Twice, to take over a registration whose folder is gone, even one that a killed `add` left locked.
    const args = ['worktree', 'add', '--force', '--force', '--detach', '--no-checkout', path, commit];
    // That git may be another team's.
    if ((await tryGit(from, args)).code !== 0) await git(from, args);
    const pointer = await readFile(join(path, '.git'), 'utf8');
    return { path, gitDir: resolve(path, pointer.replace(/^gitdir: |\n$/g, '')) };
  });
}

/**
 * Puts HEAD and the index at `base`, and the files at `content`, from within `withAllStaged`. Whatever else was there
 * and is not ignored is lost, so the caller saves it first. Running it again after a crash gives the same result.
 */
export async function replaceFiles(staged: Staged, base: string, content: string): Promise<void> {
  const quietly = ['-c', 'submodule.recurse=false', '-c', 'checkout.workers=0'];
  // The blobs that a partial clone fetches belong in the repository, also if `staged` has a temporary object directory.
  const index = { ...staged, env: { GIT_INDEX_FILE: staged.env.GIT_INDEX_FILE } };
  await git(index, [...quietly, 'checkout', '--quiet', '--force', '--detach', base]);
  const next = join(staged.gitDir, 'ropeteam-index');
  copyIndex(staged.env.GIT_INDEX_FILE, next);
  renameSync(next, join(staged.gitDir, 'index'));
  if (content !== base) await git(index, [...quietly, 'read-tree', '--reset', '-u', content]);
}

/** Whether HEAD is still `base`, or commits on top of it. */
export async function isOnBase(tree: Tree, base: string): Promise<boolean> {
  if (readFileSync(join(tree.gitDir, 'HEAD'), 'utf8').trim() === base) return true;
  const head = await tryGit(tree, ['rev-parse', '--quiet', '--verify', 'HEAD']);
  return head.code === 0 && isAncestor(tree, base, head.stdout.trim());
}

/** False if its folder has been deleted, even where a write has since made one anew. */
export const isIntact = (path: string) => existsSync(join(path, '.git'));

/** Whether both halves of a worktree are there. A link in its place is refused: it leads to someone else's files. */
export async function worktreeExists(tree: Tree): Promise<boolean> {
  const folder = await ifExists(lstat(tree.path));
  if (!folder) return false;
  if (!folder.isDirectory()) throw new Refusal(`${tree.path} is no longer a folder. Remove it by hand.`);
  if (await ifExists(lstat(join(tree.gitDir, 'HEAD')))) return true;
  throw new Refusal(`Git no longer knows the worktree ${tree.path}. Take what you need from it, then remove it.`);
}

/** Links inside are unlinked, never followed. */
export async function removeWorktree(tree: Tree): Promise<void> {
  // Renaming first means that a crash cannot leave a half-deleted tree, which would pass for a member's work.
  const doomed = join(dirname(tree.path), `.removing-${basename(tree.path)}`);
  await removeRecursively(doomed);
  await ifExists(rename(tree.path, doomed));
  // After a prune, git may have given the same directory to another worktree.
  const owner = await ifExists(readFile(join(tree.gitDir, 'gitdir'), 'utf8'));
  if (owner && resolve(tree.gitDir, owner.trim()) === join(tree.path, '.git')) {
    await oneAtATime(() => rm(tree.gitDir, { recursive: true, force: true }));
  }
  await removeRecursively(doomed);
}

/** For use after a runner's death: its git may have been moving this worktree's HEAD. */
export const clearHeadLock = (gitDir: string) => rm(join(gitDir, 'HEAD.lock'), { force: true });
