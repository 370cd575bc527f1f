import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from './paths.ts';

/** The command line that runs this same ropeteam on this same Node. */
export const selfCommand = (...args: string[]) =>
  [process.execPath, join(packageRoot(), 'bin/ropeteam.js'), ...args] as const;

/** Starts ropeteam in a session of its own, so that it outlives this terminal. The signal aborts when it exits. */
export function startSelfDetached(args: string[], logFile: string): AbortSignal {
  const [program, ...rest] = selfCommand(...args);
  const log = openSync(logFile, 'a', 0o600);
  const child = spawn(program, rest, { detached: true, stdio: ['ignore', log, log] });
  closeSync(log);
  const exited = new AbortController();
  child.on('exit', () => exited.abort()).on('error', (error) => exited.abort(error));
  child.unref();
  return exited.signal;
}
