import { git, gitAsks, gitFailure, tryGit, type Where } from './git.ts';
import { withMergeAttributes } from './merge-attributes.ts';
import { type Conflict, parseMergeOutput } from './merge-output.ts';

export const resolveCommit = (where: Where, ref: string) =>
  gitAsks(where, ['rev-parse', '--quiet', '--verify', '--end-of-options', `${ref}^{commit}`]);

/** Those of these ids that are commits here, in order. */
export async function existingCommits(where: Where, ids: string[]): Promise<string[]> {
  const asked = ids.filter((id) => /^[0-9a-f]+$/.test(id));
  const lines = asked.length ? await git(where, ['cat-file', '--batch-check'], asked.join('\n')) : '';
  return lines.match(/^\w+(?= commit )/gm) ?? [];
}

const MOST_REMEMBERED = 2000;
const ID = /^[0-9a-f]{40,}$/;

/** What this process has learnt of commits, which never change. Most landings then need no git to look one up. */
const known = new Map<string, { tree: string; parents?: string[] }>();

function remember(commit: string, tree: string, parents?: string[]): void {
  if (known.size >= MOST_REMEMBERED)
    for (const old of [...known.keys()].slice(0, MOST_REMEMBERED / 2)) known.delete(old);
  if (ID.test(commit) && ID.test(tree)) known.set(commit, { tree, parents });
}

export async function treeOf(where: Where, commit: string): Promise<string> {
  const tree = known.get(commit)?.tree ?? (await git(where, ['rev-parse', `${commit}^{tree}`]));
  if (!known.has(commit)) remember(commit, tree);
  return tree;
}

export async function isAncestor(where: Where, older: string, newer: string): Promise<boolean> {
  return (await gitAsks(where, ['merge-base', '--is-ancestor', older, newer])) !== undefined;
}

export async function commitTree(
  where: Where,
  tree: string,
  parents: string[],
  message: string,
  flags: string[] = [],
): Promise<string> {
  const text = `${message.replaceAll('\0', '').trim()}\n`;
  const commit = await git(
    where,
    ['commit-tree', ...flags, tree, ...parents.flatMap((parent) => ['-p', parent])],
    text,
  );
  remember(commit, tree, parents);
  return commit;
}

export interface Merge {
  /** Has markers for content conflicts in text files, and one side's version for other conflicts. */
  tree: string;
  /** The conflicted paths. */
  conflicts: string[];
  details: Conflict[];
}

/** Merges two commits under their own `.gitattributes`, without touching any file. */
export async function mergeCommits(where: Where, ours: string, theirs: string): Promise<Merge> {
  const child = known.get(theirs);
  if (child?.parents?.includes(ours)) return { tree: child.tree, conflicts: [], details: [] };
  const args = ['merge-tree', '--write-tree', '--messages', '-z', ours, theirs];
  const runMerge = (location: Where) => tryGit(location, args);
  // Attributes matter only for a file that both sides have changed, and git prints a message for each of those.
  const plain = where.gitDir ? await runMerge({ ...where, path: undefined }) : undefined;
  const isTrivial = plain && /^\w+\0+$/.test(plain.stdout);
  const result = isTrivial ? plain : await withMergeAttributes(where, [ours, theirs], runMerge);
  const merge = parseMergeOutput(result.stdout);
  // Exit 1 stands for a bad commit as well as for a conflict.
  if (!merge || result.code !== (merge.details.length ? 1 : 0)) throw gitFailure(args, result);
  return { ...merge, conflicts: merge.details.map(({ path }) => path) };
}

/** Merges two trees from a given base, which git before 2.40 cannot be told. */
export async function mergeFrom(where: Where, base: string, ours: string, theirs: string): Promise<Merge> {
  const side = (tree: string) => commitTree(where, `${tree}^{tree}`, [base], 'Side of a merge');
  return mergeCommits(where, await side(ours), await side(theirs));
}

export interface Change {
  /** A, M, D or T. */
  status: string;
  path: string;
  /** Its mode afterwards. */
  mode: string;
  isRepository: boolean;
  /** Its objects before and after. */
  ids: string;
}

export async function changesBetween(where: Where, from: string, to: string): Promise<Change[]> {
  const raw = await git(where, ['diff-tree', '-r', '-z', '--no-renames', from, to]);
  return [...raw.matchAll(/:\d+ (\d+) (\w+ \w+) (\w)\0([^\0]+)\0/g)].map(
    ([, mode = '', ids = '', status = '', path = '']) => ({
      status,
      path,
      ids,
      mode,
      isRepository: mode === '160000',
    }),
  );
}

export function diffText(
  where: Where,
  from: string,
  to: string,
  flags: string[] = [],
  paths: string[] = [],
): Promise<string> {
  return git(where, [
    '-c',
    'core.quotePath=false',
    'diff',
    '--no-color',
    '--no-ext-diff',
    ...flags,
    from,
    to,
    '--',
    ...paths,
  ]);
}

export async function fileAt(where: Where, commit: string, path: string): Promise<string | undefined> {
  const blob = await gitAsks(where, ['rev-parse', '--quiet', '--verify', `${commit}:${path}`]);
  return blob && git(where, ['cat-file', 'blob', blob]);
}
