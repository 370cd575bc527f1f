import { randomInt } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { recordOf } from './liveness.ts';
import { hasCode } from './refusal.ts';

/**
 * A descendant can leave its process group. So on Linux a command carries a random number as its limit on file locks,
 * which the kernel does not enforce, every descendant inherits and /proc shows.
 */
export const newMark = () => `${randomInt(2 ** 40, 2 ** 47)}`;

/** Shell text that gives this shell the mark in `$mark`. */
export const MARK = 'ulimit -S -x "$mark" 2>/dev/null';

/** Shell text that kills every process with the mark in `$mark`. */
export const SWEEP = `for round in 1 2 3 4 5; do
  marked=$(grep -ls "^Max file locks  *$mark " /proc/[0-9]*/limits)
  [ -n "$marked" ] || break
  marked=\${marked//\\/proc\\//}; kill -KILL \${marked//\\/limits/}
done`;

export function isMarkAlive(mark: string): boolean {
  if (process.platform !== 'linux') return false;
  return readdirSync('/proc').some((pid) => {
    try {
      return (
        /^\d+$/.test(pid) &&
        readFileSync(`/proc/${pid}/limits`, 'utf8').includes(` ${mark} `) &&
        !!recordOf(Number(pid)).started
      );
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ESRCH', 'EACCES')) return false;
      throw error;
    }
  });
}
