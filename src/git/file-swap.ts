import {
  constants,
  copyFileSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  type PathLike,
  readdirSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { hasCode, Refusal } from '../host/refusal.ts';
import { decodePath, encodePath } from './byte-paths.ts';

/**
 * Replaces files of a working tree with prepared ones, reversibly and by renames, which need no free space. The calls
 * are synchronous, so that no signal handler runs between two files.
 */

export interface FileSwap {
  path: string;
  /** The file's fingerprints before and after the merge. `null` means that there is no file. */
  before: string | null;
  after: string | null;
  /** The link in `SwapPlan.directory` that stands for that directory, for a file on another mount. */
  mountLink?: string;
}

export interface SwapPlan {
  root: string;
  /** `new/PATH` is a prepared file, and `old/INDEX` is the backup of `files[INDEX]`. */
  directory: string;
  /** Deletions come first, so that a file can replace a directory and the reverse. */
  files: FileSwap[];
}

/** The parent directories of a relative path, outermost first. */
export const listParents = (path: string) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));

const readStats = (path: string) => lstatSync(encodePath(path), { bigint: true, throwIfNoEntry: false });

/** The parent of `path` that is a file or a symbolic link, if any. */
export const findNonDirectoryParent = (root: string, path: string) =>
  listParents(path).find((parent) => readStats(join(root, parent))?.isDirectory() === false);

/** Follows no symbolic link, in `path` or its parents. */
export const statPath = (root: string, path: string) =>
  findNonDirectoryParent(root, path) ? undefined : readStats(join(root, path));

/** Identifies a version of a file by attributes that a rename preserves. A directory counts as no file. */
export function readFingerprint(root: string, path: string): string | null {
  const stats = statPath(root, path);
  return stats && !stats.isDirectory() ? `${stats.mode} ${stats.size} ${stats.mtimeNs}` : null;
}

const getDirectory = ({ directory }: SwapPlan, { mountLink = '' }: FileSwap) => join(directory, mountLink);
const getBackupPath = (plan: SwapPlan, file: FileSwap, index: number) =>
  join(getDirectory(plan, file), 'old', `${index}`);

/** False if a temporary directory is missing, as after `git clean -x`. */
export const hasDirectories = (plan: SwapPlan) => plan.files.every((file) => existsSync(getDirectory(plan, file)));

function isSwapped(plan: SwapPlan, file: FileSwap, index: number): boolean {
  if (!file.after) return !!readStats(getBackupPath(plan, file, index));
  return !statPath(join(getDirectory(plan, file), 'new'), file.path);
}

/** Whether a file that has been replaced was modified afterwards. */
export const hasEditedSwaps = (plan: SwapPlan) =>
  plan.files.some(
    (file, index) => isSwapped(plan, file, index) && readFingerprint(plan.root, file.path) !== file.after,
  );

/** Returns false, and changes nothing, if `path` is not an empty directory. */
export function removeEmptyDirectory(path: string): boolean {
  try {
    rmdirSync(encodePath(path));
    return true;
  } catch (error) {
    if (hasCode(error, 'ENOTEMPTY', 'EEXIST', 'ENOENT', 'ENOTDIR', 'EBUSY', 'EACCES', 'EPERM')) return false;
    throw error;
  }
}

/** Like git, it keeps the current directory. */
function removeEmptyParents(root: string, path: string): void {
  if (findNonDirectoryParent(root, path)) return;
  for (const parent of listParents(path).reverse())
    if (join(root, parent) === process.cwd() || !removeEmptyDirectory(join(root, parent))) return;
}

function listEntries(directory: string) {
  return readdirSync(encodePath(directory), { encoding: 'buffer' }).map((name) => {
    const path = join(directory, decodePath(name));
    return { path, isDirectory: !!readStats(path)?.isDirectory() };
  });
}

/** Every file and symbolic link below `directory`. */
export const listFiles = (directory: string): string[] =>
  listEntries(directory).flatMap(({ path, isDirectory }) => (isDirectory ? listFiles(path) : path));

function removeEmptyTree(directory: string): void {
  for (const { path, isDirectory } of listEntries(directory)) if (isDirectory) removeEmptyTree(path);
  removeEmptyDirectory(directory);
}

/** Returns false if a file of the user's is in the way. */
function moveIntoTree(source: string, root: string, path: string): boolean {
  const destination = join(root, path);
  if (findNonDirectoryParent(root, path)) return false;
  if (readStats(destination)?.isDirectory()) removeEmptyTree(destination);
  if (readStats(destination)?.isDirectory()) return false;
  mkdirSync(encodePath(dirname(destination)), { recursive: true });
  renameSync(encodePath(source), encodePath(destination));
  return true;
}

/** Fails if `destination` exists. A hard link is atomic and needs no space, but some filesystems have none. */
export function linkOrCopy(source: PathLike, destination: PathLike): void {
  try {
    linkSync(source, destination);
  } catch (error) {
    if (!hasCode(error, 'EPERM', 'ENOTSUP', 'ENOSYS', 'EMLINK', 'EXDEV')) throw error;
    copyFileSync(source, destination, constants.COPYFILE_EXCL);
  }
}

export function duplicateFile(source: Buffer, destination: Buffer): void {
  rmSync(destination, { force: true });
  // On macOS, link(2) follows a symbolic link.
  if (lstatSync(source).isSymbolicLink()) symlinkSync(readlinkSync(source, 'buffer'), destination);
  else linkOrCopy(source, destination);
}

/** Replaces each file that is not replaced yet. It throws at a file that has changed since the plan was made. */
export function swapFiles(plan: SwapPlan): void {
  const { root, files } = plan;
  const createError = (path: string) => new Refusal(`${path} changed during the merge. Run the merge again.`);
  for (const [index, file] of files.entries()) {
    const { path, before, after } = file;
    if (isSwapped(plan, file, index)) continue;
    if (readFingerprint(root, path) !== before) throw createError(path);
    const backupPath = getBackupPath(plan, file, index);
    mkdirSync(dirname(backupPath), { recursive: true });
    if (after) {
      // The file is not moved to its backup, so that it is never missing from the working tree.
      if (before) duplicateFile(encodePath(root, path), encodePath(backupPath));
      if (!moveIntoTree(join(getDirectory(plan, file), 'new', path), root, path)) throw createError(path);
    } else {
      renameSync(encodePath(root, path), backupPath);
      removeEmptyParents(root, path);
    }
  }
}

/** Undoes `swapFiles`, except for `excludedPaths` and files that were modified after their replacement. Idempotent. */
export function restoreFiles(plan: SwapPlan, excludedPaths: Set<string>): void {
  const { root, files } = plan;
  for (const [index, file] of [...files.entries()].reverse()) {
    const { path, before, after } = file;
    if (excludedPaths.has(path) || !existsSync(getDirectory(plan, file))) continue;
    const isIntact = isSwapped(plan, file, index) && readFingerprint(root, path) === after;
    if (isIntact && before) moveIntoTree(getBackupPath(plan, file, index), root, path);
    else if (isIntact) {
      unlinkSync(encodePath(root, path));
      removeEmptyParents(root, path);
    }
  }
}
