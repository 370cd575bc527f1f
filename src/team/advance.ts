import { count, oneLine } from '../host/text.ts';
import type { Approval, Claim, Member, Outcome, Task } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import { howToAnswer, pendingApprovals } from './approvals.ts';
import { stopMember } from './departures.ts';
import { isDigestDue, sendDigest } from './digest.ts';
import { dispatch } from './dispatch.ts';
import { isSubmission, type Submission } from './landing.ts';
import { liveClaims, revokeClaim, teamClaims } from './leases.ts';
import { isGone, listMembers } from './members.ts';
import { expireHeld } from './outside-mail.ts';
import { remind } from './reminders.ts';
import { moveOnUsersTask, STEP_OVER } from './steps.ts';
import { countTasks, isAtGate, runningTasks, tasksOf } from './tasks.ts';
import { getTeam, LEAD, RUNTIME, type Team, USER } from './teams.ts';
import { wake, wakingMail } from './waking.ts';
import { listWorkflowFailures } from './workflow-outcome.ts';

export interface Ending {
  outcome: Outcome;
  /** The cause, and how to go on. */
  reason?: string;
  /** Its worker is leaving, and another is to go on with it. */
  movesOn?: boolean;
}

/** What should be running now. */
export interface Wanted {
  team: Team;
  members: Member[];
  /** The id of each member's latest urgent message that it has not had. */
  urgent: Map<string, number>;
  submitted: Submission[];
  approvals: Approval[];
  claims: Claim[];
  /** Tasks that wait for their TaskCreated hooks. */
  unvetted: Task[];
  /** Members whose hooks on going idle should run. */
  idling: Member[];
  /** The check has to be run on the tip before the run can end. */
  needsCheck?: boolean;
  /** The goal has to be judged before the run can end. */
  needsVerdict?: boolean;
  /** Nothing can run. */
  ending?: Ending;
}

async function judge(tx: Tx, { team, members, approvals }: Wanted): Promise<Ending> {
  const capped = members.find((member) => member.state === 'capped');
  if (capped) {
    const reason = `${capped.name} made ${capped.turns} model requests on one assignment. Go on with a higher --max-turns.`;
    return { outcome: 'limit', reason };
  }
  const { pending, in_progress, failed } = await countTasks(tx);
  const plans = approvals.filter(({ kind }) => kind === 'plan').length;
  const faults = [
    ...(team.workflow && failed ? await listWorkflowFailures(tx) : []),
    !team.workflow && failed && `${count(failed, 'task')} failed`,
    pending + in_progress && `${count(pending + in_progress, 'task')} could not go on`,
    plans && `the lead left ${count(plans, 'plan')} unanswered`,
    team.goal &&
      team.goal.state !== 'met' &&
      `the goal is ${team.goal.state} (${oneLine(team.goal.reason ?? '', 300)})`,
    team.health === 'red' && 'the check fails on the team branch',
  ].filter(Boolean);
  return faults.length
    ? { outcome: 'unfinished', reason: `The team has stopped: ${faults.join('; ')}.` }
    : { outcome: 'done' };
}

/** An idle member with nothing coming to it, and its open tasks. */
type Resting = { member: Member; tasks: Task[] };

/** Hooks come before reminders. Returns whether there was anything to do. */
async function stir(tx: Tx, wanted: Wanted, resting: Resting[]): Promise<boolean> {
  let isMoving = false;
  for (const { member, tasks } of resting) {
    if (member.hooksDue) isMoving = wanted.idling.push(member) > 0;
    else for (const task of tasks) isMoving = (await remind(tx, task)) || isMoving;
  }
  return isMoving;
}

