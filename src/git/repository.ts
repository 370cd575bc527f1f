import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { configFolder, readText } from '../config/files.ts';
import { Refusal } from '../host/refusal.ts';
import { oneLine, some } from '../host/text.ts';
import { git, gitAsks, gitFailure, splitNul, tryGit, type Where } from './git.ts';

/** A folder of files with its own git directory: the user's checkout, or a worktree. */
export interface Tree {
  path: string;
  gitDir: string;
}

export interface Checkout extends Tree {
  /** The git directory that all worktrees share. */
  commonDir: string;
}

/** The checkout that holds `folder`, or undefined if it is in no repository. */
export async function findCheckout(folder: string): Promise<Checkout | undefined> {
  const args = ['rev-parse', '--path-format=absolute', '--show-toplevel', '--git-dir', '--git-common-dir'];
  const result = await tryGit({ path: folder }, args);
  if (result.stderr.includes('not a git repository')) return undefined;
  if (result.code !== 0) throw gitFailure(args, result);
  const [path = '', gitDir = '', commonDir = ''] = result.stdout.split('\n');
  return { path, gitDir, commonDir };
}

/** The checkout that holds `folder`, or the folder itself. */
export async function rootOf(folder: string): Promise<string> {
  return (await findCheckout(folder))?.path ?? realpath(folder);
}

/** The state file of each multi-step git command. `git am` comes before `git rebase --apply`, whose directory it shares. */
const OPERATION_STATE_FILES = [
  ['rebase-apply/applying', 'am'],
  ['rebase-apply', 'rebase'],
  ['rebase-merge', 'rebase'],
  ['MERGE_HEAD', 'merge'],
] as const;

async function findUnfinishedCommand(checkout: Tree): Promise<string | undefined> {
  const command = OPERATION_STATE_FILES.find(([file]) => existsSync(join(checkout.gitDir, file)))?.[1];
  if (command) return command;
  // With the reftable backend these two pseudorefs are not files.
  const [cherryPickHead, revertHead] = (
    await git(checkout, ['cat-file', '--batch-check=%(objecttype)'], 'CHERRY_PICK_HEAD\nREVERT_HEAD\n')
  ).split('\n');
  // Between two commits of a range, only the sequencer's todo list exists.
  const todoList = (await readText(join(checkout.gitDir, 'sequencer/todo'))) ?? '';
  if (cherryPickHead === 'commit' || todoList.startsWith('pick ')) return 'cherry-pick';
  return revertHead === 'commit' || todoList.startsWith('revert ') ? 'revert' : undefined;
}

/**
 * Returns one line with the cause and the fix if `checkout` has an unfinished rebase, merge, cherry-pick, revert or am,
 * or unmerged index entries. Otherwise returns undefined.
 */
export async function findOperationInProgress(checkout: Tree): Promise<string | undefined> {
  const [command, unmergedEntries] = await Promise.all([
    findUnfinishedCommand(checkout),
    git(checkout, ['ls-files', '--unmerged', '-z']),
  ]);
  if (command)
    return `A git ${command} is in progress in ${checkout.path}. Finish it with \`git ${command} --continue\`, or cancel it with \`git ${command} --abort\`.`;
  const paths = new Set(splitNul(unmergedEntries).map((entry) => entry.slice(entry.indexOf('\t') + 1)));
  if (!paths.size) return undefined;
  return `${checkout.path} has unresolved merge conflicts in ${oneLine(some([...paths]), 300)}. Resolve them, then run \`git add\` on each file.`;
}

/** `merge-tree --write-tree` came with 2.38. */
export async function gitVersion(): Promise<string> {
  const [version = '', major, minor] = /(\d+)\.(\d+)\S*/.exec(await git({}, ['--version'])) ?? [];
  if (Number(major) * 1000 + Number(minor) >= 2038) return version;
  throw new Refusal(`git ${version} is too old. Install git 2.38 or newer.`);
}

export interface Repository extends Where {
  gitDir: string;
  /** The user's global ignore patterns. */
  ignored: string;
  /** The user's global attributes, and `info/attributes`. */
  attributes: string;
  /** `core.hooksPath` and `commit.gpgSign`. */
  hooksPath?: string;
  signs: boolean;
}

/** Commits carry the user's identity, or ropeteam's where git has none. */
export async function openRepository(gitDir: string): Promise<Repository> {
  const [identity, paths = '', signs] = await Promise.all([
    tryGit({ gitDir }, ['var', 'GIT_COMMITTER_IDENT']),
    gitAsks({ gitDir }, ['config', '-z', '--path', '--get-regexp', '^core[.](excludesfile|attributesfile|hookspath)$']),
    gitAsks({ gitDir }, ['config', '--bool', 'commit.gpgSign']),
  ]);
  const settings = Object.fromEntries(splitNul(paths).map((entry) => entry.split('\n')));
  const usualFile = join(configFolder(), 'git/ignore');
  const attributePaths = [
    settings['core.attributesfile'] ?? join(configFolder(), 'git/attributes'),
    join(gitDir, 'info/attributes'),
  ];
  const env = {
    GIT_AUTHOR_NAME: 'ropeteam',
    GIT_AUTHOR_EMAIL: 'ropeteam@localhost',
    GIT_COMMITTER_NAME: 'ropeteam',
    GIT_COMMITTER_EMAIL: 'ropeteam@localhost',
  };
  return {
    gitDir,
    env: identity.code === 0 ? {} : env,
    ignored: (await readText(settings['core.excludesfile'] ?? usualFile)) ?? '',
    attributes: (await Promise.all(attributePaths.map((path) => readText(path)))).join('\n'),
    hooksPath: settings['core.hookspath'],
    signs: signs === 'true',
  };
}
