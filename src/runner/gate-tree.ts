import { removeBuildOutput } from '../git/build-output.ts';
import type { Repository, Tree } from '../git/repository.ts';
import { isIntact } from '../git/worktrees.ts';
import { type Serial, serial } from '../host/serial.ts';
import type { Worktree } from '../team/worktree.ts';
import { GATE } from '../team/worktree-records.ts';
import { makeBuildable, openWorktree } from './commands.ts';
import type { Site } from './site.ts';

const gates = new WeakMap<Site, { inOrder: Serial; worktree?: Worktree }>();

/** Calls `use` with the gate tree at exactly this commit, ready to build. Throws `SetupFailure` if it cannot be. */
export function inGate<T>(
  site: Site,
  repository: Repository,
  commit: string,
  use: (tree: Tree) => Promise<T>,
  name = GATE,
): Promise<T> {
  const gate = gates.get(site) ?? { inOrder: serial() };
  gates.set(site, gate);
  return gate.inOrder(async () => {
    if (!gate.worktree || !isIntact(gate.worktree.tree.path))
      gate.worktree = await openWorktree(site, repository, name, commit);
    const { worktree } = gate;
    // Also when it is there already: the last command may have left files behind.
    await worktree.moveTo(commit);
    await removeBuildOutput(worktree.tree, await site.provisions());
    await makeBuildable(site, worktree, name);
    return use(worktree.tree);
  });
}
