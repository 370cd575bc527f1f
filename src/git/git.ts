import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { childEnvironment } from '../host/environment.ts';
import { hasCode, Refusal } from '../host/refusal.ts';
import { once } from '../host/serial.ts';
import { CutShort, type Errand, type Spawned, spawner } from '../host/spawner.ts';
import { oneLine } from '../host/text.ts';

const TIMEOUT_MS = 10 * 60_000;
const MOST_OUTPUT_BYTES = 256 * 1024 * 1024;

/** Where git works. Naming the git directory means that a worktree's own `.git` file is never trusted. */
export interface Where {
  gitDir?: string;
  /** The files. Without `gitDir`, git finds the repository from here. */
  path?: string;
  env?: NodeJS.ProcessEnv;
  timeoutMs?: number;
  /** The command changes the user's files, so it goes on to its end even if this process dies. */
  mustFinish?: boolean;
}

export type GitResult = Spawned;

const environment = once(() => ({
  ...childEnvironment(),
  GIT_TERMINAL_PROMPT: '0',
  GIT_OPTIONAL_LOCKS: '0',
  LC_ALL: 'C',
}));

const shells = once(() => spawner(environment()));

/** These may ask for an SSH key's passphrase, or leave a connection open. */
const NETWORK = /^(fetch|push|ls-remote)$/;
const NOT_FOUND = 127;

/** A relative hooks path or monitor would be a member's file. Indexes are copied, so each has to be whole. */
const AMONG_FILES = ['core.hooksPath=/dev/null', 'core.fsmonitor=false', 'core.splitIndex=false'].flatMap((setting) => [
  '-c',
  setting,
]);

const commandOf = (args: string[]) => args.find((arg) => /^[a-z][a-z-]*$/.test(arg)) ?? '';

function runDirectly({ argv: [program = '', ...args], env, timeoutMs, mostBytes }: Errand): Promise<GitResult> {
  const options = { env: { ...environment(), ...env }, timeout: timeoutMs, maxBuffer: mostBytes };
  return new Promise((resolve, reject) => {
    execFile(program, args, options, (error, stdout, stderr) => {
      const code = hasCode(error, 'ENOENT') ? NOT_FOUND : error ? error.code : 0;
      if (typeof code === 'number') resolve({ code, stdout, stderr });
      else reject(new CutShort(`${error?.signal ?? code}`));
    }).stdin?.destroy();
  });
}

/** Runs git with no prompts and a time limit. A non-zero exit is a result. */
export async function tryGit(where: Where, args: string[], input = ''): Promise<GitResult> {
  const { gitDir, path, env, timeoutMs = TIMEOUT_MS, mustFinish } = where;
  const location = gitDir ? [`--git-dir=${gitDir}`, ...(path ? [`--work-tree=${path}`] : [])] : [];
  const settings = gitDir && path ? AMONG_FILES : [];
  const argv = ['git', '-C', resolve(path ?? gitDir ?? '/'), ...location, ...settings, ...args];
  const errand = { argv, env, input, timeoutMs, mostBytes: MOST_OUTPUT_BYTES };
  const run = mustFinish || NETWORK.test(commandOf(args)) ? runDirectly : shells();
  const result = await run(errand).catch((error) => {
    throw error instanceof CutShort
      ? new CutShort(`git ${commandOf(args)} did not finish (${error.message}). Try again.`)
      : error;
  });
  if (result.code === NOT_FOUND) throw new Refusal('git was not found. Install git 2.38 or newer.');
  return result;
}

export const goneNotice = (path: string) =>
  `${path} is gone. Put it back, or if the repository has moved, go on from its new place.`;

export function gitFailure(args: string[], { stderr, stdout }: GitResult): Refusal {
  const gone = /^fatal: (?:cannot change to|not a git repository:) '(.*)'(?:: No such file|$)/m.exec(stderr)?.[1];
  if (gone) return new Refusal(goneNotice(gone));
  return new Refusal(`git ${commandOf(args)} failed: ${oneLine(stderr || stdout, 500)}`);
}

/** Git's output, less its last line end. A failure is a refusal in git's words. */
export async function git(where: Where, args: string[], input?: string): Promise<string> {
  const result = await tryGit(where, args, input);
  if (result.code !== 0) throw gitFailure(args, result);
  return result.stdout.replace(/\n$/, '');
}

/** For commands that answer with exit 0 or 1. Any other exit is a failure, never a "no". */
export async function gitAsks(where: Where, args: string[]): Promise<string | undefined> {
  const result = await tryGit(where, args);
  if (result.code > 1) throw gitFailure(args, result);
  return result.code === 0 ? result.stdout.replace(/\n$/, '') : undefined;
}

export const splitNul = (output: string) => output.split('\0').filter(Boolean);
