import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { hasCode } from './refusal.ts';

/** A process for all time: its id alone may be reused. */
export interface ProcessRecord {
  host: string;
  pid: number;
  started: string;
}

/** Undefined for a process that has ended, whether or not its parent has collected it. */
function startTime(pid: number): string | undefined {
  if (process.platform !== 'linux') {
    const { stdout } = spawnSync('ps', ['-o', 'state=,lstart=', '-p', `${pid}`], { env: { TZ: 'UTC' } });
    return /^[^Z]\S*\s+(.+)/.exec(`${stdout}`.trim())?.[1];
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields[0] === 'Z' ? undefined : fields[19];
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
}

export const recordOf = (pid: number): ProcessRecord => ({ host: hostname(), pid, started: startTime(pid) ?? '' });
export const thisProcess = () => recordOf(process.pid);

export const isLocal = (record: ProcessRecord) => record.host === hostname();
export const isAlive = (record: ProcessRecord) => isLocal(record) && startTime(record.pid) === record.started;

/** Signals a process, or a group by its negated id. One that has ended is left alone. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (!hasCode(error, 'ESRCH', 'EPERM')) throw error;
  }
}
