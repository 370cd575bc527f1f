import { basename, dirname, join, relative } from 'node:path';
import picomatch from 'picomatch';
import { splitGlob } from '../../config/path-patterns.ts';
import { childEnvironment } from '../../host/environment.ts';
import { isWithin } from '../../host/paths.ts';
import { ripgrepPath } from '../../host/ripgrep.ts';
import { once } from '../../host/serial.ts';
import { spawner } from '../../host/spawner.ts';
import { getRealPath } from './mounts.ts';

const SEARCH_TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 256 * 2 ** 20;

const getSpawner = once(() => spawner(childEnvironment()));

interface SearchScope {
  /** The checkout. A glob inside it also applies to the same relative path in each of `trees`. */
  root: string;
  trees: string[];
  /** The directories to search for a glob whose literal prefix is `base`, apart from `trees`. */
  listDirectories(base: string): string[];
}

/** The files below `directories` that have one of `names`, or lie in a directory that has. */
async function listFiles(directories: string[], names: string[]): Promise<string[]> {
  if (!directories.length) return [];
  const argv = [
    ripgrepPath(),
    ...['--no-config', '--files', '--null', '--hidden', '--no-ignore', '--no-messages'],
    ...names.flatMap((name) => [`--iglob=**/${name}`, `--iglob=**/${name}/**`]),
    // An `--iglob` takes precedence over every `--glob`.
    ...['--iglob=!node_modules', '--iglob=!.git', '--', ...directories],
  ];
  const { stdout } = await getSpawner()({ argv, timeoutMs: SEARCH_TIMEOUT_MS, mostBytes: MAX_OUTPUT_BYTES });
  return stdout.split('\0').filter(Boolean);
}

/** `paths` without those that lie below another. */
export function selectOutermostPaths(paths: string[]): string[] {
  const all = new Set(paths);
  const hasAncestor = (path: string): boolean => path !== '/' && (all.has(dirname(path)) || hasAncestor(dirname(path)));
  return [...all].filter((path) => !hasAncestor(path));
}

/** A mount takes paths, not patterns. So these are the files and directories that the absolute `globs` match now. */
export async function findMatchingPaths(globs: string[], scope: SearchScope): Promise<string[]> {
  const { root, trees } = scope;
  const mapToTrees = (path: string) =>
    isWithin(root, path) ? trees.map((tree) => join(tree, relative(root, path))) : [];
  const parts = globs.map((glob) => ({ glob, ...splitGlob(glob) }));
  const literals = parts.flatMap(({ base, rest }) => (rest ? [] : [base, ...mapToTrees(base)]));
  const patterns = parts.filter(({ rest }) => rest);
  if (!patterns.length) return literals;

  const directories = patterns.flatMap(({ base }) => [
    ...scope.listDirectories(base),
    ...(isWithin(base, root) ? trees : mapToTrees(base)),
  ]);
  const files = await listFiles(
    selectOutermostPaths(directories.filter(getRealPath)),
    patterns.map(({ rest }) => basename(rest)),
  );
  const isMatch = picomatch(
    patterns.map(({ glob }) => glob),
    { dot: true, nocase: true, noextglob: true },
  );
  const isDenied = (path: string) =>
    isMatch(path) || trees.some((tree) => isWithin(tree, path) && isMatch(join(root, relative(tree, path))));
  // Hiding a matching directory takes one mount, and also covers the files that appear in it later.
  const matches = new Map<string, string | undefined>([['/', undefined]]);
  function findOutermostMatch(path: string): string | undefined {
    if (!matches.has(path)) matches.set(path, findOutermostMatch(dirname(path)) ?? (isDenied(path) ? path : undefined));
    return matches.get(path);
  }
  return [...new Set([...literals, ...files.flatMap((file) => findOutermostMatch(file) ?? [])])];
}
