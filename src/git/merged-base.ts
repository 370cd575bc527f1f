import { changesBetween, commitTree, isAncestor, mergeCommits, mergeFrom, treeOf } from './commits.ts';
import { compareSimilarity, hasNonConflictingHunks, probeContainment } from './containment.ts';
import { git, gitAsks, type Where } from './git.ts';
import { withTemporaryIndex } from './partial-snapshot.ts';
import { quotePath } from './quoted-paths.ts';

/**
 * Finds how much of a branch's work a target already has. Ancestry cannot show a squash, a rebase or an uncommitted
 * merge, so the merge base is advanced per file, to the newest version that the target contains or once committed.
 */

const MAX_TARGET_COMMITS = 500;
const MAX_PROBES = 24;

export interface MergedBaseQuery {
  /** The merge base by ancestry. */
  base: string;
  tip: string;
  /** The target's commit. */
  head: string;
  /** The target's working tree as a tree object, if uncommitted changes count. */
  files?: string;
  /** Tips that were merged as uncommitted changes. They count only where the target's content confirms it. */
  recordedTips?: string[];
}

/** A commit, with the index entry (`MODE OID`) of each path that it changes. A deleted path has mode 0. */
interface CommitEntries {
  commit: string;
  /** The second parent of a merge commit. */
  mergedParent?: string;
  entries: Map<string, string>;
}

async function readLog(where: Where, flags: string[], paths: string[] = []): Promise<CommitEntries[]> {
  const format = ['--format=%x01%H %P', '--raw', '-z', '--no-abbrev', '--no-renames', '--no-show-signature'];
  // With a single path, `log.follow` would list the path's earlier names.
  const args = ['-c', 'log.follow=false', '--literal-pathspecs', 'log', ...format, ...flags, '--stdin'];
  const output = await git(where, args, `--\n${paths.map((path) => `${path}\n`).join('')}`);
  const records = output.split('\x01').slice(1);
  return records.map((record) => {
    const [commit = '', ...parents] = record.split('\0', 1)[0]?.split(' ') ?? [];
    const rows = [...record.matchAll(/:\d+ (\d+) \w+ (\w+) \w\0([^\0]+)\0/g)];
    return {
      commit,
      mergedParent: parents[1],
      entries: new Map(rows.map(([, mode, oid, path = '']) => [path, `${mode} ${oid}`])),
    };
  });
}

async function diffEntries(where: Where, from: string, to: string): Promise<Map<string, string>> {
  const changes = await changesBetween(where, from, to);
  return new Map(changes.map(({ path, mode, ids }) => [path, `${mode} ${ids.split(' ')[1]}`]));
}

/**
 * The commits from `tip` back to `base`, newest first. The newest merge commit stands for all earlier commits, except
 * for a second parent that is one of `recordedTips`.
 */
export async function listBranchCommits(
  where: Where,
  { base, tip, recordedTips = [] }: Pick<MergedBaseQuery, 'base' | 'tip' | 'recordedTips'>,
): Promise<CommitEntries[]> {
  const commits = await readLog(where, ['--first-parent', '--no-diff-merges', tip, `^${base}`]);
  const merge = commits.find(({ mergedParent }) => mergedParent);
  if (!merge) return commits;
  const describeRange = async (from: string, commit: string) => ({
    commit,
    entries: await diffEntries(where, from, commit),
  });
  const recorded = recordedTips.find((commit) => commit === merge.mergedParent);
  return [
    ...commits.slice(0, commits.indexOf(merge)),
    await describeRange(recorded ?? base, merge.commit),
    ...(recorded ? [await describeRange(base, recorded)] : []),
  ];
}

/** Returns a child of `base` with these index entries, or `base` itself if there are none. */
async function applyEntries(where: Where, base: string, entries: [string, string | undefined][]): Promise<string> {
  if (!entries.length) return base;
  const tree = await withTemporaryIndex(where, async (index) => {
    const runGit = (args: string[], input?: string) => git(index, ['-c', 'core.splitIndex=false', ...args], input);
    const lines = entries.map(([path, entry]) => `${entry}\t${quotePath(path)}\n`);
    await runGit(['read-tree', base]);
    await runGit(['update-index', '--index-info'], lines.join(''));
    return runGit(['write-tree', '--missing-ok']);
  });
  return commitTree(where, tree, [base], 'Work that is already merged');
}

/** Undoes the changes from `before` to `after` in the tree `files`. A conflicting file gets its version in `before`. */
export async function revertChanges(where: Where, files: string, before: string, after: string) {
  const { tree, conflicts } = await mergeFrom(where, after, files, before);
  const entries = [...(await diffEntries(where, tree, before))].filter(([path]) => conflicts.includes(path));
  const commit = await applyEntries(where, await commitTree(where, tree, [], 'Reverted changes'), entries);
  return { tree: await treeOf(where, commit), conflicts };
}

/** Merges `commits` into one commit, with any conflict markers, as git does with several merge bases. */
export async function combineCommits(where: Where, [first, ...others]: [string, ...string[]]): Promise<string> {
  let combined = first;
  for (const commit of others) {
    if (commit === combined || (await isAncestor(where, commit, combined))) continue;
    combined = (await isAncestor(where, combined, commit))
      ? commit
      : await commitTree(where, (await mergeCommits(where, combined, commit)).tree, [combined, commit], 'Merge base');
  }
  return combined;
}

