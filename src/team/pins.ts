import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { readBranch } from '../git/branch.ts';
import { git } from '../git/git.ts';
import type { Scope } from '../store/store.ts';
import { tasksOf } from './tasks.ts';
import { getTeam, type Team } from './teams.ts';
import { worktreesOf } from './worktree-records.ts';

/**
 * A pin is a ref that keeps `git gc` from removing an object that only the store names. Pins are apart from saved work,
 * in `refs/ropeteam-pins/TEAM/OBJECT_ID`. A pool team needs none: the `state` ref on its remote holds its objects.
 */

const OBJECT_ID = /\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b/g;

const getPinPrefix = (team: Team) => `refs/ropeteam-pins/${team.name}/`;

async function updatePins(team: Team, gitDir: string, added: string[], removed: string[] = []): Promise<void> {
  const prefix = getPinPrefix(team);
  // All writers give a pin the same value, so a lock that a killed git left protects nothing.
  for (const id of [...added, ...removed]) rmSync(join(gitDir, `${prefix}${id}.lock`), { force: true });
  const commands = [
    ...added.map((id) => `update ${prefix}${id} ${id}\n`),
    ...removed.map((id) => `delete ${prefix}${id}\n`),
  ];
  if (commands.length) await git({ gitDir }, ['update-ref', '--stdin'], commands.join(''));
}

/** Call it before the transaction that records the commit or tree `id`. */
export async function pinObject(scope: Scope, id: string): Promise<void> {
  const team = await getTeam(scope);
  if (team.gitDir && !team.pool) await updatePins(team, team.gitDir, [id]);
}

async function listRecordedObjects(scope: Scope): Promise<string[]> {
  const tasks = await tasksOf(scope)
    .select(['snapshot', 'candidate', 'incoming', 'saved', 'failure'])
    .where('status', 'in', ['pending', 'in_progress', 'failed'])
    .execute();
  const worktrees = await worktreesOf(scope).execute();
  const values = [
    // A rejection for a conflict names the commits that have each version.
    ...tasks.flatMap((task) => Object.values(task)),
    ...worktrees.flatMap(({ settled, moving }) => [settled, moving]),
  ];
  return [...new Set(values.join(' ').match(OBJECT_ID))];
}

/** Pins exactly the objects that the store names. Call it while holding the team, with no member running. */
export async function reconcilePins(scope: Scope): Promise<void> {
  const team = await getTeam(scope);
  const { gitDir } = team;
  if (!gitDir || team.pool) return;
  const pinned = (await git({ gitDir }, ['for-each-ref', '--format=%(objectname)', getPinPrefix(team)])).match(
    OBJECT_ID,
  );
  const recorded = await listRecordedObjects(scope);
  // The start of a dirty checkout stays pinned until a run has created the branch.
  if (team.start && pinned?.includes(team.start) && !(await readBranch({ gitDir }, team.name)))
    recorded.push(team.start);
  const unpinned = recorded.filter((id) => !pinned?.includes(id));
  const types = unpinned.length ? await git({ gitDir }, ['cat-file', '--batch-check'], unpinned.join('\n')) : '';
  const added = types.match(/^\w+(?= (commit|tree|blob) )/gm) ?? [];
  await updatePins(
    team,
    gitDir,
    added,
    pinned?.filter((id) => !recorded.includes(id)),
  );
}
