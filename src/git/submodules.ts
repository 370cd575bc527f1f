import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { readText } from '../config/files.ts';
import { isWithin } from '../host/paths.ts';
import { borrow, point } from './borrowed.ts';
import { resolveCommit, treeOf } from './commits.ts';
import { git, gitAsks, tryGit, type Where } from './git.ts';
import { findCheckout, type Repository, type Tree } from './repository.ts';
import { type Staged, withAllStaged } from './snapshots.ts';
import { isIntact, replaceFiles } from './worktrees.ts';

/**
 * A worktree's submodules borrow from the user's copies, which lie at the same paths under `root`. Edits inside one
 * count as a commit of that submodule, so that they are saved and restored with the rest of the worktree.
 */

const AUTHOR_AND_PARENTS = ['--no-commit-header', '--format=%ae %P'];
const WORK_EMAIL = 'submodule-work@ropeteam';

/** With these, the same files always make the same commit. */
const WORK_IDENTITY = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((who) => [
    [`GIT_${who}_NAME`, 'ropeteam'],
    [`GIT_${who}_EMAIL`, WORK_EMAIL],
    [`GIT_${who}_DATE`, '2000-01-01T00:00:00Z'],
  ]),
);

/** Where the user's copy of a submodule keeps a member's work. */
export const workRef = (commit: string) => `refs/ropeteam/work-${commit.slice(0, 10)}`;

const modulesFolder = (tree: Tree) => join(tree.gitDir, 'ropeteam-modules');
const entriesOf = (folder: string) => (existsSync(folder) ? readdirSync(folder) : []);
const hasSubmodules = (folder: string) => existsSync(join(folder, '.gitmodules'));

const submoduleOf = (tree: Tree, name: string) => ({
  name,
  path: join(tree.path, name),
  gitDir: join(modulesFolder(tree), encodeURIComponent(name)),
});

/** Those that ropeteam has filled, unless they are gone or lie behind a link. */
export function filledSubmodules(tree: Tree) {
  return entriesOf(modulesFolder(tree))
    .map((entry) => submoduleOf(tree, decodeURIComponent(entry)))
    .filter(({ path }) => existsSync(path) && realpathSync(path) === path);
}

/** The commit of each submodule, by its path. */
async function pointersIn(where: Where, treeish: string): Promise<Map<string, string>> {
  const listed = await git(where, ['ls-tree', '-r', '-d', '-z', '--full-tree', treeish]);
  return new Map(
    [...listed.matchAll(/(?<=^|\0)160000 commit (\w+)\t([^\0]+)/g)].map(([, commit = '', name = '']) => [name, commit]),
  );
}

async function usersCopy(root: string, name: string) {
  return existsSync(join(root, name, '.git')) ? findCheckout(join(root, name)) : undefined;
}

async function lenderOf(root: string, name: string, commit: string): Promise<string | undefined> {
  const copy = await usersCopy(root, name);
  return copy && (await resolveCommit(copy, commit)) && copy.commonDir;
}

/** The submodules that will be empty in worktrees, since the user has no copy with their commit. */
export async function unfillable(checkout: Tree, commit: string): Promise<string[]> {
  const names = [];
  for (const [name, wanted] of hasSubmodules(checkout.path) ? await pointersIn(checkout, commit) : [])
    if (!(await lenderOf(checkout.path, name, wanted))) names.push(name);
  return names;
}

async function discard({ path, gitDir }: Tree): Promise<void> {
  await rm(path, { recursive: true, force: true });
  await rm(gitDir, { recursive: true, force: true });
}

/** As `replaceFiles`, with submodules at any depth. `root` is asked for only where there are some. */
export async function replaceAll(
  repository: Repository,
  staged: Staged,
  [base, content]: [string, string],
  root: () => Promise<string>,
): Promise<void> {
  const filled = filledSubmodules(staged);
  const known = filled.length ? await pointersIn(staged, content) : undefined;
  for (const each of filled) if (!known?.has(each.name)) await discard(each);
  await replaceFiles(staged, base, content);
  if (!known && !hasSubmodules(staged.path)) return;
  const pointers = known ?? (await pointersIn(staged, content));
  for (const [name, commit] of pointers) {
    const submodule = submoduleOf(staged, name);
    const isOurs = existsSync(submodule.gitDir);
    // Outside a sparse checkout it has no folder. One that setup or a member has filled is theirs.
    if (!existsSync(submodule.path) || (!isOurs && entriesOf(submodule.path).length)) continue;
    const lender = await lenderOf(await root(), name, commit);
    if (!lender) {
      if (isOurs) await discard(submodule).then(() => mkdir(submodule.path));
      continue;
    }
    await borrow(lender, submodule.gitDir, commit);
    await point(submodule);
    const [email, parent = commit] = (await git(submodule, ['rev-list', '-1', ...AUTHOR_AND_PARENTS, commit])).split(
      ' ',
    );
    const ends: [string, string] = [email === WORK_EMAIL ? parent : commit, commit];
    const below = async () => join(await root(), name);
    await withAllStaged(repository, submodule, (inner) => replaceAll(repository, inner, ends, below));
  }
}

