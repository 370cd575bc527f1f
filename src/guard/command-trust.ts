import type { Options } from '../config/options.ts';
import type { DirectoryCommands } from '../config/project.ts';
import { Refusal } from '../host/refusal.ts';
import { oneLine, some } from '../host/text.ts';
import { openSandbox } from './sandbox/sandbox.ts';

/* The `check` and `setup` in a directory's own settings need trust only where they would run outside a sandbox. */

/** Removes the commands that `options`, which the user typed, replace. */
export const omitReplacedCommands = (commands: DirectoryCommands, options: Options): DirectoryCommands =>
  Object.fromEntries(Object.entries(commands).filter(([key]) => Object(options)[key] === undefined));

export const describeCommands = (commands: DirectoryCommands = {}) =>
  Object.entries(commands).map(([key, command]) => `running its ${key} with no sandbox: ${command}`);

/** Whether `commands` has an entry that would run outside a sandbox. Only then is the sandbox probed. */
export async function wouldRunUnsandboxed(commands: DirectoryCommands, { sandbox: mode }: Options): Promise<boolean> {
  if (!Object.keys(commands).length || mode === 'required') return false;
  if (mode === 'off') return true;
  const sandbox = await openSandbox([], () => {});
  if ('missing' in sandbox) return true;
  await sandbox.close();
  return false;
}

/** For a team that has no sandbox. */
export function assertNoUntrustedCommands(commands?: DirectoryCommands): void {
  const descriptions = describeCommands(commands).map((description) => oneLine(description, 120));
  if (descriptions.length)
    throw new Refusal(`This directory asks for ${some(descriptions)}. Review that, then resume with --trust.`);
}
