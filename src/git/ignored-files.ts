import { appendFileSync, existsSync, lstatSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, extname, join } from 'node:path';
import { hasCode } from '../host/refusal.ts';
import { addFiles } from './add-files.ts';
import {
  hasOutputDirectoryName,
  isCompiledFile,
  isDependencyPath,
  isGeneratedPath,
  isOutputDirectory,
  isScratchFile,
} from './generated-paths.ts';
import { git } from './git.ts';
import { quotePath } from './quoted-paths.ts';
import type { Tree } from './repository.ts';
import { MEGABYTE, type SizedFile } from './size-limits.ts';
import { DRAFT_SUFFIX, patternsOf, providedFile } from './snapshots.ts';
import { createEntry, readStatus, statFile } from './status.ts';
import { withTemporaryDirectory } from './temporary-directory.ts';

/** Tells a member's ignored files from dependencies, build output, caches and the files that ropeteam provided. */

/** The limits for one ignored directory or file. */
const MAX_FILE_COUNT = 100;
const MAX_TOTAL_BYTES = 10 * MEGABYTE;

/** A tree with its ignored files, and its ignored directories with a trailing slash. */
export type ListedTree = Tree & { ignored: string[] };

export interface IgnoredWork {
  paths: string[];
  /** Files and directories that may be a member's work, and exceed the limits. */
  oversizedPaths: string[];
}

/** Both files hold ignore patterns, each of which matches one path. */
const getWrittenListPath = (tree: Tree) => join(tree.gitDir, 'ropeteam-written');
const getSetupListPath = (tree: Tree) => join(tree.gitDir, 'ropeteam-setup-ignored');

function readPathList(listPath: string): Set<string> {
  const patterns = existsSync(listPath) ? readFileSync(listPath, 'utf8').split('\n').filter(Boolean) : [];
  return new Set(patterns.map((pattern) => pattern.replace(/^\/|\/$|\\(.)/g, '$1')));
}

/** Whether `paths` has `path` or one of its parent directories. */
function isCovered(paths: Set<string>, path: string): boolean {
  const normalized = path.replace(/\/$/, '');
  return normalized !== '.' && (paths.has(normalized) || isCovered(paths, dirname(normalized)));
}

/** Records that a tool call of the member names the relative `paths` as its output. */
export function recordWrittenPaths(tree: Tree, paths: string[]): void {
  const fromSetup = readPathList(getSetupListPath(tree));
  const ownPaths = paths.filter((path) => !(isCovered(fromSetup, path) && existsSync(join(tree.path, path))));
  appendFileSync(getWrittenListPath(tree), patternsOf(ownPaths));
}

/** Records the ignored files that appear during `runSetup`, which may hold secrets and are no member's work. */
export async function recordIgnoredSetupOutput(tree: Tree, runSetup: () => Promise<void>): Promise<void> {
  const before = new Set((await readStatus(tree, [])).ignored);
  try {
    await runSetup();
  } finally {
    const created = (await readStatus(tree, [])).ignored.filter((path) => !before.has(path));
    appendFileSync(getSetupListPath(tree), patternsOf(created));
  }
}

/** Runs `read`, and returns an empty list if a background command has removed its path or made it unreadable. */
function readIfAccessible<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'ENAMETOOLONG')) return [];
    throw error;
  }
}

/** Lists `path`, or the files below it, and stops soon after `MAX_FILE_COUNT`. It follows no link. */
function listFiles(root: string, path: string, isExcluded: (path: string) => boolean): SizedFile[] {
  return readIfAccessible(() => {
    const absolutePath = join(root, path);
    const info = lstatSync(absolutePath);
    if (info.isFile()) return isExcluded(path) || isCompiledFile(absolutePath) ? [] : [{ path, sizeBytes: info.size }];
    if (!info.isDirectory() || isExcluded(`${path}/`) || isOutputDirectory(absolutePath)) return [];
    const files: SizedFile[] = [];
    for (const name of readdirSync(absolutePath))
      if (files.length <= MAX_FILE_COUNT) files.push(...listFiles(root, `${path}/${name}`, isExcluded));
    return files;
  });
}