/** Gives the user's copy a commit that it lacks, since the worktree's own goes when the worktree does. */
async function keep(root: string, submodule: Tree & { name: string }, commit: string): Promise<void> {
  if (await lenderOf(root, submodule.name, commit)) return;
  const copy = { path: join(root, submodule.name), gitDir: join(root, submodule.name, '.git') };
  await git(submodule, ['update-ref', workRef(commit), commit]);
  const flags = ['--quiet', '--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--no-auto-gc'];
  const refspec = `${workRef(commit)}:${workRef(commit)}`;
  await git(copy, ['-c', 'protocol.file.allow=always', 'fetch', ...flags, submodule.gitDir, refspec]);
}

/** The staged files as a tree object, in which each submodule's commit holds the edits inside it. */
export async function writeTree(repository: Repository, staged: Staged, root: () => Promise<string>): Promise<string> {
  const plain = await git(staged, ['write-tree']);
  const filled = filledSubmodules(staged);
  if (!filled.length) return plain;
  const pointers = await pointersIn(staged, plain);
  for (const submodule of filled.filter(({ name }) => pointers.has(name))) {
    const below = async () => join(await root(), submodule.name);
    const files = await withAllStaged(repository, submodule, (inner) => writeTree(repository, inner, below), {
      isMemberWork: true,
    });
    const head = await git(submodule, ['rev-parse', 'HEAD']);
    const commit =
      files === (await treeOf(submodule, head))
        ? head
        : await git({ ...submodule, env: WORK_IDENTITY }, ['commit-tree', files, '-p', head], 'Unlanded work\n');
    await keep(await root(), submodule, commit);
    await git(staged, ['update-index', '--cacheinfo', `160000,${commit},${submodule.name}`]);
  }
  return git(staged, ['write-tree']);
}

/** Whether the user has this submodule, and the commit is on none of its branches or tags. Nobody else could fetch it. */
export async function isPrivate(root: string, name: string, commit: string): Promise<boolean> {
  const copy = await usersCopy(root, name);
  if (!copy || !(await resolveCommit(copy, commit))) return false;
  return !!(await git(copy, ['rev-list', '-1', commit, '--not', 'HEAD', '--branches', '--remotes', '--tags']));
}

/** A submodule that others have filled, and that has files which no commit holds. */
export async function unsavedSubmodule(tree: Tree, files: string): Promise<string | undefined> {
  for (const name of hasSubmodules(tree.path) ? (await pointersIn(tree, files)).keys() : []) {
    const { path, gitDir } = submoduleOf(tree, name);
    if (existsSync(gitDir) || !entriesOf(path).length) continue;
    const own = resolve(path, (await readText(join(path, '.git')))?.replace(/^gitdir: |\n$/g, '') ?? '');
    // Only a git directory that `git submodule` made is out of a sandboxed member's reach.
    if (!isWithin(tree.gitDir, own)) return name;
    const { code, stdout } = await tryGit({ path, gitDir: own }, ['status', '--porcelain', '--untracked-files=normal']);
    if (code !== 0 || stdout) return name;
  }
  return undefined;
}

/**
 * Mends the `.git` files, which name where the repository was when they were written. Where one is gone, so was its
 * folder: the files that are missing come back from `last`, or they would pass for a member's deletions.
 */
export async function mend(repository: Repository, tree: Tree, last: string): Promise<void> {
  if (!isIntact(tree.path)) {
    await withAllStaged(repository, tree, async (staged) => {
      await git(staged, ['read-tree', last]);
      // It leaves the files that exist, and then exits 1.
      await gitAsks(staged, ['checkout-index', '--all', '--quiet']);
    });
  }
  await point(tree);
  for (const submodule of filledSubmodules(tree)) await mend(repository, submodule, 'HEAD');
}
