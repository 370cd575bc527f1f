import { existsSync, statSync } from 'node:fs';
import { copyFile, mkdtemp, rm } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';

import { ifExists } from '../host/refusal.ts';
import { borrow, point } from './borrowed.ts';
import { git, splitNul } from './git.ts';
import type { Repository, Tree } from './repository.ts';
import { copyIndex } from './snapshots.ts';
import { sparseFile } from './sparse.ts';

type HookSettings = Pick<Repository, 'gitDir' | 'hooksPath'>;

/** A relative `core.hooksPath` is taken from the user's checkout, which no member can change. */
const hooksFolder = ({ hooksPath, gitDir }: HookSettings, root: string) =>
  hooksPath ? resolve(root, hooksPath) : join(gitDir, 'hooks');

/** Husky keeps a stub for every hook in `_`, and the real ones beside that. */
const scriptsFolder = (folder: string) => (basename(folder) === '_' ? dirname(folder) : folder);

/** The folder of the hooks' scripts, as a path in the repository would begin. */
export const trackedHooks = (repository: Repository, root: string) =>
  `${relative(root, scriptsFolder(hooksFolder(repository, root)))}/`;

export function findHook(repository: HookSettings, root: string, name: string): string | undefined {
  const folder = hooksFolder(repository, root);
  const mode =
    existsSync(join(scriptsFolder(folder), name)) && statSync(join(folder, name), { throwIfNoEntry: false })?.mode;
  return mode && mode & 0o111 ? join(folder, name) : undefined;
}

export interface Draft {
  branch: string;
  parent: string;
  tree: string;
}

/**
 * Calls `use` while git, run among the files, shows `draft` as staged. The files and their index must hold its tree.
 * That git has a directory of its own in `scratch`, so a hook may stage and stash without touching the user's
 * repository. Returns the tree with whatever was staged meanwhile.
 */
export async function whileStaged(
  repository: Repository,
  files: Tree,
  scratch: string,
  draft: Draft,
  use: (gitDir: string) => Promise<void>,
): Promise<string> {
  const own = { path: files.path, gitDir: await mkdtemp(join(scratch, 'git-')) };
  const index = join(own.gitDir, 'index');
  try {
    await borrow(repository.gitDir, own.gitDir, draft.parent);
    await git(own, ['symbolic-ref', 'HEAD', `refs/heads/${draft.branch}`]);
    await git(own, ['update-ref', 'HEAD', draft.parent]);
    await ifExists(copyFile(sparseFile(files), sparseFile(own)));
    copyIndex(join(files.gitDir, 'index'), index);
    await point(own);
    await use(own.gitDir);
    // Members' code has been in that directory, so only its list of paths is read, and by the real one.
    const changed = async (filter: string) => {
      const compare = ['diff-index', '--cached', '--name-only', '--no-renames', '-z', `--diff-filter=${filter}`];
      return splitNul(await git({ ...files, env: { GIT_INDEX_FILE: index } }, [...compare, draft.tree]));
    };
    const [removed, written] = await Promise.all([changed('D'), changed('d')]);
    if (!removed.length && !written.length) return draft.tree;
    await git(files, ['update-index', '--force-remove', '--', ...removed]);
    await git(files, ['update-index', '--add', '--remove', '--', ...written]);
    return await git(files, ['write-tree']);
  } finally {
    await point(files);
    await rm(own.gitDir, { recursive: true, force: true });
  }
}
