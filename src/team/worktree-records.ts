import type { Updateable } from 'kysely';
import type { SizedFile } from '../git/size-limits.ts';
import { prepared } from '../store/prepared.ts';
import type { Schema, WorktreeRow } from '../store/schema.ts';
import type { Scope, TeamTables, Tx } from '../store/store.ts';

/** A conflict without markers whose files are as the merge left them. */
export interface UnresolvedConflict {
  /** The start of `description`, which identifies the conflict in an earlier rejection. */
  heading: string;
  description: string;
  /** Completes "Task N" in the report. */
  risk: string;
}

/** The files of a member that cannot land. */
export interface ExcludedFiles {
  ignoredPaths?: string[];
  oversized?: SizedFile[];
}

/** A worktree's files at one moment. */
export interface Snapshot extends ExcludedFiles {
  /** On top of the worktree's base, or else one of the two words below. */
  commit: string;
  tree: string | null;
  /** It holds changes that have not been handed in before. */
  isNew: boolean;
  /** The member may have changed files during this turn. */
  wasTouched?: boolean;
  /** It was taken while earlier work from the same worktree was at the gates. */
  isRevision?: boolean;
  conflicts?: UnresolvedConflict[];
}

/** In place of a commit: there is nothing to merge. */
export const UNCHANGED = 'unchanged';
/** In place of a commit: HEAD does not descend from the base, so the files cannot be compared with it. */
export const ASTRAY = 'astray';

export const NO_CHANGE: Snapshot = { commit: UNCHANGED, tree: null, isNew: false };

export const worktreesOf = ({ db, team }: TeamTables) =>
  db.selectFrom('worktrees').selectAll().where('team', '=', team).orderBy('name');

const WORKTREE = prepared<{ name: string }>()((db, { team, name }) =>
  worktreesOf({ db, team }).where('name', '=', name),
);

export async function findWorktree({ run }: Scope, name: string): Promise<WorktreeRow | undefined> {
  return (await run(WORKTREE, { name }))[0];
}

export async function setWorktree({ db, team }: Tx, name: string, change: Updateable<Schema['worktrees']>) {
  await db.updateTable('worktrees').set(change).where('team', '=', team).where('name', '=', name).execute();
}

export async function forgetWorktree({ db, team }: Tx, name: string): Promise<void> {
  await db.deleteFrom('worktrees').where('team', '=', team).where('name', '=', name).execute();
}

/** The runner's own worktrees: where the check runs, and the copy that hooks run from. No member can have these names. */
export const GATE = '.gate';
export const PROJECT_COPY = '.project';
/** Where `merge` runs the check, since a running team is using `GATE`. */
export const MERGE_WORKTREE = '.merge';

export const isCheckWorktree = (name: string) => name === GATE || name === MERGE_WORKTREE;

/** A worker's stand-in for the user's checkout. */
export const CHECKOUT = '.checkout';

export const checkpointsOf = (row: WorktreeRow | undefined): string[] => JSON.parse(row?.checkpoints ?? '[]');

/** The last one that reached the remote stays on record until this one has. */
export async function recordCheckpoint(tx: Tx, name: string, commit: string | undefined): Promise<void> {
  const older = checkpointsOf(await findWorktree(tx, name)).slice(-1);
  await setWorktree(tx, name, { checkpoints: commit ? JSON.stringify([commit, ...older]) : null });
}

export async function confirmCheckpoints(tx: Tx, pushed: string[]): Promise<void> {
  for (const row of await worktreesOf(tx).execute()) {
    const [newest] = checkpointsOf(row);
    const confirmed = newest && pushed.find((commit) => commit === newest);
    if (confirmed) await setWorktree(tx, row.name, { checkpoints: JSON.stringify([confirmed]) });
  }
}
