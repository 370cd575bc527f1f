import { shellQuote } from '../host/text.ts';
import { findAddedMarkers } from './added-markers.ts';
import type { Merge } from './commits.ts';
import { git, splitNul, type Where } from './git.ts';
import type { Conflict, ConflictSide } from './merge-output.ts';

export interface InspectedConflict extends Conflict {
  hasMarkers: boolean;
  /** The blob that the merged tree has at `path`, if any. */
  mergedBlob?: string;
  /** For each side that has the file, the shell command that prints its version. */
  showOurs?: string;
  showTheirs?: string;
}

/** The suffix that git gives to a file whose path is taken by a directory or by a file of another type. */
export const DISPLACED_SUFFIX = /~[0-9a-f]{40,64}(_\d+)?$/;

/** The blob id of each file of `treeish`, by path. */
export async function listBlobs(where: Where, treeish: string): Promise<Map<string, string>> {
  const entries = splitNul(await git(where, ['ls-tree', '-r', '-z', '--full-tree', treeish]));
  return new Map(
    entries.map((entry) => {
      const [, blob = '', path = ''] = /^\d+ \w+ (\w+)\t(.*)$/s.exec(entry) ?? [];
      return [path, blob];
    }),
  );
}

function formatShowCommand(commit: string, blobs: Map<string, string>, paths: string[], side?: ConflictSide) {
  if (!side) return undefined;
  if (side.mode === '160000') return `git ls-tree ${commit} -- ${paths.map(shellQuote).join(' ')}`;
  const path = paths.find((candidate) => blobs.get(candidate) === side.blob);
  if (!path) return `git show ${side.blob}`;
  return `git show ${commit}:${/^[\w./@+-]+$/.test(path) ? path : shellQuote(path)}`;
}

/** Determines which conflicts of `merge` have markers, and where the versions of the commits `ours` and `theirs` are. */
export async function inspectConflicts(
  where: Where,
  merge: Merge,
  [ours, theirs]: [string, string],
): Promise<InspectedConflict[]> {
  if (!merge.details.length) return [];
  const [{ marked }, mergedBlobs, ourBlobs, theirBlobs] = await Promise.all([
    findAddedMarkers(where, ours, merge.tree),
    listBlobs(where, merge.tree),
    listBlobs(where, ours),
    listBlobs(where, theirs),
  ]);
  // The source of a rename/rename conflict is listed too, although neither side has a file there.
  const withVersions = merge.details.filter((conflict) => conflict.ours || conflict.theirs);
  return (withVersions.length ? withVersions : merge.details).map((conflict) => ({
    ...conflict,
    hasMarkers: marked.includes(conflict.path),
    mergedBlob: mergedBlobs.get(conflict.path),
    showOurs: formatShowCommand(ours, ourBlobs, conflict.relatedPaths, conflict.ours),
    showTheirs: formatShowCommand(theirs, theirBlobs, conflict.relatedPaths, conflict.theirs),
  }));
}
