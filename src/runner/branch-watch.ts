import { setTimeout as sleep } from 'node:timers/promises';
import { branchOf, clearBranchLock, moveBranch, readBranch } from '../git/branch.ts';
import { isAncestor, resolveCommit } from '../git/commits.ts';
import type { Repository } from '../git/repository.ts';
import { clearHeadLock } from '../git/worktrees.ts';
import { isWithin } from '../host/paths.ts';
import { recordLanding, submissions } from '../team/landing.ts';
import { pinObject } from '../team/pins.ts';
import { setTask } from '../team/tasks.ts';
import { getTeam, RUNTIME, setTeam, USER } from '../team/teams.ts';
import { worktreesOf } from '../team/worktree-records.ts';
import { Halt, type Site } from './site.ts';

const LOOK_AGAIN_MS = 500;
const PATIENCE_MS = 30_000;

function moved(team: string, tip: string): Halt {
  const branch = branchOf(team);
  const reason = `Someone else has moved ${branch}. If commits were added on purpose, resume goes on from them; otherwise first run: git branch -f ${branch} ${tip}`;
  return new Halt({ outcome: 'waiting', reason });
}

/** Makes the store and the branch agree, whatever instant the last runner stopped at. */
export async function recoverBranch(
  { store, team }: Pick<Site, 'store' | 'team'>,
  repository: Repository,
): Promise<void> {
  // Ctrl-C reaches the runner's git too, so a pause can leave a lock as a crash can.
  if (team.fence > 1 && (team.outcome ?? 'stopped') === 'stopped') {
    await clearBranchLock(repository.gitDir, team.name);
    for (const { gitDir } of await worktreesOf(store).execute())
      if (isWithin(repository.gitDir, gitDir)) await clearHeadLock(gitDir);
  }
  const branch = await readBranch(repository, team.name);
  for (const task of await submissions(store)) {
    if (!task.candidate) continue;
    // Another machine's candidate is here only if it was pushed.
    const isHere = branch && (await resolveCommit(repository, task.candidate));
    const hasLanded = isHere && (await isAncestor(repository, task.candidate, branch.commit));
    await store.write((tx) =>
      hasLanded
        ? recordLanding(tx, task, { commit: task.candidate, verdict: task.verdict })
        : setTask(tx, task.id, { stage: 'checking', candidate: null, verdict: null }),
    );
  }
  const tip = `${(await getTeam(store)).tip}`;
  if (!branch && team.fence > 1 && !(await resolveCommit(repository, tip))) {
    const reason = `${team.root} no longer has the team's commits. Put the repository back as it was, or start a new team.`;
    throw new Halt({ outcome: 'waiting', reason });
  }
  if (!branch) return moveBranch(repository, team.name, tip);
  if (branch.commit === tip) return;
  const personKnows = team.outcome === 'waiting' || team.outcome === 'done';
  if (!personKnows || !(await isAncestor(repository, tip, branch.commit))) throw moved(team.name, tip);
  await store.write(async (tx) => {
    await setTeam(tx, { tip: branch.commit, health: null, failure: null });
    tx.emit(USER, 'branch.adopted', `the team goes on from the commits added to ${branchOf(team.name)}`, {
      commit: branch.commit,
    });
  });
}

/** Moving a branch that is checked out would leave that checkout showing the change as undone. */
export async function untilBranchIsFree(site: Site, repository: Repository, tip: string, top = tip): Promise<void> {
  const { store, team, signal } = site;
  const say = (reason: string | null) =>
    store.write(async (tx) => {
      await setTeam(tx, { reason });
      tx.emit(RUNTIME, 'landing.waits', reason ?? 'landing goes on');
    });
  for (let waited = 0; ; waited += LOOK_AGAIN_MS) {
    const branch = await readBranch(repository, team.name);
    if (branch?.commit !== tip) throw moved(team.name, tip);
    if (!branch.checkedOutAt) return waited ? say(null) : undefined;
    const reason = `Landing waits: ${branchOf(team.name)} is checked out in ${branch.checkedOutAt}. Switch that to another branch.`;
    // No ref has the commit `top` yet, so `git gc` could remove it during the wait.
    if (!waited) await pinObject(store, top).then(() => say(reason));
    if (waited >= PATIENCE_MS && !site.canAsk) throw new Halt({ outcome: 'waiting', reason });
    await sleep(LOOK_AGAIN_MS, undefined, { signal });
  }
}
