import { git, splitNul, type Where } from './git.ts';

const INDEX_ENTRY = /([^\0]+)\0 {2}ctime: .*\n {2}mtime: (\d+):(\d+)\n(?: {2}.*\n?){3}/g;

/**
 * Whether git has written the version in `commit` of each of `paths` to the working tree after `timeMs`, as `restore`,
 * `reset --hard` and `stash` do. The index keeps the mtime of that write, also once the file is edited again.
 */
export async function wereFilesRestored(
  where: Where,
  paths: string[],
  commit: string,
  timeMs: number,
): Promise<boolean> {
  const entries = (await git(where, ['ls-files', '--debug', '-z'])).matchAll(INDEX_ENTRY);
  const mtimesMs = new Map(
    [...entries].map(([, path, seconds, nanoseconds]) => [path, Number(seconds) * 1000 + Number(nanoseconds) / 1e6]),
  );
  if (!paths.length || !paths.every((path) => (mtimesMs.get(path) ?? 0) > timeMs)) return false;
  const listStaged = ['diff-index', '--cached', '--name-only', '--no-renames', '-z', commit];
  const stagedPaths = new Set(splitNul(await git(where, listStaged)));
  return paths.every((path) => !stagedPaths.has(path));
}
