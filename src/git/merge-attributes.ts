import { existsSync, mkdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isWithin } from '../host/paths.ts';
import { git, gitAsks, splitNul, type Where } from './git.ts';
import { withTemporaryDirectory } from './temporary-directory.ts';

/**
 * `git merge-tree` reads attributes from the working tree and runs merge drivers there. So each merge gets a temporary
 * working tree with the `.gitattributes` files of its commits, and no other file that a member could have written.
 */

/** The lines of each `.gitattributes` file, by its path. */
type AttributeFiles = Map<string, string[]>;

const GREP_FLAGS = ['-z', '--text', '--no-color', '--no-line-number', '--no-column', '--no-recurse-submodules'];

async function readAttributeFiles(where: Where, commits: string[]): Promise<AttributeFiles[]> {
  const args = ['grep', ...GREP_FLAGS, '--full-name', '-e', '', ...commits, '--', ':(top,glob)**/.gitattributes'];
  const matches = [...((await gitAsks(where, args)) ?? '').matchAll(/([^\0]+)\0([^\n]*)\n?/g)];
  return commits.map((commit) => {
    const files: AttributeFiles = new Map();
    for (const [, name = '', line = ''] of matches) {
      if (!name.startsWith(`${commit}:`)) continue;
      const path = name.slice(commit.length + 1);
      files.set(path, [...(files.get(path) ?? []), line]);
    }
    return files;
  });
}

/** The rules of `ours`, without those that `theirs` removed since the merge base, followed by those that it added. */
async function mergeAttributeFiles(where: Where, ours: string, theirs: string): Promise<AttributeFiles> {
  const [ourFiles = new Map(), theirFiles = new Map()]: AttributeFiles[] = await readAttributeFiles(where, [
    ours,
    theirs,
  ]);
  if (JSON.stringify([...ourFiles]) === JSON.stringify([...theirFiles])) return ourFiles;
  const base = await gitAsks(where, ['merge-base', ours, theirs]);
  const [baseFiles] = base ? await readAttributeFiles(where, [base]) : [];
  const merged: AttributeFiles = new Map();
  for (const path of new Set<string>([...ourFiles.keys(), ...theirFiles.keys()])) {
    const [ourLines, theirLines]: [string[], string[]] = [ourFiles.get(path) ?? [], theirFiles.get(path) ?? []];
    const baseLines = baseFiles?.get(path) ?? [];
    merged.set(path, [
      ...ourLines.filter((line) => theirLines.includes(line) || !baseLines.includes(line)),
      ...theirLines.filter((line) => !baseLines.includes(line) && !ourLines.includes(line)),
    ]);
  }
  return merged;
}

/** The files of the user's checkout that the commands of the configured merge drivers name, by relative path. */
async function findDriverScripts(gitDir: string, checkoutPath?: string): Promise<Map<string, string>> {
  const output = await gitAsks({ gitDir }, ['config', '-z', '--get-regexp', '^(merge[.].+[.]driver|core[.]worktree)$']);
  const { 'core.worktree': worktree, ...drivers } = Object.fromEntries(
    splitNul(output ?? '').map((entry): [string, string] => {
      const [key = '', ...value] = entry.split('\n');
      return [key, value.join('\n')];
    }),
  );
  const root = checkoutPath ?? (worktree ? resolve(gitDir, worktree) : basename(gitDir) === '.git' && dirname(gitDir));
  if (!root) return new Map();
  const words = Object.values(drivers).flatMap((command) => command.match(/[\w@+./-]+/g) ?? []);
  const isScript = (path: string) => isWithin(root, path) && existsSync(path) && statSync(path).isFile();
  return new Map(words.flatMap((word) => (isScript(join(root, word)) ? [[word, join(root, word)]] : [])));
}

/** Calls `use` with the location in which to merge the commits `ours` and `theirs`. */
export async function withMergeAttributes<T>(
  where: Where,
  [ours, theirs]: [string, string],
  use: (mergeLocation: Where) => Promise<T>,
): Promise<T> {
  const gitDir = where.gitDir ?? (await git(where, ['rev-parse', '--absolute-git-dir']));
  const [attributeFiles, driverScripts] = await Promise.all([
    mergeAttributeFiles({ ...where, gitDir, path: undefined }, ours, theirs),
    findDriverScripts(gitDir, where.path),
  ]);
  return withTemporaryDirectory((directory) => {
    const createFile = (path: string, create: (target: string) => void) => {
      const target = join(directory, path);
      if (!isWithin(directory, target) || existsSync(target)) return;
      mkdirSync(dirname(target), { recursive: true });
      create(target);
    };
    for (const [path, lines] of attributeFiles)
      createFile(path, (target) => writeFileSync(target, `${lines.join('\n')}\n`));
    for (const [path, source] of driverScripts) createFile(path, (target) => symlinkSync(source, target));
    return use({ ...where, gitDir, path: directory });
  });
}
