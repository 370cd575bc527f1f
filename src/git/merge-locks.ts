import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, Refusal } from '../host/refusal.ts';
import { linkOrCopy } from './file-swap.ts';
import type { Checkout } from './repository.ts';

/** The content of an `index.lock` that `merge` holds. It distinguishes that lock from one of git's. */
const INDEX_LOCK_MARKER = 'Held by `ropeteam merge`. If that was killed, run it again to complete the merge.\n';
const POLL_INTERVAL_MS = 50;
/** An editor's `git status` holds `index.lock` for less than this, and a live git holds a ref's lock for less. */
const LOCK_TIMEOUT_MS = 1000;

/** Polls until `predicate` holds, for at most `LOCK_TIMEOUT_MS`. */
async function pollUntil(predicate: () => boolean): Promise<boolean> {
  for (let elapsedMs = 0; !predicate(); elapsedMs += POLL_INTERVAL_MS) {
    if (elapsedMs >= LOCK_TIMEOUT_MS) return false;
    await sleep(POLL_INTERVAL_MS);
  }
  return true;
}

function readLockFile(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
}

const getIndexLockPath = ({ gitDir }: Checkout) => join(gitDir, 'index.lock');

export const holdsIndexLock = (checkout: Checkout) => readLockFile(getIndexLockPath(checkout)) === INDEX_LOCK_MARKER;

function createExclusively(source: string, destination: string): boolean {
  try {
    linkOrCopy(source, destination);
    return true;
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return false;
    throw error;
  }
}

/** Takes git's lock on the index, unless an interrupted merge left it. `temporaryDirectory` is in the git directory. */
export async function acquireIndexLock(checkout: Checkout, temporaryDirectory: string): Promise<void> {
  if (holdsIndexLock(checkout)) return;
  const [marker, lockPath] = [join(temporaryDirectory, 'marker'), getIndexLockPath(checkout)];
  writeFileSync(marker, INDEX_LOCK_MARKER);
  if (!(await pollUntil(() => createExclusively(marker, lockPath))))
    throw new Refusal(`${lockPath} exists. Wait for the other git process, or remove the file if there is none.`);
}

export function releaseIndexLock(checkout: Checkout): void {
  if (holdsIndexLock(checkout)) rmSync(getIndexLockPath(checkout));
}

/**
 * Removes the ref locks of a merge whose `git update-ref` was killed. Such a lock is not older than `notBeforeMs`, is
 * empty or holds one of `commits`, and does not disappear by itself.
 */
export async function removeStaleRefLocks(
  checkout: Checkout,
  branchRef: string | null,
  commits: string[],
  notBeforeMs: number,
): Promise<void> {
  const refPaths = [
    ...['HEAD', 'ORIG_HEAD'].map((name) => join(checkout.gitDir, name)),
    ...(branchRef ? [join(checkout.commonDir, branchRef)] : []),
  ];
  const listStaleLocks = () =>
    refPaths
      .map((path) => `${path}.lock`)
      .filter((path) => (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? -1) >= notBeforeMs)
      .filter((path) => ['', ...commits].includes(readLockFile(path)?.trim() ?? ''));
  if (!(await pollUntil(() => !listStaleLocks().length)))
    for (const path of listStaleLocks()) rmSync(path, { force: true });
}
