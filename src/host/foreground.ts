import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { MARK, SWEEP } from './marks.ts';

const GRACE_MS = 5000;

/** Waits for its input to close, then kills the command, whose id it was sent, and all that carries the mark. */
const WATCHER = `mark=$1; read -r pid; read -r ended; [ -n "$ended" ] || kill -KILL "$pid"; ${SWEEP}`;

export interface Foreground {
  pid: number;
  /** The exit code, once the command and its descendants are gone. */
  ended: Promise<number>;
  /** Sends a signal, and kills the command if it is still there after five seconds. */
  stop(signal: NodeJS.Signals): void;
}

/** Runs the person's own command on their own terminal and environment. It dies with this process, however that dies. */
export async function startForeground(argv: string[], mark: string, more: Record<string, string>): Promise<Foreground> {
  const watcher = spawn('bash', ['--norc', '-c', WATCHER, 'ropeteam', mark], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  await once(watcher, 'spawn');
  const swept = once(watcher, 'exit');
  const child = spawn('bash', ['--norc', '-c', `mark=$1; shift; ${MARK}; exec -- "$@"`, 'ropeteam', mark, ...argv], {
    stdio: 'inherit',
    env: { ...process.env, ...more },
  });
  watcher.stdin.write(`${child.pid}\n`);
  const ended = once(child, 'exit').then(async () => {
    watcher.stdin.end('ended\n');
    await swept;
    return child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
  });
  return {
    pid: child.pid ?? 0,
    ended,
    stop(signal) {
      child.kill(signal);
      setTimeout(() => child.kill('SIGKILL'), GRACE_MS).unref();
    },
  };
}
