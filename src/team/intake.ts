import { isAncestor, resolveCommit } from '../git/commits.ts';
import { gitAsks } from '../git/git.ts';
import { fetchBranches, remoteCommit } from '../git/remote.ts';
import { findCheckout, openRepository, type Repository } from '../git/repository.ts';
import { Refusal } from '../host/refusal.ts';
import type { Task } from '../store/schema.ts';
import type { Scope, TeamStore } from '../store/store.ts';
import { branchSpan } from './delivery.ts';
import { describeIncoming, listSyncRecords, listUpstreams, resolveRefName, selectRewritten } from './own-work.ts';
import { pinObject } from './pins.ts';
import { cloneOf, isInPool, type PoolTeam } from './pool.ts';
import { createSyncSnapshot } from './sync-snapshot.ts';
import { deleteTask } from './task-states.ts';
import { getTask, insertTask, setTask, tasksOf } from './tasks.ts';
import { LEAD, type Team, USER } from './teams.ts';

/** A worker can take in only what is on the remote. */
async function pushedHead(team: PoolTeam, ref = team.startBranch ?? undefined): Promise<string> {
  if (!ref) throw new Refusal(`Team ${team.name} started from no branch. Name one on its remote with --ref.`);
  await fetchBranches(cloneOf(team));
  return (await remoteCommit(cloneOf(team), ref)).commit;
}

/** The syncs that have not landed, and whose commit the user has rewritten since. */
async function listObsoleteSyncs(scope: Scope, team: Team, repository: Repository, head: string): Promise<Task[]> {
  const syncs = tasksOf(scope).selectAll().where('incoming', 'is not', null);
  const open = await syncs.where('status', 'not in', ['completed', 'deleted']).execute();
  const records = await listSyncRecords(scope);
  const upstreams = open.map(({ incoming }) => describeIncoming(records, `${incoming}`));
  const rewritten = await selectRewritten(team, upstreams, repository, head);
  return open.filter(({ incoming }) => rewritten.some(({ commit }) => commit === incoming));
}

/**
 * Has the team take in the commits that the user has made since it started. They go through the gates as a task, and
 * reach a member only if they conflict or fail the check. If the user has rewritten commits that the team's branch is
 * based on, the task rebases that branch.
 */
export async function takeIn(store: TeamStore, ref: string | undefined): Promise<string> {
  const { team, gitDir, start, tip } = await branchSpan(store);
  const repository = await openRepository(gitDir);
  const checkout = team.pool ? undefined : await findCheckout(team.root);
  const head = isInPool(team)
    ? await pushedHead(team, ref)
    : checkout && (await resolveCommit(checkout, ref ?? 'HEAD'));
  if (!head) throw new Refusal(`${ref ?? 'HEAD'} is not a commit in ${team.root}. Name a branch, a tag or a commit.`);
  const rewritten = await selectRewritten(team, await listUpstreams(store, team), repository, head);
  const obsoleteSyncs = await listObsoleteSyncs(store, team, repository, head);
  await store.write(async (tx) => {
    for (const { id } of obsoleteSyncs) await deleteTask(tx, await getTask(tx, id), USER);
  });
  if (!rewritten.length && (await isAncestor(repository, head, tip)))
    return `Team ${team.name} already has ${ref ?? 'your commits'}.`;
  // Amending the root commit leaves no common ancestor.
  if (!(await gitAsks(repository, ['merge-base', head, tip])) && (ref || !rewritten.length))
    throw new Refusal(`${ref ?? 'HEAD'} shares no history with team ${team.name}. Name another commit with --ref.`);
  if (team.startedDirty && ref)
    throw new Refusal(
      `Team ${team.name} started from your uncommitted files. Merge ${ref} into your checkout, then sync with no ref.`,
    );
  // A team that started from the files as the user saw them goes on from them, so that `merge` and `pr` can tell its work from theirs.
  const parents: [string, ...string[]] = rewritten.length ? [head] : [head, start];
  const { incoming, ...snapshotRecord } =
    team.startedDirty && checkout
      ? await createSyncSnapshot(store, repository, { team, tip, checkout, parents })
      : { incoming: head };
  // The newest snapshot of uncommitted files contains the rewritten commits' changes too.
  const dropped = rewritten.length && team.startedDirty ? [start] : rewritten.map(({ commit }) => commit);
  const source = checkout ? await resolveRefName(checkout, ref ?? 'HEAD') : (ref ?? team.startBranch ?? undefined);
  await pinObject(store, incoming);
  return store.write(async (tx) => {
    const subject = `Take in ${ref ?? "the user's new commits"} (${head.slice(0, 7)})`;
    const description =
      "The user's branch has moved. Its commits are merged into your worktree: resolve any markers, keeping what both sides meant, and make the check pass.";
    const task = await insertTask(tx, {
      kind: 'work',
      subject,
      description,
      author: USER,
      owner: LEAD,
      pinned: team.options.delegate ? 0 : 1,
    });
    await setTask(tx, task.id, {
      status: 'in_progress',
      stage: 'checking',
      snapshot: incoming,
      incoming,
      submittedAt: tx.now,
    });
    const record = { ...snapshotRecord, incoming, source, dropped, ...(ref && { named: incoming }) };
    tx.emit(USER, 'team.syncing', `the user has the team take in ${ref ?? head.slice(0, 7)}`, record);
    return dropped.length
      ? `Task ${task.id} rebases the team's commits onto ${head.slice(0, 7)}, without the commits that you rewrote.`
      : `Task ${task.id} takes in ${head.slice(0, 7)}.`;
  });
}
