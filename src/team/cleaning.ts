import { existsSync } from 'node:fs';
import { rmdir } from 'node:fs/promises';
import { branchOf, deleteBranch, readBranch, saveRef } from '../git/branch.ts';
import { existingCommits, treeOf } from '../git/commits.ts';
import { listRemote, pushRefs } from '../git/remote.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { removeRecursively } from '../host/directories.ts';
import { childEnvironment } from '../host/environment.ts';
import { scratchFolder, treesFolder } from '../host/paths.ts';
import { runCommand } from '../host/processes.ts';
import { explain, hasCode } from '../host/refusal.ts';
import type { TeamStore } from '../store/store.ts';
import { decidePoolRetention, decideRetention, MERGED_REF_LABEL, type Retention } from './branch-retention.ts';
import { entrantsOf } from './finding.ts';
import { refuseIfHeld, releaseHold, takeHold } from './hold.ts';
import { reconcilePins } from './pins.ts';
import { cloneOf, fetchTeam, isInPool, type PoolTeam, refsOf } from './pool.ts';
import { saveLeftTasks } from './shelving.ts';
import { reopenTask } from './task-states.ts';
import { runningTasks } from './tasks.ts';
import { getTeam, USER } from './teams.ts';
import { Worktree, worktreePath } from './worktree.ts';
import { checkpointsOf, worktreesOf } from './worktree-records.ts';

export interface Cleaned {
  removed: string[];
  saved: string[];
  kept: { what: string; why: string }[];
  /** On a dry run, the disk that each worktree takes, by its path. */
  bytes?: Record<string, number>;
}

async function diskUse(path: string): Promise<number> {
  const { stdout } = await runCommand(['du', '-sk', path], { cwd: '/', env: childEnvironment(), most: 10_000 });
  return Number.parseInt(stdout, 10) * 1024;
}

async function cleanWorktree(store: TeamStore, repository: Repository, name: string, done: Cleaned): Promise<void> {
  const worktree = await Worktree.find(store, repository, name);
  await store.write(async (tx) => {
    for (const task of await runningTasks(tx, name)) {
      if (task.stage !== 'landing') await reopenTask(tx, task, USER, 'its worktree was cleaned away');
    }
  });
  // The runner's own worktrees, whose names start with a dot, hold nobody's work.
  const saved = name.startsWith('.') ? undefined : await saveLeftTasks(store, name, worktree);
  if (saved) done.saved.push(saved.ref);
  await worktree?.remove();
}

async function cleanHeld(store: TeamStore, dryRun: boolean, directory: string): Promise<Cleaned> {
  const done: Cleaned = { removed: [], saved: [], kept: [] };
  const attempt = async (what: string, remove: () => Promise<void>, rehearse?: () => Promise<void>) => {
    try {
      await (dryRun ? rehearse?.() : remove());
      done.removed.push(what);
    } catch (error) {
      done.kept.push({ what, why: explain(error) });
    }
  };
  const team = await getTeam(store);
  if (!dryRun) await removeRecursively(scratchFolder(store.home, store.team));
  if (!team.gitDir) return done;
  const repository = await openRepository(team.gitDir);
  for (const { name } of await worktreesOf(store).execute()) {
    const path = worktreePath(store, name);
    const rehearse = async () => {
      if (!existsSync(path)) return;
      done.bytes = { ...done.bytes, [path]: await diskUse(path) };
      await (await Worktree.find(store, repository, name))?.refuseIfUnsavable();
    };
    await attempt(path, () => cleanWorktree(store, repository, name, done), rehearse);
  }
  await rmdir(treesFolder(store.home, store.team)).catch(
    (error) => hasCode(error, 'ENOENT', 'ENOTEMPTY') || Promise.reject(error),
  );
  if (!dryRun) await reconcilePins(store);

  const branch = await readBranch(repository, team.name);
  if (!branch) return done;
  const what = `branch ${branchOf(team.name)}`;
  const retention: Retention = branch.checkedOutAt
    ? { keepReason: `it is checked out in ${branch.checkedOutAt}` }
    : await decideRetention(store, team, branch.commit, directory);
  if (retention.keepReason) done.kept.push({ what, why: retention.keepReason });
  else {
    await attempt(what, async () => {
      if (retention.needsRef) await saveRef(repository, team.name, MERGED_REF_LABEL, branch.commit);
      await deleteBranch(repository, team.name, branch.commit);
      const text = `${what} is removed; bring it back with: git branch ${branchOf(team.name)} ${branch.commit}`;
      await store.write(async (tx) => tx.emit(USER, 'branch.removed', text, { commit: branch.commit }));
    });
  }
  return done;
}

