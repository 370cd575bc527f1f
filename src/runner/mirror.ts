import { commitTree, existingCommits } from '../git/commits.ts';
import { git } from '../git/git.ts';
import { type Clone, fetchBranches, Overtaken, type Patience, pushRefs } from '../git/remote.ts';
import type { Repository } from '../git/repository.ts';
import { Refusal } from '../host/refusal.ts';
import { serial } from '../host/serial.ts';
import type { TeamStore } from '../store/store.ts';
import { fetchTeam, refsOf } from '../team/pool.ts';
import { runningTasks } from '../team/tasks.ts';
import type { Team } from '../team/teams.ts';
import { checkpointsOf, confirmCheckpoints, worktreesOf } from '../team/worktree-records.ts';

/** How long a running team waits for a remote that fails, before it pauses. */
const PATIENCE_MS = 5 * 60_000;
const TAKE_OVER_TRIES = 5;

/** As after the database was restored from a backup. */
export const outOfStep = (team: Team) =>
  new Refusal(
    `The remote and the database disagree on what team ${team.name} has done. Take its work from ${refsOf(team).remote}branch, and start a new team.`,
  );

/**
 * A pool team's copy on its remote: its branch, its saved work, and a `state` ref. Each push adds a commit to `state`,
 * whose parents are all that the store names. A push moves every ref or none, and `state` only moves forward. So once
 * a worker has added a commit there, no earlier one can push anything.
 */
export class Mirror {
  readonly #store: TeamStore;
  readonly #team: Team;
  readonly #repository: Repository;
  readonly #clone: Clone;
  readonly #inOrder = serial();
  readonly #pushed = new Set<string>();
  #state: string | undefined;
  #saved = '';
  /** Where the remote has the team's branch. */
  tip: string;

  /** `team` has this run's fencing number, and the clone has the commit `team.start`. */
  constructor(store: TeamStore, team: Team, repository: Repository, clone: Clone) {
    this.#store = store;
    this.#team = team;
    this.#repository = repository;
    this.#clone = clone;
    this.tip = `${team.tip}`;
  }

  /** Brings the remote's branches, which a sync takes its commits from. */
  fetch = () => fetchBranches(this.#clone);

  /** Shuts out every earlier worker. Call it after a fetch; the clone then has all that they pushed. */
  async takeOver(): Promise<void> {
    const { local } = refsOf(this.#team);
    for (let tries = 1; ; tries++) {
      const refs = await git(this.#repository, ['for-each-ref', '--format=%(refname) %(objectname) %(subject)', local]);
      const [, state, fence = 0] = /\/state (\w+) Hold (\d+)/.exec(refs) ?? [];
      if (Number(fence) > this.#team.fence) throw outOfStep(this.#team);
      this.#state = state;
      this.tip = /\/branch (\w+)/.exec(refs)?.[1] ?? this.tip;
      try {
        return await this.#push(this.tip, []);
      } catch (error) {
        if (!(error instanceof Overtaken) || tries === TAKE_OVER_TRIES) throw error;
        await fetchTeam(this.#team, this.#clone);
      }
    }
  }

  async #push(tip: string, commits: string[], patience?: Patience): Promise<void> {
    const { remote, saved } = refsOf(this.#team);
    const parents = [...new Set([this.#state ?? tip, tip, ...commits])];
    const state = await commitTree(this.#repository, `${tip}^{tree}`, parents, `Hold ${this.#team.fence}`);
    // A sync can rebase the branch. The unforced `state` rejects the whole push of an earlier worker.
    const refspecs = [`${state}:${remote}state`, `+${tip}:${remote}branch`, `${saved}*:${remote}saved/*`];
    await pushRefs(this.#clone, refspecs, patience);
    this.#state = state;
    this.tip = tip;
    for (const commit of commits) this.#pushed.add(commit);
  }

  /** Pushes what is new: checkpoints, handed-in and saved work, and with `tip` the branch. With no `signal`, it is brief. */
  push(signal?: AbortSignal, tip?: string): Promise<void> {
    return this.#inOrder(async () => {
      const store = this.#store;
      const checkpoints = (await worktreesOf(store).execute()).flatMap((row) => checkpointsOf(row).slice(0, 1));
      const named = [...checkpoints, ...(await runningTasks(store)).flatMap(({ snapshot }) => snapshot ?? [])];
      const fresh = await existingCommits(
        this.#repository,
        named.filter((commit) => !this.#pushed.has(commit)),
      );
      const saved = tip ? this.#saved : await git(this.#repository, ['for-each-ref', refsOf(this.#team).saved]);
      if (!tip && !fresh.length && saved === this.#saved) return;
      await this.#push(tip ?? this.tip, fresh, signal && { ms: PATIENCE_MS, signal });
      this.#saved = saved;
      if (checkpoints.length) await store.write((tx) => confirmCheckpoints(tx, checkpoints));
    });
  }
}
