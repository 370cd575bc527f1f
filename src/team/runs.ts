import { paragraphs } from '../host/text.ts';
import type { Tx } from '../store/store.ts';
import type { Ending } from './advance.ts';
import { pendingApprovals } from './approvals.ts';
import { describeTask } from './assignments.ts';
import { resetRedBaseline } from './baseline.ts';
import { settle, turnLimit } from './budget.ts';
import { stopMember } from './departures.ts';
import { clearDrafts } from './drafts.ts';
import { reopenGoal } from './goals.ts';
import { releaseHold } from './hold.ts';
import { loseClaim, teamClaims } from './leases.ts';
import { bounceMail, notify, queuedMail } from './mail.ts';
import { listMembers, setMember } from './members.ts';
import { expireHeld } from './outside-mail.ts';
import { runningTasks, setTask } from './tasks.ts';
import { getTeam, RUNTIME, setTeam, USER } from './teams.ts';
import { wakingMail } from './waking.ts';

const RESTARTED = 'The team was paused or restarted. Your files are as you left them; background commands have ended.';

/** Opens a run. The first one and a resumed one are the same. */
export async function beginRun(tx: Tx): Promise<void> {
  const team = await getTeam(tx);
  const isResumed = team.fence > 1;
  const hasNews = (await wakingMail(tx)).size > 0;
  await clearDrafts(tx);
  await resetRedBaseline(tx, team);
  await reopenGoal(tx);
  for (const claim of await teamClaims(tx)) await loseClaim(tx, claim, 'the team was restarted');
  for (const member of await listMembers(tx)) {
    const { name } = member;
    if (member.reservedTokens)
      await settle(tx, name, { tokens: member.reservedTokens, usd: member.reservedUsd }, 'unknown');
    if (member.state === 'capped' && member.turns < turnLimit(team, member)) {
      await setMember(tx, name, { state: 'working' });
    }
    if (member.purpose) await stopMember(tx, member, { by: RUNTIME, why: 'its run was cut short' });
    // A resume with nothing new to say means "go on".
    if (member.interrupted && member.state === 'idle' && !hasNews)
      await setMember(tx, name, { state: 'working', interrupted: 0 });
    if (member.state !== 'working' || member.step) continue;
    for (const task of await runningTasks(tx, name)) {
      if (task.stage !== 'working' || !member.requests) continue;
      await notify(tx, name, paragraphs(RESTARTED, `You still have this open:`, await describeTask(tx, task)), {
        quiet: true,
        task: task.id,
      });
    }
  }
  if (team.outcome === 'unfinished') {
    // Whatever stopped the team may have been put right, so everyone gets another go.
    for (const task of await runningTasks(tx)) await setTask(tx, task.id, { reminders: 0 });
    if (team.summary) await setTeam(tx, { news: 1 });
  }
  await setTeam(tx, { outcome: null, reason: null });
  tx.emit(RUNTIME, 'run.began', isResumed ? `team ${team.name} resumes` : `team ${team.name} is running`, {
    resumed: isResumed,
  });
}

export async function endRun(tx: Tx, { outcome, reason, movesOn }: Ending, activeMs: number): Promise<void> {
  await expireHeld(tx, await pendingApprovals(tx), true);
  for (const claim of await teamClaims(tx))
    await loseClaim(tx, claim, 'the team was paused', { quiet: claim.state !== 'waiting' });
  if (outcome === 'done') {
    // The person's last word may have come too late for this run, and waits for the next.
    const late = await queuedMail(tx).select('recipient').where('sender', '=', USER).execute();
    for (const { name, guest } of await listMembers(tx))
      if (!guest && !late.some(({ recipient }) => recipient === name))
        await bounceMail(tx, name, 'the team finished first', { quiet: true });
  }
  if (movesOn) {
    await setTeam(tx, { activeMs, runner: null });
    return tx.emit(RUNTIME, 'worker.left', 'the worker hands the team back to the pool');
  }
  await setTeam(tx, { outcome, reason: reason ?? null, activeMs, job: null });
  tx.emit(RUNTIME, 'run.ended', `team ${tx.team}: ${outcome}`, { outcome, reason });
  await releaseHold(tx);
}