/** What the worktrees held that was never handed in, as names of saved work with their commits. Only `state` has it. */
async function leftovers(store: TeamStore, team: PoolTeam): Promise<{ name: string; commit: string }[]> {
  const found = [];
  for (const row of await worktreesOf(store).execute()) {
    const [commit] = await existingCommits(team, checkpointsOf(row));
    if (commit && (await treeOf(team, commit)) !== row.settled)
      found.push({ name: `${row.name}-${commit.slice(0, 10)}`, commit });
  }
  return found;
}

/** Its worker has removed its worktrees. Its refs on the remote go once all that they hold is merged. */
async function cleanRemote(store: TeamStore, team: PoolTeam, dryRun: boolean, directory: string): Promise<Cleaned> {
  refuseIfHeld(team);
  const { remote } = refsOf(team);
  if (team.tip) await fetchTeam(team, cloneOf(team));
  const refs = team.tip ? await listRemote(cloneOf(team), remote) : [];
  const what = `${remote}* on ${team.pool.address}`;
  const why =
    team.outcome !== 'done' ? 'the team is not done' : (await decidePoolRetention(store, team, directory)).keepReason;
  if (why || !refs.length) return { removed: [], saved: [], kept: why && refs.length ? [{ what, why }] : [] };
  const spent = refs.filter((ref) => !ref.startsWith(`${remote}saved/`));
  const left = spent.length && !dryRun ? await leftovers(store, team) : [];
  if (spent.length && !dryRun) {
    const saving = left.map(({ name, commit }) => `${commit}:${remote}saved/${name}`);
    await pushRefs(cloneOf(team), [...saving, ...spent.map((ref) => `:${ref}`)]);
    const text = `${spent.join(' and ')} are removed from the remote; the branch was at ${team.tip}`;
    await store.write(async (tx) => tx.emit(USER, 'branch.removed', text, { commit: team.tip }));
  }
  const unlanded = new Set([
    ...refs.filter((ref) => !spent.includes(ref)),
    ...left.map(({ name }) => `${remote}saved/${name}`),
  ]);
  const kept = [...unlanded].map((ref) => ({ what: ref, why: 'it is unlanded work' }));
  return { removed: spent.map((ref) => `${ref} on ${team.pool.address}`), saved: [], kept };
}

async function cleanOne(store: TeamStore, dryRun: boolean, directory: string): Promise<Cleaned> {
  const team = await getTeam(store);
  if (isInPool(team)) return cleanRemote(store, team, dryRun, directory);
  const hold = await takeHold(store);
  try {
    return await cleanHeld(hold, dryRun, directory);
  } finally {
    await hold.write(releaseHold);
  }
}

/**
 * Removes a team's worktrees, and its branch once that is merged; for a comparison, its entrants' too. Unlanded work
 * goes to refs, and any doubt means keep.
 */
export async function cleanTeam(store: TeamStore, dryRun: boolean, directory: string): Promise<Cleaned> {
  const done = await cleanOne(store, dryRun, directory);
  for (const entrant of await entrantsOf(store)) {
    try {
      const { removed, saved, kept, bytes } = await cleanOne(entrant, dryRun, directory);
      if (bytes) done.bytes = { ...done.bytes, ...bytes };
      done.removed.push(...removed);
      done.saved.push(...saved);
      done.kept.push(...kept);
    } catch (error) {
      done.kept.push({ what: `team ${entrant.team}`, why: explain(error) });
    }
  }
  return done;
}
