import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readlinkSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { readText } from '../../config/files.ts';
import { removeRecursively } from '../../host/directories.ts';
import { privateFolder } from '../../host/paths.ts';
import { digest } from '../../host/text.ts';
import type { Confinement } from './confinement.ts';
import { findParentMount, listChildren, type Mount, type MountTable, tryLstat } from './mounts.ts';
import { mirrorCache } from './package-caches.ts';

/**
 * Each private directory has a backing directory of its own directly in the layer directory. So the runner touches only
 * direct children of directories that no command can replace, and never follows a symlink that a command has made.
 */

const getBackingPath = (layerDirectory: string, key: string) => join(layerDirectory, digest(key).slice(0, 16));

/** Creates `directory` with its initial contents, atomically. An existing one is left as it is. */
export async function createDirectoryOnce(directory: string, populate: (path: string) => Promise<void>): Promise<void> {
  if (existsSync(directory)) return;
  const temporaryPath = await mkdtemp(`${join(privateFolder(dirname(directory)), basename(directory))}-`);
  try {
    await populate(temporaryPath);
    await rename(temporaryPath, directory).catch((error) => existsSync(directory) || Promise.reject(error));
  } finally {
    await rm(temporaryPath, { recursive: true, force: true });
  }
}

/** Makes `entry` what `mount` needs. Anything else is moved away, since a recursive removal could race with a command. */
function prepareEntry(entry: string, mount: Mount, layerDirectory: string): void {
  const stats = tryLstat(entry);
  const clear = () => stats && renameSync(entry, join(layerDirectory, `replaced-${randomUUID()}`));
  if (mount.kind === 'symlink') {
    if (stats?.isSymbolicLink() && readlinkSync(entry) === mount.target) return;
    clear();
    symlinkSync(mount.target, entry);
  } else if (mount.kind === 'file') {
    // Commands may edit their copy. It is written again only when the user's file has changed.
    const stamp = getBackingPath(layerDirectory, `${entry}\0${mount.text}`);
    if (stats && existsSync(stamp)) return;
    clear();
    writeFileSync(entry, mount.text, { flag: 'wx', mode: 0o600 });
    writeFileSync(stamp, '');
  } else {
    const isBind = mount.kind === 'read' || mount.kind === 'write';
    const isDirectory = !isBind || tryLstat(mount.source ?? mount.path)?.isDirectory() !== false;
    if (isDirectory ? stats?.isDirectory() : stats?.isFile()) return;
    clear();
    if (isDirectory) mkdirSync(entry);
    else writeFileSync(entry, '', { flag: 'wx' });
  }
}

/** A file that a command has changed counts as another entry. */
function identifyEntry(path: string): string {
  const stats = tryLstat(path);
  return stats?.isDirectory() ? path : `${path}\0${stats?.ctimeMs}`;
}

/**
 * Empties the private directories that are not caches. The entries that the last setup command left are kept, unless
 * the next command `isSetup` too. No command may be using the layer.
 */
export async function resetLayer(mounts: MountTable, layerDirectory: string, isSetup: boolean): Promise<void> {
  const directories = [...mounts.values()]
    .filter((mount) => mount.kind === 'private' && !mount.isCache)
    .map(({ path }) => getBackingPath(layerDirectory, path))
    .filter(existsSync);
  // A command may have made its home directory read-only.
  for (const directory of directories) chmodSync(directory, 0o700);
  const entries = directories.flatMap(listChildren);
  // This file is empty from the start of a setup command until the next command, which records the entries.
  const manifestPath = join(privateFolder(layerDirectory), 'setup-entries');
  const manifest = isSetup ? undefined : await readText(manifestPath);
  if (manifest === '') return writeFile(manifestPath, `${entries.map(identifyEntry).join('\n')}\n`);
  const keptEntries = new Set(manifest?.split('\n'));
  await Promise.all(entries.filter((path) => !keptEntries.has(identifyEntry(path))).map(removeRecursively));
  if (isSetup) await writeFile(manifestPath, '');
}

/** Creates what the `private` and `file` mounts need, and returns their backing paths by mount path. */
export async function prepareLayer({ mounts, layerDirectory }: Confinement): Promise<Map<string, string>> {
  const backingPaths = new Map<string, string>();
  for (const mount of mounts.values()) {
    const parent = findParentMount(mounts, mount.path);
    if (parent?.kind === 'private')
      prepareEntry(join(getBackingPath(layerDirectory, parent.path), basename(mount.path)), mount, layerDirectory);
    if (mount.kind === 'private') {
      const directory = getBackingPath(layerDirectory, mount.path);
      const { cacheSource } = mount;
      if (cacheSource) await createDirectoryOnce(directory, (path) => mirrorCache(cacheSource, path));
      else privateFolder(directory);
      backingPaths.set(mount.path, directory);
    } else if (mount.kind === 'file' && parent?.kind !== 'private') {
      const file = getBackingPath(privateFolder(layerDirectory), `\0${mount.text}`);
      if (!existsSync(file)) writeFileSync(file, mount.text, { mode: 0o600 });
      backingPaths.set(mount.path, file);
    }
  }
  return backingPaths;
}
