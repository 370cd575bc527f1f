import { clip, count, digest, some } from '../host/text.ts';
import type { Tx } from '../store/store.ts';
import { type NewApproval, pendingApprovals, withdrawApprovals } from './approvals.ts';
import { deleteFailedChecks } from './check-results.ts';
import { notify } from './mail.ts';
import { runningTasks, setTask } from './tasks.ts';
import { LEAD, RUNTIME, setTeam, type Team } from './teams.ts';

/** The state of the check on the tip, and the team's one approval to land work on a red tip whose failures are unknown. */

export function createRedCheckApproval({ options, failure }: Team): NewApproval {
  return {
    kind: 'gate',
    key: `red check ${digest(options.check ?? '')}`,
    member: LEAD,
    title: `let work land unverified while the check (${options.check}) fails`,
    detail: `The check already fails on the team branch, and its output does not list all failing tests, so a new failure cannot be detected.\nApprove to land work unverified until the check first passes. Deny to land only work that makes it pass. Or fix the cause, and resume.\n\n${clip(failure ?? '', 4000)}`,
  };
}

/** Returns to the merge queue the tasks that wait for the team's approval rather than for one of their own. */
export async function requeueBaselineTasks(tx: Tx): Promise<void> {
  const waiting = (await runningTasks(tx)).filter(({ stage }) => stage === 'needs approval');
  const approvals = waiting.length ? await pendingApprovals(tx) : [];
  for (const { id } of waiting)
    if (!approvals.some(({ task }) => task === id)) await setTask(tx, id, { stage: 'checking' });
}

export async function markTipGreen(tx: Tx): Promise<void> {
  await setTeam(tx, { health: 'green', failure: null });
  await withdrawApprovals(tx, { member: LEAD, kind: 'gate' });
  await requeueBaselineTasks(tx);
}

/** At the start of a run: a red tip is checked again. */
export async function resetRedBaseline(tx: Tx, { health }: Team): Promise<void> {
  await deleteFailedChecks(tx);
  if (health === 'red') await setTeam(tx, { health: null, failure: null });
  await requeueBaselineTasks(tx);
}

/** Records what the check says of a tip that no landing has checked. `failingTests` is missing if they are unknown. */
export async function recordHealth(tx: Tx, team: Team, failure?: string, failingTests?: string[]): Promise<void> {
  const isStart = team.gitDir ? team.tip === team.start : !team.summary && team.fence === 1;
  const text = `the check (${team.options.check}) ${failure ? 'fails' : 'passes'} ${isStart ? 'before any change' : 'on the work so far'}`;
  if (!failure) {
    await markTipGreen(tx);
    return tx.emit(RUNTIME, 'check.green', text, { failure });
  }
  await setTeam(tx, { health: 'red', failure, ...(isStart ? { startedRed: 1 } : { news: 1 }) });
  const policy = failingTests
    ? `work lands only if it adds no failure to the ${count(failingTests.length, 'failing test')} (${some(failingTests, 3)})`
    : "its failing tests cannot be read from the output, so work that leaves it failing needs the user's approval";
  tx.emit(RUNTIME, 'check.red', `${text}; ${policy}`, { failure, failingTests: failingTests?.slice(0, 100) });
  if (!isStart) return;
  const body = `The check fails before any change: ${policy}. The run is not done until the check passes. ${failure}`;
  await notify(tx, LEAD, body, { quiet: true });
}
