import { readFileSync } from 'node:fs';
import { isHostPath, listIntermediatePaths, listRealPaths, type MountTable, tryLstat } from './mounts.ts';

/** Root has no privilege over other users' directories in the sandbox, so only the permission bits count there. */
export function isReachableInSandbox(path: string): boolean {
  if (process.getuid?.() !== 0) return true;
  return listIntermediatePaths('/', path).every((directory) => {
    const { uid, gid = -1, mode = 0 } = tryLstat(directory) ?? {};
    const isInGroup = gid === process.getgid?.() || process.getgroups?.().includes(gid);
    return uid === 0 || (mode & (isInGroup ? 0o010 : 0o001)) !== 0;
  });
}

/**
 * The visible sockets that programs outside are serving: a read-only mount does not stop a connection to one. Those of
 * a cell are in its own namespace, and so not listed.
 */
export function listHostSockets(mounts: MountTable): string[] {
  if (process.platform !== 'linux') return [];
  const paths = new Set(readFileSync('/proc/net/unix', 'utf8').match(/(?<=^(\S+ +){7})\/.*/gm));
  return listRealPaths([...paths]).filter(
    (path) => !path.startsWith('/dev/') && isHostPath(mounts, path) && tryLstat(path)?.isSocket(),
  );
}
