import { join } from 'node:path';
import { statPath } from './file-swap.ts';
import { git, tryGit, type Where } from './git.ts';
import { quotePath } from './quoted-paths.ts';
import type { Tree } from './repository.ts';
import { copyIndex } from './snapshots.ts';
import { withTemporaryDirectory } from './temporary-directory.ts';

/** Calls `use` with an empty temporary index in place of the one of `where`. */
export function withTemporaryIndex<T>(where: Where, use: (index: Where, indexPath: string) => Promise<T>): Promise<T> {
  return withTemporaryDirectory((directory) => {
    const indexPath = join(directory, 'index');
    return use({ ...where, env: { ...where.env, GIT_INDEX_FILE: indexPath } }, indexPath);
  });
}

/**
 * The index with the working tree's version of `paths`, as a tree object; undefined while the index has conflicts.
 * Unlike `snapshot`, it neither scans nor stores any other file, so a live view can call it repeatedly.
 */
export function snapshotPaths(checkout: Tree, paths: string[]): Promise<string | undefined> {
  return withTemporaryIndex(checkout, async (index, indexPath) => {
    copyIndex(join(checkout.gitDir, 'index'), indexPath);
    const groups = Map.groupBy(new Set(paths), (path) => statPath(checkout.path, path)?.isDirectory() === false);
    const updateIndex = async (flags: string[], selected: string[] = []) => {
      const args = ['-c', 'core.safecrlf=false', 'update-index', ...flags, '--stdin'];
      if (selected.length) await git(index, args, selected.map(quotePath).join('\n'));
    };
    const missing = groups.get(false)?.filter((path) => !statPath(checkout.path, path));
    await updateIndex(['--force-remove'], missing);
    await updateIndex(['--add', '--replace'], groups.get(true));
    const { code, stdout } = await tryGit(index, ['write-tree']);
    return code === 0 ? stdout.trim() : undefined;
  });
}