/** With nothing running: those who may have been waiting for others, then the person, then the lead, then the end. */
async function windDown(tx: Tx, wanted: Wanted, resting: Resting[]): Promise<Wanted> {
  const { team, members, approvals } = wanted;
  if (
    await stir(
      tx,
      wanted,
      resting.filter(({ member }) => member.name !== LEAD),
    )
  )
    return wanted;
  // A lease that an idle team kept would hold up everyone else, its own members too.
  const unused = wanted.claims.filter(({ state }) => state === 'held' || state === 'granted');
  for (const claim of unused) await revokeClaim(tx, claim, 'the whole team went idle');
  if (wanted.claims.length) return wanted;
  const question = approvals.find((approval) => approval.decider === USER && approval.kind !== 'mail');
  if (question) {
    const { id, member, title } = question;
    const reason = `${member} asks you: ${title}${/[.?]$/.test(title) ? '' : '.'} See \`ropeteam approvals\`, ${howToAnswer(tx, id)}, then resume.`;
    return { ...wanted, ending: { outcome: 'waiting', reason } };
  }
  if (members.some((member) => member.interrupted && !isGone(member)))
    return { ...wanted, ending: { outcome: 'stopped' } };
  const hasWorkToCheck = !team.workflow || team.tip !== team.start;
  if (team.options.check && !team.health && hasWorkToCheck) return { ...wanted, needsCheck: true };
  if (team.workflow) return { ...wanted, ending: await judge(tx, wanted) };
  if (await isDigestDue(tx, team)) await sendDigest(tx, team, members);
  else if (
    await stir(
      tx,
      wanted,
      resting.filter(({ member }) => member.name === LEAD),
    )
  )
    return wanted;
  else if (team.goal?.state === 'open' && !members.some(({ state }) => state === 'capped')) wanted.needsVerdict = true;
  else wanted.ending = await judge(tx, wanted);
  return wanted;
}

/**
 * One step of the team's rules: hand out tasks, remind, wake, and notice the end. It decides from the store alone;
 * `isBusy` says whether the runner still has work of its own under way.
 */
export async function advance(tx: Tx, isBusy: boolean): Promise<Wanted> {
  const team = await getTeam(tx);
  const members = await listMembers(tx);
  const running = await runningTasks(tx);
  const approvals = await pendingApprovals(tx);
  const claims = await teamClaims(tx);
  const unvetted = members[0]?.guest ? await tasksOf(tx).selectAll().where('heldBy', '=', RUNTIME).execute() : [];
  const wanted: Wanted = {
    team,
    members,
    approvals,
    claims,
    unvetted,
    urgent: new Map(),
    submitted: running.filter(isSubmission),
    idling: [],
  };
  if (team.stopWanted) return { ...wanted, ending: { outcome: 'stopped' } };

  // A workflow that only reads has no use for the check.
  if (team.workflow && team.options.check && !team.health)
    wanted.needsCheck = members.some((m) => m.step && !m.readOnly);
  await expireHeld(tx, approvals);
  if (claims.some(({ state }) => state === 'granted')) await liveClaims(tx);
  await dispatch(tx, members, running);
  if (team.workflow && (await moveOnUsersTask(tx, team, running))) return advance(tx, isBusy);
  const mail = await wakingMail(tx);
  const byOwner = Map.groupBy(running, (task) => task.owner);
  const resting: Resting[] = [];
  let isMoving = false;
  for (const member of members) {
    const waiting = mail.get(member.name) ?? [];
    const tasks = byOwner.get(member.name) ?? [];
    if (member.step && !tasks.length && !isGone(member) && member.state !== 'working') {
      await stopMember(tx, member, { by: RUNTIME, why: STEP_OVER });
      isMoving = true;
      continue;
    }
    const urgent = Math.max(...waiting.map((group) => (group.urgent ? group.last : 0)));
    if (urgent > 0) wanted.urgent.set(member.name, urgent);
    // Hooks judge the worktree itself, so it stays still until they have.
    if (!tasks.some((task) => task.stage === 'hooks') && (await wake(tx, member, waiting))) isMoving = true;
    const isWaiting =
      waiting.length ||
      tasks.some(isAtGate) ||
      approvals.some((each) => each.member === member.name) ||
      claims.some(({ holder, state }) => holder === member.name && state === 'waiting');
    if (member.state === 'idle' && !member.shelve && !member.interrupted && !isWaiting) resting.push({ member, tasks });
  }
  // The lead, and a member that has asked something, may be waiting for others. They come last.
  if (
    await stir(
      tx,
      wanted,
      resting.filter(({ member }) => member.name !== LEAD && !member.asked),
    )
  )
    isMoving = true;

  const isAtWork =
    members.some((m) => m.state === 'working' || m.shelve) ||
    wanted.submitted.some((task) => task.stage !== 'needs approval') ||
    unvetted.length > 0;
  return isMoving || isBusy || isAtWork ? wanted : windDown(tx, wanted, resting);
}
