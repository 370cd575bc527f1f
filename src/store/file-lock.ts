import type { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadSqlite } from './sqlite.ts';

const POLL_INTERVAL_MS = 100;
const SQLITE_BUSY = 5;

function tryLock(database: DatabaseSync): boolean {
  try {
    database.exec('pragma journal_mode = memory; begin immediate');
    return true;
  } catch (error) {
    if (Object(error).errcode === SQLITE_BUSY) return false;
    throw error;
  }
}

/**
 * Calls `use` under an exclusive lock on `path`. The lock is SQLite's, on an empty database: Node has no other
 * file lock that the kernel releases when its holder is killed. `onWait` is called once, if the lock is taken.
 */
export async function withFileLock<T>(
  path: string,
  { signal, onWait }: { signal: AbortSignal; onWait(): void },
  use: () => Promise<T>,
): Promise<T> {
  const database = new (loadSqlite().DatabaseSync)(path);
  try {
    for (let attempt = 0; !tryLock(database); attempt++) {
      if (attempt === 0) onWait();
      await sleep(POLL_INTERVAL_MS);
      signal.throwIfAborted();
    }
    return await use();
  } finally {
    database.close();
  }
}
