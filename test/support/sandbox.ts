import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { bash } from './steps.ts';
import { world } from './world.ts';

/** CI installs the sandbox, so there its tests are never skipped. */
export const hasSandbox =
  process.env.CI || spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'socat', '-V']).status === 0;

/** Where the checkout and the state directory are, relative to the directory that holds HOME. */
export const LAYOUTS = {
  'beside HOME': { folder: 'repo', stateDirectory: 'state' },
  'inside HOME': { folder: 'home/projects/repo', stateDirectory: 'home/.local/state/ropeteam' },
};

/** An environment whose lead runs the shell commands that `runCommands` is given, in the sandbox. */
export async function createShellEnvironment({ files = {}, layout = LAYOUTS['inside HOME'] } = {}) {
  const commands = [];
  const script = ({ step }) => {
    const command = commands[step];
    return command && bash(typeof command === 'function' ? command() : command);
  };
  const env = await world({ script, files, folder: layout.folder, sandbox: true });
  env.env.ROPETEAM_HOME = join(env.root, layout.stateDirectory);
  return {
    ...env,
    writeHomeFiles(homeFiles) {
      for (const [path, text] of Object.entries(homeFiles)) env.put(join(env.env.HOME, path), text);
    },
    /** A function among `steps` is called between two commands, and returns the next. Returns each output by key. */
    async runCommands(steps, ...flags) {
      commands.push(...Object.values(steps));
      const result = await env.run('--permission-mode', 'bypassPermissions', ...flags);
      const outputs = Object.fromEntries(Object.keys(steps).map((key, index) => [key, env.results()[index]?.text]));
      return Object.assign(result, { outputs });
    },
  };
}
