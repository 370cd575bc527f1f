import { changesBetween, diffText, fileAt, mergeFrom } from './commits.ts';
import type { Where } from './git.ts';

/** The three sides of a merge. `base` is a commit; `ours` and `theirs` are commits or trees. */
export interface MergeSides {
  base: string;
  ours: string;
  theirs: string;
}

export interface Containment {
  /** The paths in which `ours` already has every change of `theirs`. */
  contained: string[];
  conflicts: string[];
  /** The result of the merge, with conflict markers. */
  tree: string;
}

/** Classifies `paths` by a trial merge. It runs in both directions, because a merge driver may keep one side. */
export async function probeContainment(where: Where, sides: MergeSides, paths: string[]): Promise<Containment> {
  const { base, ours, theirs } = sides;
  const runMerge = async (first: string, second: string) => {
    const { tree, conflicts } = await mergeFrom(where, base, first, second);
    const changed = (await changesBetween(where, ours, tree)).map(({ path }) => path);
    return { tree, conflicts, affected: [...conflicts, ...changed] };
  };
  const [forward, reverse, ourChanges] = await Promise.all([
    runMerge(ours, theirs),
    runMerge(theirs, ours),
    changesBetween(where, base, ours),
  ]);
  const affected = new Set([...forward.affected, ...reverse.affected]);
  // A path that `ours` deleted may be the source of a rename, in which case the merge affects the destination.
  if (ourChanges.some(({ status, path }) => status === 'A' && affected.has(path)))
    for (const { status, path } of ourChanges) if (status === 'D') affected.add(path);
  return {
    contained: paths.filter((path) => !affected.has(path)),
    conflicts: paths.filter((path) => forward.conflicts.includes(path)),
    tree: forward.tree,
  };
}

const CONFLICT_HUNK = /^<{7,} .*\r?\n([\s\S]*?)^(?:\|{7,} |={7,}\r?$)[\s\S]*?^>{7,} .*\r?\n?/gm;

/** Whether `ours` has each change of `theirs` to `path` that does not conflict. `tree` is the result of their merge. */
export async function hasNonConflictingHunks(where: Where, ours: string, tree: string, path: string): Promise<boolean> {
  const [ourText, mergedText] = await Promise.all([fileAt(where, ours, path), fileAt(where, tree, path)]);
  return ourText === undefined || ourText.trimEnd() === mergedText?.replace(CONFLICT_HUNK, '$1').trimEnd();
}

/** Positive if `path` in `ours` shares more words with `theirs` than with `base`, and negative if it shares fewer. */
export async function compareSimilarity(where: Where, sides: MergeSides, path: string): Promise<number> {
  const countAddedWords = async (from: string) => {
    const flags = ['-U0', '--no-textconv', '--word-diff=porcelain', '--word-diff-regex=[[:alnum:]_]+|[^[:space:]]'];
    const patch = await diffText(where, from, sides.ours, flags, [`:(literal)${path}`]);
    const addedLines = patch.slice(patch.indexOf('\n@@')).match(/(?<=^\+).*/gm) ?? [];
    return addedLines.join(' ').match(/\w+|\S/g)?.length ?? 0;
  };
  return (await countAddedWords(sides.base)) - (await countAddedWords(sides.theirs));
}
