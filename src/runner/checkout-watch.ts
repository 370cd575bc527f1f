import { tryGit } from '../git/git.ts';
import { fingerprintChanges } from '../git/previews.ts';
import { findCheckout, type Repository } from '../git/repository.ts';
import { explain } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import { RUNTIME } from '../team/teams.ts';
import type { Site } from './site.ts';

async function lookAt(repository: Repository, { root, start }: Site['team']) {
  const checkout = await findCheckout(root);
  if (!checkout) throw new Error(`${root} is no repository`);
  const [files, branch] = await Promise.all([
    fingerprintChanges(repository, checkout, `${start}`),
    tryGit(checkout, ['symbolic-ref', '--quiet', 'HEAD']),
  ]);
  return { files, branch: branch.stdout };
}

/**
 * With no sandbox, nothing confines an outside agent to its worktree. This notes the user's checkout as it is now, and returns the
 * function that reports what has changed there since.
 */
export async function watchCheckout({ store, team, repository }: Site): Promise<() => Promise<void>> {
  if (!repository || team.pool) return async () => {};
  const first = lookAt(repository, team);
  await Promise.allSettled([first]);

  async function difference(repository: Repository): Promise<string | undefined> {
    const [before, after] = [await first, await lookAt(repository, team)];
    const paths = [...new Set([...before.files.keys(), ...after.files.keys()])]
      .filter((path) => before.files.get(path) !== after.files.get(path))
      .sort();
    const changed = before.branch === after.branch ? some(paths) : 'its branch';
    return changed && `your checkout has changed (${changed}); if that was not you, an agent has left its worktree`;
  }

  return async () => {
    const text = await difference(repository).catch((error) => `your checkout was not watched: ${explain(error)}`);
    if (text) await store.write(async (tx) => tx.emit(RUNTIME, 'hint', text));
  };
}
