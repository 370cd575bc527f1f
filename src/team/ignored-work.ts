import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readText } from '../config/files.ts';
import { saveRef } from '../git/branch.ts';
import { commitTree } from '../git/commits.ts';
import { findIgnoredWork, type IgnoredWork, type ListedTree, writePartialTree } from '../git/ignored-files.ts';
import type { Repository } from '../git/repository.ts';
import { digest, some } from '../host/text.ts';
import type { TeamStore } from '../store/store.ts';
import { getTeam, RUNTIME } from './teams.ts';

/** Files that a member wrote and git ignores. They cannot land, so they are announced and saved to a ref. */

/** The runner's own worktrees, whose names start with a dot, hold nobody's work. */
export async function listIgnoredWork(store: TeamStore, name: string, staged: ListedTree): Promise<IgnoredWork> {
  if (name.startsWith('.') || !staged.ignored.length) return { paths: [], oversizedPaths: [] };
  return findIgnoredWork(staged, (await getTeam(store)).root);
}

/** Saves the ignored work in the worktree of member `name`, unless it is saved as it is. Returns what is new. */
export async function saveIgnoredWork(
  store: TeamStore,
  repository: Repository,
  name: string,
  staged: ListedTree,
): Promise<{ ref?: string; paths: string[] } | undefined> {
  const { paths, oversizedPaths } = await listIgnoredWork(store, name, staged);
  if (!paths.length && !oversizedPaths.length) return undefined;
  const tree = paths.length ? await writePartialTree(staged, paths) : undefined;
  const stampPath = join(staged.gitDir, 'ropeteam-ignored-saved');
  const stamp = digest(JSON.stringify([tree, oversizedPaths]));
  if ((await readText(stampPath)) === stamp) return undefined;
  const commit = tree && (await commitTree(repository, tree, [], `Ignored files of ${name}`));
  // A pool pushes the team's saved work to the remote. Ignored files may be private, so they stay on the worker.
  const isOnWorker = !!(await getTeam(store)).pool;
  const ref =
    commit && (await saveRef(repository, isOnWorker ? `${store.team}.worker` : store.team, `${name}-ignored`, commit));
  await store.write(async (tx) => {
    const savedText = `git ignores ${name}'s ${some(paths)}; see the saved copy with: git show ${ref}`;
    if (ref)
      tx.emit(RUNTIME, 'work.saved', savedText, {
        name,
        ref,
        ignoredPaths: paths,
        ...(isOnWorker && { repository: repository.gitDir }),
      });
    const oversized = oversizedPaths.map((path) => join(staged.path, path));
    const oversizedText = `git ignores ${some(oversized)}, which is too large to save`;
    if (oversized.length) tx.emit(RUNTIME, 'work.unsaved', oversizedText, { name, paths: oversized });
  });
  await writeFile(stampPath, stamp);
  return { ref, paths: [...paths, ...oversizedPaths] };
}
