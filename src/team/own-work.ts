import * as z from 'zod';
import { isAncestor, resolveCommit } from '../git/commits.ts';
import { git, tryGit, type Where } from '../git/git.ts';
import { combineCommits } from '../git/merged-base.ts';
import { fetchBranches } from '../git/remote.ts';
import { openRepository } from '../git/repository.ts';
import type { Scope } from '../store/store.ts';
import { eventData, eventValues } from './events.ts';
import { cloneOf, isInPool } from './pool.ts';
import { tasksOf } from './tasks.ts';
import type { Team } from './teams.ts';

/** A team's branch also holds commits that are not its work: its starting commit, and those of each `sync`. */

/** The data of a `team.syncing` event. */
const syncRecordSchema = z.object({
  incoming: z.string().optional(),
  /** `incoming` again, if the user named it with `--ref`. */
  named: z.string().optional(),
  /** The branch that `incoming` was read from. */
  source: z.string().optional(),
  /** `incoming` without the team's uncommitted merge, if it is a snapshot that has one. */
  since: z.string().optional(),
  /** The files in which the user has edited the lines of that merge. `since` lacks those edits too. */
  editedPaths: z.array(z.string()).default([]),
  /** Upstream commits that the user has rewritten, and that this sync removes from the team's branch. */
  dropped: z.array(z.string()).default([]),
});

export async function listSyncRecords(scope: Scope) {
  return (await eventData(scope, ['team.syncing'])).map((data) => syncRecordSchema.parse(data));
}

/** A commit of the user's that the team's branch is based on. */
export interface Upstream {
  commit: string;
  /** The branch that it was read from, if any. */
  source?: string;
  /** The user named it with `sync --ref`. */
  isNamed: boolean;
  /** The branch started from it, or was rebased onto it. */
  isStart: boolean;
}

type SyncRecord = z.infer<typeof syncRecordSchema>;

/** Describes the commit that a sync task brings. */
export function describeIncoming(records: SyncRecord[], commit: string): Upstream {
  const record = records.findLast(({ incoming, named }) => (incoming ?? named) === commit);
  return { commit, source: record?.source, isNamed: !!record?.named, isStart: !!record?.dropped.length };
}

/** Oldest first. A sync that rebased the branch replaces all earlier upstream commits. */
export async function listUpstreams(scope: Scope, team: Team): Promise<Upstream[]> {
  const landed = tasksOf(scope).select('incoming').where('incoming', 'is not', null).where('commit', 'is not', null);
  const [starts, records, syncs] = await Promise.all([
    eventValues(scope, ['team.created', 'team.based'], 'start'),
    listSyncRecords(scope),
    landed.orderBy('finishedAt').orderBy('id').execute(),
  ]);
  const source = team.startBranch ?? team.options.base;
  let upstreams: Upstream[] = starts.map((commit) => ({ commit, source, isNamed: false, isStart: true }));
  for (const commit of syncs.flatMap(({ incoming }) => incoming ?? [])) {
    const upstream = describeIncoming(records, commit);
    upstreams = upstream.isStart ? [upstream] : [...upstreams, upstream];
  }
  return upstreams;
}

/** The sync that the team's current start came from, if any. */
export const findStartRecord = async (scope: Scope, team: Team) =>
  (await listSyncRecords(scope)).findLast(({ incoming }) => incoming === team.start);

/** What the team's own work is measured from: its upstream commits, merged, with any conflicts. */
export async function ownBase(scope: Scope, team: Team, gitDir: string): Promise<string> {
  const start = `${team.start}`;
  if (team.startedDirty) return (await findStartRecord(scope, team))?.since ?? start;
  const upstreams = (await listUpstreams(scope, team)).map(({ commit }) => commit);
  if (upstreams.every((commit) => commit === start)) return start;
  return combineCommits(await openRepository(gitDir), [start, ...upstreams]);
}

/** The full name of the branch or tag that `ref` names, or undefined for any other revision. */
export async function resolveRefName(where: Where, ref: string): Promise<string | undefined> {
  const { stdout } = await tryGit(where, ['rev-parse', '--verify', '--symbolic-full-name', '--end-of-options', ref]);
  return /^refs\/.+/.exec(stdout)?.[0];
}

/** The current commit of the branch `source`. For a pool team, call `fetchBranches` first. */
export async function resolveSource(team: Team, source: string | undefined): Promise<string | undefined> {
  const where = { gitDir: `${team.gitDir}` };
  // The HEAD of a team that started from `--base HEAD` moves with every switch of branch.
  const isRef = source && !/^(HEAD|@)$/.test(source);
  const name = isRef && (await resolveRefName(where, team.pool ? `refs/remotes/origin/${source}` : source));
  return name ? resolveCommit(where, name) : undefined;
}

async function isRetained(team: Team, commit: string, { source, isNamed }: Upstream): Promise<boolean> {
  const where = { gitDir: `${team.gitDir}` };
  const sourceHead = await resolveSource(team, source);
  if (sourceHead) return isAncestor(where, commit, sourceHead);
  // The user may delete a branch because the team's branch now has it.
  if (isNamed) return true;
  const namespaces = ['refs/heads', 'refs/remotes', 'refs/tags'];
  const refs = await git(where, ['for-each-ref', '--format=%(refname)', `--contains=${commit}`, ...namespaces]);
  return refs.split('\n').some((ref) => ref && !/^refs\/(heads|remotes\/[^/]+)\/ropeteam\//.test(ref));
}

/**
 * The upstream commits that the user has amended, rebased or reset away: neither `head`, a commit in `where`, nor the
 * branch that they came from contains them. Without such a branch, any of the user's refs counts.
 */
export async function selectRewritten(
  team: Team,
  upstreams: Upstream[],
  where: Where,
  head: string | undefined,
): Promise<Upstream[]> {
  const rewritten: Upstream[] = [];
  let isFetched = false;
  for (const upstream of upstreams) {
    // After a start with uncommitted changes, an upstream commit is a snapshot whose first parent is the user's.
    const commit = team.startedDirty ? `${upstream.commit}^` : upstream.commit;
    if (head && (await isAncestor(where, commit, head))) continue;
    if (isInPool(team) && !isFetched) await fetchBranches(cloneOf(team));
    isFetched = true;
    if (!(await isRetained(team, commit, upstream))) rewritten.push(upstream);
  }
  return rewritten;
}
