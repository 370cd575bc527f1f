import { existsSync } from 'node:fs';
import { appendFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Hook } from '../config/hooks.ts';
import { gitAsks } from '../git/git.ts';
import { patternsOf, providedFile } from '../git/snapshots.ts';
import type { HookLaunch } from '../guard/hooks/handlers.ts';
import { createScriptGraph } from '../guard/hooks/script-graph.ts';
import { type PinningContext, pinCommand } from '../guard/hooks/script-pinning.ts';
import { listStateFiles } from '../guard/hooks/state-files.ts';
import { selectUserProgramVariables } from '../host/command-variables.ts';
import type { Launch } from '../host/processes.ts';
import { once } from '../host/serial.ts';
import { selectHookVariables } from './command-environment.ts';

/** Builds the launch of a hook, or of another user-configured program, for the worktree at `worktreeDirectory`. */
export function createHookLauncher(
  worktreeDirectory: string,
  env: NodeJS.ProcessEnv,
  projectCopy: () => Promise<string>,
  findWorktree: () => Promise<{ gitDir: string } | undefined>,
) {
  async function excludeFromCommits(paths: string[]): Promise<void> {
    const worktree = paths.length ? await findWorktree() : undefined;
    if (worktree)
      await appendFile(providedFile({ path: worktreeDirectory, gitDir: worktree.gitDir }), patternsOf(paths));
  }

  const getContext = once(async (): Promise<PinningContext> => {
    const snapshot = await projectCopy();
    // Where members share the checkout, the copy is a plain directory.
    const isShared = !existsSync(join(snapshot, '.git'));
    return {
      graph: createScriptGraph(snapshot, isShared ? worktreeDirectory : undefined),
      worktree: worktreeDirectory,
      excludeFromCommits,
      isIgnored: async (path) =>
        !isShared && (await gitAsks({ path: snapshot }, ['check-ignore', '--', `./${path}`])) !== undefined,
    };
  });
  const getEnvironment = () => ({
    // Python's bytecode of a script's modules would otherwise land.
    PYTHONDONTWRITEBYTECODE: '1',
    ...selectUserProgramVariables(),
    ...env,
    CLAUDE_PROJECT_DIR: worktreeDirectory,
  });

  async function program([command, ...args]: string[]): Promise<Launch> {
    const pinned = await pinCommand(await getContext(), { command, args }, false);
    // An agent's launch takes only `argv`, so the variables that a rewritten script needs are part of it.
    const assignments = Object.entries(pinned.env).map(([name, value]) => `${name}=${value}`);
    const argv = assignments.length > 1 ? ['env', ...assignments, ...pinned.argv] : pinned.argv;
    return { argv, cwd: worktreeDirectory, env: getEnvironment() };
  }

  async function launch(hook: Hook): Promise<HookLaunch> {
    const pinned = await pinCommand(await getContext(), hook, true);
    const existingPaths = new Set(await listStateFiles(worktreeDirectory));
    return {
      argv: pinned.argv,
      cwd: worktreeDirectory,
      env: { ...selectHookVariables(hook), ...getEnvironment(), ...pinned.env },
      async cleanUp() {
        // A copy that cannot be deleted is excluded from commits, and must not cost the hook its verdict.
        await Promise.allSettled(pinned.temporaryPaths.map((path) => rm(path)));
        // A hook's logs and caches are no part of a task, and those of two members would conflict.
        await excludeFromCommits((await listStateFiles(worktreeDirectory)).filter((path) => !existingPaths.has(path)));
      },
    };
  }

  return { program, launch };
}
