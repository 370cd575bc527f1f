import { lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isWithin } from '../../host/paths.ts';
import { hasCode } from '../../host/refusal.ts';

const MAX_SYMLINK_COUNT = 40;

/** What appears at `path` in the sandbox. A deeper mount takes precedence over the mounts above it. */
export type Mount = { path: string } & (
  | /** A host path. `source` defaults to `path`. */ { kind: 'read' | 'write'; source?: string }
  /** A read-only directory that contains only the mounts below it. */
  | { kind: 'empty' }
  /** A writable directory of the command's private layer. It starts with links into the package cache `cacheSource`. */
  | { kind: 'private'; isCache?: boolean; cacheSource?: string }
  /** A copy of a configuration file without its credentials. `hasCredentials` is about the original. */
  | { kind: 'file'; text: string; hasCredentials: boolean }
  | { kind: 'symlink'; target: string }
);

/** Mounts by path. A path with no mount above it is the host's, read-only. */
export type MountTable = Map<string, Mount>;

/** Returns undefined for a path that does not exist or that this user cannot access. */
export function tryAccess<T>(access: () => T): T | undefined {
  try {
    return access();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP', 'ENAMETOOLONG')) return undefined;
    throw error;
  }
}

export const tryLstat = (path: string) => tryAccess(() => lstatSync(path, { throwIfNoEntry: false }));

/** The real path of `path`, and the symlinks through which it resolves. Undefined if it does not exist. */
export function resolveSymlinks(path: string): { realPath: string; symlinks: Mount[] } | undefined {
  const symlinks: Mount[] = [];
  const segments = path.split('/');
  let realPath = '/';
  while (segments.length) {
    const next = resolve(realPath, segments.shift() ?? '');
    const stats = tryLstat(next);
    if (!stats || symlinks.length > MAX_SYMLINK_COUNT) return undefined;
    if (stats.isSymbolicLink()) {
      const target = readlinkSync(next);
      symlinks.push({ kind: 'symlink', path: next, target });
      segments.unshift(...target.split('/'));
      if (target.startsWith('/')) realPath = '/';
    } else realPath = next;
  }
  return { realPath, symlinks };
}

export const getRealPath = (path: string) => resolveSymlinks(path)?.realPath;

export const listRealPaths = (paths: string[]) => paths.flatMap((path) => getRealPath(path) ?? []);

export const listChildren = (directory: string) =>
  (tryAccess(() => readdirSync(directory)) ?? []).map((name) => join(directory, name));

export const isBelowAny = (directories: string[], path: string) =>
  directories.some((directory) => isWithin(directory, path));

/** As `getRealPath`, for a path whose last segments may not exist. */
export function getCanonicalPath(path: string): string {
  return getRealPath(path) ?? join(getCanonicalPath(dirname(path)), path.slice(dirname(path).length));
}

/** Mounts each existing path at its real path, and recreates the symlinks that lead there. */
export function mountPaths(kind: 'read' | 'write' | 'empty' | 'private', paths: string[]): Mount[] {
  return paths.flatMap((path) => {
    const resolved = resolveSymlinks(path);
    return resolved ? [...resolved.symlinks, { kind, path: resolved.realPath }] : [];
  });
}

/** The mount at `path`, or the nearest above it. */
export function findMount(table: MountTable, path: string): Mount | undefined {
  return table.get(path) ?? (path === '/' ? undefined : findMount(table, dirname(path)));
}

export const findParentMount = (table: MountTable, path: string) => findMount(table, dirname(path));

const isHostMount = (mount?: Mount) => !mount || ((mount.kind === 'read' || mount.kind === 'write') && !mount.source);

/** Whether the sandbox shows the host's own file at the real path `path`. */
export const isHostPath = (table: MountTable, path: string) => isHostMount(findMount(table, path));

/** The directories strictly between `ancestor` and `path`, outermost first. */
export function listIntermediatePaths(ancestor: string, path: string): string[] {
  const parent = dirname(path);
  return parent.length > ancestor.length ? [...listIntermediatePaths(ancestor, parent), parent] : [];
}

function isRedundant(mount: Mount, parent?: Mount): boolean {
  if (!isHostMount(parent)) return false;
  if (mount.kind === 'symlink') return true;
  if (mount.kind === 'file' || mount.kind === 'private') return !tryLstat(mount.path);
  return mount.kind === 'read' && !mount.source && parent?.kind !== 'write';
}

/**
 * Orders `mounts` from the outermost inwards; of two at one path, the later wins. Every directory between a private
 * directory and a mount below it becomes a mount too, because a command cannot replace a mount point with a symlink.
 */
export function createMountTable(mounts: Mount[]): MountTable {
  const table: MountTable = new Map();
  const distinct = [...new Map(mounts.map((mount) => [mount.path, mount])).values()];
  for (const mount of distinct.sort((a, b) => a.path.length - b.path.length)) {
    const parent = findParentMount(table, mount.path);
    if (mount.path === '/' || parent?.kind === 'symlink' || isRedundant(mount, parent)) continue;
    if (parent?.kind === 'private')
      for (const path of listIntermediatePaths(parent.path, mount.path)) table.set(path, { kind: 'private', path });
    table.set(mount.path, mount);
  }
  return table;
}