export async function listMergeBases(where: Where, first: string, second: string): Promise<string[]> {
  return (await gitAsks(where, ['merge-base', '--all', first, second]))?.split('\n') ?? [];
}

/** Returns the base for merging `tip` into the target. If it has the tree of `tip`, the target has all of the work. */
export async function findMergedBase(where: Where, query: MergedBaseQuery): Promise<string> {
  const { base, tip, head, files, recordedTips = [] } = query;
  const current = files ?? head;
  if (base === tip || (!files && base === head)) return base;
  const commits = await listBranchCommits(where, query);
  const paths = [...new Set(commits.flatMap(({ entries }) => [...entries.keys()]))];
  if (!paths.length) return base;
  const logFlags = ['--diff-merges=first-parent', `--max-count=${MAX_TARGET_COMMITS}`, head, `^${tip}`];
  const [history, differences] = await Promise.all([
    readLog(
      where,
      logFlags,
      paths.filter((path) => !path.includes('\n')),
    ),
    diffEntries(where, tip, current),
  ]);

  /** For each path, the index in `commits` of the newest version that the target has. */
  const mergedIndexes = new Map<string, number>();
  const findVersionIndex = (path: string, start: number) =>
    commits.findIndex(({ entries }, index) => index >= start && entries.has(path));
  const isMergedAt = (path: string, index: number) => {
    const versionIndex = findVersionIndex(path, index);
    return versionIndex < 0 || versionIndex >= (mergedIndexes.get(path) ?? Infinity);
  };
  const isInHistory = (path: string, entry?: string) =>
    !!entry && history.some(({ entries }) => entries.get(path) === entry);
  const markMerged = (path: string, index: number) => mergedIndexes.set(path, findVersionIndex(path, index));
  const buildBase = () =>
    applyEntries(
      where,
      base,
      [...mergedIndexes].map(([path, index]) => [path, commits[index]?.entries.get(path)]),
    );

  for (const [index, { entries }] of commits.entries()) {
    for (const [path, entry] of entries) {
      const isCurrent = (differences.get(path) ?? entry) === entry;
      if (!mergedIndexes.has(path) && (isCurrent || isInHistory(path, entry))) mergedIndexes.set(path, index);
    }
  }
  if (paths.every((path) => isMergedAt(path, 0))) return tip;
  const exactBase = await buildBase();

  // The remaining cases are files that the target has changed too.
  const targetChanges = await diffEntries(where, exactBase, current);
  const diverged = paths.filter((path) => targetChanges.has(path) && !isMergedAt(path, 0));
  if (!diverged.length) return exactBase;
  const probeCommit = async (ours: string, index: number, candidates: string[]) => {
    const sides = { base: exactBase, ours, theirs: commits[index]?.commit ?? tip };
    const result = await probeContainment(where, sides, candidates);
    // A later commit that is exactly the merge's result is a squash, even where repeated lines misalign the diff.
    const mergedEntries = await diffEntries(where, ours, result.tree);
    for (const path of candidates)
      if (result.contained.includes(path) || isInHistory(path, mergedEntries.get(path))) markMerged(path, index);
    return { ...result, sides };
  };
  const { conflicts } = await probeCommit(current, 0, diverged);
  // A squash into a diverged file leaves at least two versions of it in the history.
  const hasSeveralVersions = (path: string) => history.filter(({ entries }) => entries.has(path)).length > 1;
  const suspects = conflicts.length ? conflicts : diverged.filter(hasSeveralVersions);

  let probeCount = 0;
  for (const [index, { commit, entries }] of commits.entries()) {
    const listUnmerged = (candidates: string[]) => candidates.filter((path) => !isMergedAt(path, index));
    if (recordedTips.includes(commit) && listUnmerged(conflicts).length) {
      const { conflicts: edited, tree, sides } = await probeCommit(current, index, listUnmerged(diverged));
      // A file without the recorded change suggests that the merge was discarded before the conflicting edit.
      const minSimilarity = listUnmerged(paths).length > edited.length ? 1 : 0;
      for (const path of edited) {
        const hasOtherHunks = await hasNonConflictingHunks(where, current, tree, path);
        if (hasOtherHunks && (await compareSimilarity(where, sides, path)) >= minSimilarity) markMerged(path, index);
      }
    }
    const changed = suspects.filter((path) => entries.has(path));
    const oldestFirst = history.filter((each) => changed.some((path) => each.entries.has(path))).reverse();
    for (const ours of new Set([current, ...oldestFirst.map((each) => each.commit)])) {
      if (listUnmerged(changed).length && probeCount++ < MAX_PROBES)
        await probeCommit(ours, index, listUnmerged(changed));
    }
  }
  return paths.every((path) => isMergedAt(path, 0)) ? tip : buildBase();
}

export async function haveSameTree(where: Where, first: string, second: string): Promise<boolean> {
  return first === second || (await treeOf(where, first)) === (await treeOf(where, second));
}
