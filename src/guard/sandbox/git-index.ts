import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { git } from '../../git/git.ts';
import type { Tree } from '../../git/repository.ts';
import { copyIndex } from '../../git/snapshots.ts';
import { isWithin } from '../../host/paths.ts';
import { digest } from '../../host/text.ts';
import { type Mount, tryLstat } from './mounts.ts';
import { createDirectoryOnce } from './private-layer.ts';

/**
 * Git takes a hidden tracked file for a changed one, and `git diff` then fails on it. This is a mount of a copy of the
 * tree's index, in which the files under `hidden` are marked as unchanged.
 */
export async function mountMaskedIndex(tree: Tree, hidden: string[], layerDirectory: string): Promise<Mount[]> {
  const path = join(tree.gitDir, 'index');
  const stats = tryLstat(path);
  const pathspecs = hidden.flatMap((file) =>
    isWithin(tree.path, file) ? `:(literal)${relative(tree.path, file)}` : [],
  );
  if (!stats || !pathspecs.length) return [];
  const version = digest(JSON.stringify([stats.ino, stats.ctimeMs, pathspecs])).slice(0, 16);
  const directory = join(layerDirectory, `index-${version}`);
  await createDirectoryOnce(directory, async (temporaryDirectory) => {
    const staged = await git(tree, ['ls-files', '--stage', '--', ...pathspecs]);
    // A file with a conflict cannot be marked.
    const tracked = staged.match(/(?<=^\d+ \w+ 0\t).*/gm)?.join('\n');
    if (!tracked) return;
    const env = { GIT_INDEX_FILE: join(temporaryDirectory, 'index') };
    copyIndex(path, env.GIT_INDEX_FILE);
    // Git unquotes the paths that `ls-files` has quoted.
    await git({ ...tree, env }, ['update-index', '--assume-unchanged', '--stdin'], `${tracked}\n`);
  });
  const source = join(directory, 'index');
  return existsSync(source) ? [{ kind: 'read', path, source }] : [];
}
