import { createHash } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import { appendFile, cp, mkdir, readFile, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { readText } from '../config/files.ts';
import { childEnvironment, variable } from '../host/environment.ts';
import { runCommand } from '../host/processes.ts';
import { ifExists, Refusal } from '../host/refusal.ts';
import { oneLine, shellQuote } from '../host/text.ts';
import { git, splitNul } from './git.ts';
import { isPythonProject, isVirtualenv, retarget } from './python.ts';
import type { Tree } from './repository.ts';
import { DRAFT_SUFFIX, patternsOf, providedFile } from './snapshots.ts';

/** The files that git does not carry and a worktree needs in order to build. */
export interface Provisions {
  root: string;
  /** The ignored files that `.worktreeinclude` names. */
  included: string[];
  /** Ignored node_modules folders, and the virtualenvs that `.worktreeinclude` names. */
  modules: string[];
  /** The other ignored virtualenvs. */
  virtualenvs: string[];
  usesPython: boolean;
  /** The tracked lockfiles below the top, as a monorepo has them. */
  innerLockfiles: string[];
  /** Ignored things that builds often need, and that nothing brings along. */
  missing: string[];
}

/** Lockfiles, each with the command that installs from it where the copied folder would be stale. */
const LOCKFILES: Record<string, string | undefined> = {
  'package-lock.json': 'npm ci',
  'pnpm-lock.yaml': 'pnpm install --frozen-lockfile',
  'yarn.lock': 'yarn install',
  'bun.lock': 'bun install --frozen-lockfile',
  'uv.lock': undefined,
  'poetry.lock': undefined,
  'requirements.txt': undefined,
  'Cargo.lock': undefined,
  'go.sum': undefined,
  'Gemfile.lock': undefined,
  'composer.lock': undefined,
};

export const untracked = async (where: { path: string }, ...flags: string[]) =>
  splitNul(await git(where, ['ls-files', '-z', '--others', ...flags]));

export async function findProvisions(root: string): Promise<Provisions> {
  const [ignored, innerLockfiles] = await Promise.all([
    untracked({ path: root }, '--ignored', '--exclude-standard', '--directory'),
    git({ path: root }, ['ls-files', '-z', '--', ...Object.keys(LOCKFILES).map((name) => `*/${name}`)]).then(splitNul),
  ]);
  const folders = ignored.map((path) => path.replace(/\/$/, ''));
  // A virtualenv may ignore itself from within, and then git lists its contents.
  const environments = [...new Set(folders.map((path) => path.replace(/\/pyvenv\.cfg$/, '')))].filter((path) =>
    isVirtualenv(join(root, path)),
  );
  const named = existsSync(join(root, '.worktreeinclude'))
    ? await untracked({ path: root }, '--ignored', '--exclude-from=.worktreeinclude')
    : [];
  const isIgnored = (path: string) =>
    ignored.some((top) => top === path || (top.endsWith('/') && path.startsWith(top)));
  const isNamed = (folder: string) => named.some((path) => path.startsWith(`${folder}/`));
  const modules = [...folders.filter((path) => /(^|\/)node_modules$/.test(path)), ...environments.filter(isNamed)];
  const isCopiedWhole = (path: string) =>
    /(^|\/)node_modules\//.test(path) || environments.some((top) => path.startsWith(`${top}/`));
  const included = named.filter((path) => isIgnored(path) && !isCopiedWhole(path));
  const usual = ignored.filter((path) => /^(\.env(\.local)?|vendor\/)$/.test(path));
  return {
    root,
    included,
    modules,
    innerLockfiles,
    virtualenvs: environments.filter((path) => !isNamed(path)),
    usesPython:
      environments.length > 0 ||
      isPythonProject(root) ||
      !!variable('VIRTUAL_ENV') ||
      folders.some((path) => /(\.egg-info|__pycache__)$/.test(path)),
    missing: usual.filter((top) => !included.some((path) => path.startsWith(top))),
  };
}

/** Keeps these paths out of the worktree's snapshots, even if its ignore files change. */
async function neverCommit(tree: Tree, paths: string[]): Promise<void> {
  if (paths.length) await appendFile(providedFile(tree), patternsOf(paths));
}

export async function copyIncluded({ root, included, modules, virtualenvs }: Provisions, tree: Tree): Promise<void> {
  await neverCommit(tree, [...included, ...modules, ...virtualenvs]);
  const options = { force: false, recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE };
  for (const path of included) await ifExists(cp(join(root, path), join(tree.path, path), options));
}

/** Copies, never links: through a link, `npm ci` would empty the user's folder. */
export async function copyModules({ root, modules }: Provisions, tree: Tree, signal: AbortSignal): Promise<void> {
  const clone = process.platform === 'darwin' ? ['-Rpc'] : ['-a', '--reflink=auto'];
  for (const path of modules) {
    const target = join(tree.path, path);
    const source = await ifExists(realpath(join(root, path)));
    if (!source || existsSync(target)) continue;
    const draft = target + DRAFT_SUFFIX;
    await rm(draft, { recursive: true, force: true });
    await mkdir(dirname(target), { recursive: true });
    const options = { cwd: root, env: childEnvironment(), signal, timeoutMs: 3_600_000, most: 1000 };
    const { code, stderr } = await runCommand(['cp', ...clone, source, draft], options);
    if (code !== 0) throw new Refusal(`Cannot copy ${path} into the worktree: ${oneLine(stderr, 300)}`);
    if (isVirtualenv(draft)) await retarget(draft, root, tree.path);
    await rename(draft, target);
  }
}

/** Stands for the command as run on this folder's lockfiles. */
async function stampOf({ innerLockfiles }: Provisions, folder: string, command: string): Promise<string> {
  const hash = createHash('sha1');
  for (const path of [...Object.keys(LOCKFILES), ...innerLockfiles])
    hash.update((await ifExists(readFile(join(folder, path)))) ?? '');
  return `${hash.digest('hex')} ${command}`;
}

/** Installs from the lockfile at the top, and from each inner one whose node_modules was copied. */
function usualSetup({ innerLockfiles, modules }: Provisions, tree: Tree): string | undefined {
  const installIn = (folder: string) =>
    Object.entries(LOCKFILES).find(([name]) => existsSync(join(tree.path, folder, name)))?.[1];
  const folders = [...new Set(innerLockfiles.map(dirname))].filter(
    (folder) => modules.includes(join(folder, 'node_modules')) && installIn(folder),
  );
  const commands = [installIn('.'), ...folders.map((folder) => `(cd ./${shellQuote(folder)} && ${installIn(folder)})`)];
  return commands.filter(Boolean).join(' && ') || undefined;
}

const stampFile = (tree: Tree) => join(tree.gitDir, 'ropeteam-setup');

/**
 * The setup command, if the worktree is new or a lockfile has changed. With no `setup`, the copied node_modules serve
 * until the lockfile differs from the user's.
 */
export async function dueSetup(provisions: Provisions, tree: Tree, setup?: string): Promise<string | undefined> {
  const command = setup ?? usualSetup(provisions, tree);
  if (!command) return undefined;
  const last =
    (await readText(stampFile(tree))) ?? (setup ? undefined : await stampOf(provisions, provisions.root, command));
  return last === (await stampOf(provisions, tree.path, command)) ? undefined : command;
}

/** Notes the files that appear during `run` as no member's work. So nothing else may write while it runs. */
export async function providing(tree: Tree, run: () => Promise<void>): Promise<void> {
  const before = new Set(await untracked(tree, '--exclude-standard'));
  try {
    await run();
  } finally {
    await neverCommit(
      tree,
      (await untracked(tree, '--exclude-standard')).filter((path) => !before.has(path)),
    );
  }
}

export async function setUp(
  provisions: Provisions,
  tree: Tree,
  command: string,
  run: () => Promise<void>,
): Promise<void> {
  // A setup that is cut short leaves the tree fit for no lockfile.
  await writeFile(stampFile(tree), 'unfinished');
  await providing(tree, run);
  await writeFile(stampFile(tree), await stampOf(provisions, tree.path, command));
}

/** The setup command that last ran to its end in this worktree. */
export async function findCompletedSetup(tree: Tree): Promise<string | undefined> {
  return /^\w+ (.*)/s.exec((await readText(stampFile(tree))) ?? '')?.[1];
}