/** Lists `path` if it is a regular file that is not behind a link. */
function listRegularFile(root: string, path: string): SizedFile[] {
  return readIfAccessible(() => {
    const info = lstatSync(join(root, path));
    const isDirect = info.isFile() && realpathSync(join(root, path)) === join(realpathSync(root), path);
    return isDirect ? [{ path, sizeBytes: info.size }] : [];
  });
}

/** The ignored entries, less file types of which a compiler has left many beside their sources. */
function selectShellEntries(ignored: string[]): string[] {
  const byType = Map.groupBy(ignored, (path) => (path.endsWith('/') ? path : extname(path)));
  return [...byType.values()].flatMap((paths) => (paths.length > MAX_FILE_COUNT ? [] : paths));
}

/** Whether the file at the absolute `path` is a copy of the one at `originalPath`, with or without appended lines. */
function isCopyOf(path: string, originalPath: string): boolean {
  const [info, original] = [statFile(path), statFile(originalPath)];
  if (!info || !original?.isFile() || !original.size || original.size > info.size) return false;
  const [bytes, originalBytes] = readIfAccessible(() => [readFileSync(path), readFileSync(originalPath)]);
  return !!originalBytes && !!bytes?.subarray(0, originalBytes.length).equals(originalBytes);
}

/** `checkoutPath` is the user's checkout. An ignored path that exists there too is taken for build output or a copy. */
export function findIgnoredWork(staged: ListedTree, checkoutPath: string): IgnoredWork {
  const work: IgnoredWork = { paths: [], oversizedPaths: [] };
  if (!staged.ignored.length) return work;
  const root = staged.path;
  const provided = readPathList(providedFile(staged));
  const fromSetup = readPathList(getSetupListPath(staged));
  const ignored = new Set(staged.ignored.map((path) => path.replace(/\/$/, '')));
  const isInCheckout = (path: string) => existsSync(join(checkoutPath, path));
  const isNeverSaved = (path: string) =>
    isCovered(provided, path) || isDependencyPath(path) || path.includes(DRAFT_SUFFIX);
  const isShellOutput = (path: string) =>
    isNeverSaved(path) ||
    isCovered(fromSetup, path) ||
    isGeneratedPath(path) ||
    (!path.endsWith('/') && isInCheckout(path));

  const files: SizedFile[] = [];
  for (const path of readPathList(getWrittenListPath(staged))) {
    if (!isCovered(ignored, path) || isNeverSaved(path)) continue;
    for (const file of listRegularFile(root, path))
      if (file.sizeBytes > MAX_TOTAL_BYTES) work.oversizedPaths.push(path);
      else files.push(file);
  }
  for (const entry of selectShellEntries(staged.ignored)) {
    const listed = listFiles(root, entry.replace(/\/$/, ''), isShellOutput);
    const totalBytes = listed.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    if (listed.length <= MAX_FILE_COUNT && totalBytes <= MAX_TOTAL_BYTES) files.push(...listed);
    else if (!hasOutputDirectoryName(entry) && !isInCheckout(entry)) work.oversizedPaths.push(entry);
  }
  const setupPaths = [...provided, ...fromSetup].map((path) => join(root, path));
  const mayHoldSecrets = (path: string) =>
    [...setupPaths, join(checkoutPath, path)].some((original) => isCopyOf(join(root, path), original));
  const paths = new Set(files.flatMap(({ path }) => (mayHoldSecrets(path) ? [] : [path])));
  return {
    paths: [...paths].sort(),
    oversizedPaths: [...new Set(work.oversizedPaths)].filter((path) => !paths.has(path) && !isScratchFile(path)),
  };
}

/** Writes a tree object that has only these files of `tree`. */
export function writePartialTree(tree: Tree, paths: string[]): Promise<string> {
  return withTemporaryDirectory(async (directory) => {
    const index = { ...tree, env: { GIT_INDEX_FILE: join(directory, 'index') } };
    const files = paths.map((path) => createEntry(tree, 'untracked', quotePath(path)));
    await addFiles(index, ['-c', 'core.safecrlf=false'], files);
    return git(index, ['write-tree']);
  });
}
