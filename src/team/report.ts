import { existsSync } from 'node:fs';
import { listSaved, savedRefs } from '../git/branch.ts';
import { changesBetween, resolveCommit } from '../git/commits.ts';
import { explain } from '../host/refusal.ts';
import type { Scope } from '../store/store.ts';
import { MERGED_REF_LABEL } from './branch-retention.ts';
import { hostOf, isElsewhere } from './machines.ts';
import { findMergedTip } from './merge-state.ts';
import { ownBase } from './own-work.ts';
import { fetchIfMissing } from './pool.ts';
import { risksOf } from './report-risks.ts';
import { type Status, statusOf } from './status.ts';
import { getTeam, type Team } from './teams.ts';
import { worktreesOf } from './worktree-records.ts';

export interface Report extends Status {
  changes: { status: string; path: string }[];
  merged: boolean;
  /** What `clean` has yet to remove. */
  left: ('worktrees' | 'branch')[];
  /** Refs that hold work which did not land. */
  saved: string[];
  /** What a reviewer should know, from facts that code gathered. */
  risks: string[];
}

async function leftOf(scope: Scope, { gitDir, pool }: Team): Promise<Report['left']> {
  if (!gitDir) return [];
  const events = scope.db.selectFrom('events').select('type').where('team', '=', scope.team).orderBy('id', 'desc');
  // A run puts the branch back.
  const last = await events.where('type', 'in', ['branch.removed', 'run.began']).limit(1).executeTakeFirst();
  const left: Report['left'] = [];
  if (!pool && (await worktreesOf(scope).limit(1).executeTakeFirst())) left.push('worktrees');
  if (last?.type !== 'branch.removed') left.push('branch');
  return left;
}

/** The status, and what git says of the team's work. `merged` is about the checkout that `directory` selects. */
export async function reportOf(scope: Scope, directory = process.cwd()): Promise<Report> {
  const status = await statusOf(scope);
  const team = await getTeam(scope);
  const { gitDir, start, tip } = team;
  const [fetched] = await Promise.allSettled([tip && fetchIfMissing(team, tip)]);
  const unseen = isElsewhere(scope, team)
    ? `its files are on ${hostOf(team)}`
    : fetched.status === 'rejected'
      ? explain(fetched.reason)
      : tip && gitDir && !existsSync(gitDir) && `${gitDir} is gone`;
  // Once a team is cleaned away, git may collect its commits.
  const isThere = !unseen && gitDir && start && tip && (await resolveCommit({ gitDir }, tip));
  const [changed, refs, mergedTip] = isThere
    ? await Promise.all([
        changesBetween({ gitDir }, await ownBase(scope, team, gitDir), tip),
        listSaved({ gitDir }, scope.team),
        findMergedTip(scope, directory),
      ])
    : [[], []];
  const changes = changed.map(({ status, path }) => ({ status, path }));
  const landed = new Set(status.tasks.flatMap((task) => (task.commit ? [task.id] : [])));
  const unmergedRefs = refs.filter((ref) => !ref.startsWith(`${savedRefs(scope.team)}${MERGED_REF_LABEL}-`));
  const saved = unmergedRefs.filter((ref) => !landed.has(/\/task-(\d+)-\w+$/.exec(ref)?.[1] ?? ''));
  const risks = [
    ...(unseen ? [`Its changes cannot be seen from here: ${unseen}`] : []),
    ...(await risksOf(scope, status, changes)),
  ];
  return { ...status, changes, merged: !!mergedTip, left: await leftOf(scope, team), saved, risks };
}
