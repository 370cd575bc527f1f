import { changesBetween } from '../git/commits.ts';
import { isScratchFile } from '../git/generated-paths.ts';
import { formatSizedFile } from '../git/size-limits.ts';
import type { Staged } from '../git/snapshots.ts';
import { filledSubmodules, unsavedSubmodule } from '../git/submodules.ts';
import { Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import type { TeamStore } from '../store/store.ts';
import { listIgnoredWork } from './ignored-work.ts';

/**
 * Throws if the worktree `name` has something that no ref can hold: an oversized file that is no scratch file, or a
 * nested repository other than a submodule that ropeteam has filled. `files` is the tree object of `staged`.
 */
export async function assertSavable(
  store: TeamStore,
  { name, base }: { name: string; base: string },
  staged: Staged,
  files: string,
): Promise<void> {
  const filled = filledSubmodules(staged).map((submodule) => submodule.name);
  const changes = await changesBetween(staged, base, files);
  const nested =
    changes.find(({ isRepository, path }) => isRepository && !filled.includes(path))?.path ??
    (await unsavedSubmodule(staged, files));
  if (nested) throw new Refusal(`${nested} is a repository of its own. Take what you need, then remove it.`);
  // What a check or a hook leaves in the runner's own worktrees is nobody's work.
  if (name.startsWith('.')) return;
  const { oversizedPaths } = await listIgnoredWork(store, name, staged);
  const oversized = [
    ...staged.omitted.filter(({ path }) => !isScratchFile(path)).map(formatSizedFile),
    ...oversizedPaths,
  ];
  if (oversized.length)
    throw new Refusal(`${some(oversized)} is too large to save to a ref. Take what you need, then remove it.`);
}
