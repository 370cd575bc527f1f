import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { saveRef } from '../git/branch.ts';
import type { Merge } from '../git/commits.ts';
import { inspectConflicts, listBlobs } from '../git/conflicts.ts';
import type { Repository, Tree } from '../git/repository.ts';
import type { TeamStore } from '../store/store.ts';
import { describeConflicts, formatConflictHeading, getConflictPath } from './conflict-messages.ts';
import { RUNTIME } from './teams.ts';
import type { UnresolvedConflict } from './worktree-records.ts';

/** A conflict without markers leaves no trace in the files, so the worktree's git directory has a record of each. */

const recordsSchema = z.array(
  z.object({
    heading: z.string(),
    description: z.string(),
    risk: z.string(),
    /** Each path of the conflict, with the blob that the merge left there. */
    blobs: z.array(z.tuple([z.string(), z.string().nullable()])),
  }),
);

const getRecordsPath = (tree: Tree) => join(tree.gitDir, 'ropeteam-conflicts');

function readRecords(tree: Tree): z.infer<typeof recordsSchema> {
  const path = getRecordsPath(tree);
  return existsSync(path) ? recordsSchema.parse(JSON.parse(readFileSync(path, 'utf8'))) : [];
}

export const clearConflictRecords = (tree: Tree) => rmSync(getRecordsPath(tree), { force: true });

export interface WorktreeMerge {
  name: string;
  tree: Tree;
  merge: Merge;
  /** The team's side, then the member's. */
  commits: [string, string];
}

/**
 * Call it before a worktree gets the result of a merge. If a conflict has no markers, this saves the member's side to
 * a ref and records the conflict. Returns a description of each conflict.
 */
export async function recordConflicts(
  store: TeamStore,
  repository: Repository,
  { name, tree, merge, commits }: WorktreeMerge,
): Promise<string[]> {
  const conflicts = await inspectConflicts(repository, merge, commits);
  const descriptions = await describeConflicts(store, repository, conflicts, commits);
  if (conflicts.every(({ hasMarkers }) => hasMarkers)) return descriptions;
  const ref = await saveRef(repository, store.team, `${name}-conflict`, commits[1]);
  const text = `${name}'s side of a conflict is saved; see it with: git show ${ref}`;
  await store.write(async (tx) => tx.emit(RUNTIME, 'work.saved', text, { name, ref }));
  const mergedBlobs = await listBlobs(repository, merge.tree);
  const records = conflicts.flatMap((conflict, index) =>
    conflict.hasMarkers || !conflict.mergedBlob
      ? []
      : {
          heading: formatConflictHeading(conflict),
          description: descriptions[index],
          risk: `left the ${conflict.kind} conflict in ${getConflictPath(conflict)} unresolved, so only one side's change landed; ${name}'s side is in ${ref}`,
          blobs: conflict.relatedPaths.map((path) => [path, mergedBlobs.get(path) ?? null]),
        },
  );
  const earlier = readRecords(tree).filter((record) => !records.some(({ heading }) => heading === record.heading));
  const temporaryPath = `${getRecordsPath(tree)}.tmp`;
  writeFileSync(temporaryPath, JSON.stringify([...earlier, ...records]));
  renameSync(temporaryPath, getRecordsPath(tree));
  return descriptions;
}

/** The recorded conflicts whose paths are, in the tree object `files`, as the merge left them. */
export async function listUnresolvedConflicts(
  repository: Repository,
  tree: Tree,
  files: string,
): Promise<UnresolvedConflict[]> {
  const records = readRecords(tree);
  if (!records.length) return [];
  const blobs = await listBlobs(repository, files);
  return records.filter((record) => record.blobs.every(([path, blob]) => (blobs.get(path) ?? null) === blob));
}
