import { copyFileSync, mkdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Refusal } from '../host/refusal.ts';
import { shellQuote } from '../host/text.ts';
import { encodePath, listBytePaths, listPathChanges, type PathChange } from './byte-paths.ts';
import {
  type FileSwap,
  findNonDirectoryParent,
  listFiles,
  listParents,
  readFingerprint,
  statPath,
} from './file-swap.ts';
import { git, gitAsks, gitFailure, splitNul, tryGit, type Where } from './git.ts';
import type { Tree } from './repository.ts';

/** Writes the files of a merge outside the working tree, so that a failing filter or a full disk changes nothing. */

export interface StagingRequest {
  /** The checkout, with a private index that describes its files. For commits, that index becomes the new one. */
  checkout: Tree & Where;
  /** Trees or commits. */
  from: string;
  to: string;
  asCommits: boolean;
  /** Receives the new files. */
  outputDirectory: string;
}

const createOverwriteError = (path: string) =>
  new Refusal(`The merge would overwrite your uncommitted ${path}. Commit, stash or move it first.`);

/** Git's own test for local changes and untracked files that the merge would overwrite. */
async function verifyNoLocalChanges({ checkout, from, to }: StagingRequest): Promise<void> {
  await git(checkout, ['update-index', '-q', '--ignore-submodules', '--refresh']);
  const args = ['read-tree', '--dry-run', '--no-recurse-submodules', '-m', '-u', from, to];
  const result = await tryGit(checkout, args);
  if (result.code === 0) return;
  const path = /^error: (?:Entry|Untracked working tree file|Updating) '(.*)' (?:not uptodate|would)/m.exec(
    result.stderr,
  )?.[1];
  throw path ? createOverwriteError(path) : gitFailure(args, result);
}

/** Git runs a filter in the root of the working tree, which a command such as `./scripts/filter` relies on. */
async function getFilterSettings(checkout: Tree & Where): Promise<string[]> {
  const pattern = '^filter[.].+[.](clean|smudge|process)$';
  const entries = splitNul((await gitAsks(checkout, ['config', '-z', '--get-regexp', pattern])) ?? '');
  return entries.flatMap((entry) => {
    const [key = '', ...lines] = entry.split('\n');
    const command = lines.join('\n');
    // Git expands `%` in a `clean` or `smudge` command.
    const root = shellQuote(key.endsWith('.process') ? checkout.path : checkout.path.replaceAll('%', '%%'));
    return ['-c', `${key}=${command && `cd ${root} && export GIT_WORK_TREE=${root} || exit; ${command}`}`];
  });
}

/** Git reads a tracked `.gitattributes` from the index, and any other from the working tree. */
function copyUntrackedAttributes(request: StagingRequest, changes: PathChange[], trackedPaths: Set<string>): void {
  const { checkout, outputDirectory } = request;
  for (const parent of new Set(['', ...changes.flatMap(({ path }) => listParents(path))])) {
    const path = join(parent, '.gitattributes');
    if (trackedPaths.has(path) || !statPath(checkout.path, path)?.isFile()) continue;
    mkdirSync(encodePath(outputDirectory, parent), { recursive: true });
    copyFileSync(encodePath(checkout.path, path), encodePath(outputDirectory, path));
  }
}

async function writeNewFiles({ checkout, from, to, asCommits, outputDirectory }: StagingRequest): Promise<void> {
  // An uncommitted change outside a sparse checkout exists only if its file is written.
  const settings = [...(await getFilterSettings(checkout)), ...(asCommits ? [] : ['-c', 'core.sparseCheckout=false'])];
  const output = { ...checkout, path: outputDirectory };
  if (!asCommits) await git(output, [...settings, 'read-tree', from]);
  await git(output, [...settings, 'read-tree', '--no-recurse-submodules', '-m', '-u', from, to]);
}

/** Git treats ignored files as expendable. Here they block the merge, as any untracked file does. */
function verifyNoObstruction(root: string, files: FileSwap[], trackedPaths: Set<string>): void {
  const deletedPaths = new Set(files.flatMap(({ path, after }) => (after ? [] : path)));
  for (const { path, before, after } of files) {
    if (before && !trackedPaths.has(path)) throw createOverwriteError(path);
    if (!after) continue;
    const children = statPath(root, path)?.isDirectory() ? listFiles(join(root, path)) : [];
    const obstruction = [findNonDirectoryParent(root, path), ...children.map((child) => relative(root, child))].find(
      (candidate) => candidate && !deletedPaths.has(candidate),
    );
    if (obstruction) throw createOverwriteError(obstruction);
  }
}

function readFingerprints(root: string, changes: PathChange[]): Map<string, string | null> {
  const deletedPaths = new Map(
    changes.flatMap(({ status, path }) => (status === 'D' ? [[path.toLowerCase(), path]] : [])),
  );
  // On a case-insensitive filesystem, the new name of a rename that changes only case resolves to the old file.
  const isAliasOfDeleted = (path: string) => {
    const deletedPath = deletedPaths.get(path.toLowerCase());
    return !!deletedPath && deletedPath !== path && statPath(root, deletedPath)?.ino === statPath(root, path)?.ino;
  };
  return new Map(changes.map(({ path }) => [path, isAliasOfDeleted(path) ? null : readFingerprint(root, path)]));
}

/** Returns the files to replace, and the changes to submodules, which have no file. */
export async function stageMerge(request: StagingRequest): Promise<{ files: FileSwap[]; submodules: PathChange[] }> {
  const { checkout, from, to, outputDirectory } = request;
  const changes = await listPathChanges(checkout, from, to);
  // The fingerprints precede git's test, so an edit at any instant fails either that test or the swap.
  const fingerprints = readFingerprints(checkout.path, changes);
  await verifyNoLocalChanges(request);
  const trackedPaths = new Set(await listBytePaths(checkout, ['ls-files']));
  mkdirSync(outputDirectory, { recursive: true });
  copyUntrackedAttributes(request, changes, trackedPaths);
  await writeNewFiles(request);

  const swaps = changes.flatMap(({ status, path, isRepository }) => {
    const before = fingerprints.get(path) ?? null;
    const after = status === 'D' ? null : readFingerprint(outputDirectory, path);
    // Git writes no file that is outside a sparse checkout, or whose new version the user has already staged.
    return after || (before && (status === 'D' || isRepository)) ? { path, before, after } : [];
  });
  const files = [...swaps.filter(({ after }) => !after), ...swaps.filter(({ after }) => after)];
  verifyNoObstruction(checkout.path, files, trackedPaths);
  const isSubmodule = ({ status, path, isRepository }: PathChange) =>
    status === 'D' ? !fingerprints.get(path) : isRepository && !!statPath(outputDirectory, path);
  return { files, submodules: changes.filter(isSubmodule) };
}
