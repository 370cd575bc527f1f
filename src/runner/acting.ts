import type { Wanted } from '../team/advance.ts';
import type { Submission } from '../team/landing.ts';
import { isGone } from '../team/members.ts';
import { USER } from '../team/teams.ts';
import { checkTip } from './baseline.ts';
import type { Checker } from './checks.ts';
import { judgeGoal } from './goal.ts';
import type { Jobs } from './jobs.ts';
import { surrender, tendClaims } from './leases.ts';
import { drainQueue, skipsQueue } from './merge-queue.ts';
import { reviewTask } from './review.ts';
import type { Seats } from './seats.ts';
import type { Site } from './site.ts';
import { announceQuestion, runCompletionHooks, runCreationHooks, runIdleHooks } from './team-hooks.ts';
import { closeInterrupted, runTurn, shelve } from './turn.ts';

export interface Run {
  site: Site;
  seats: Seats;
  jobs: Jobs;
  check: Checker;
  /** The last request that the person has been notified of. */
  announced: number;
  /** The claims in whose place the runner is waiting. */
  tended: Set<number>;
}

function actOnMembers({ site, seats, jobs }: Run, wanted: Wanted): void {
  for (const member of wanted.members) {
    const { name } = member;
    const turn = `turn ${name}`;
    const lost = wanted.claims.find(({ holder, state }) => holder === name && state === 'revoked');
    if (jobs.has(turn)) {
      const urgent = wanted.urgent.get(name);
      if (isGone(member) || member.shelve === 'now' || member.interrupted || lost) jobs.abort(turn);
      else if (urgent) seats.interrupt(name, urgent);
    } else if (lost) {
      jobs.start(`surrender ${name}`, () => surrender(site, seats, lost));
    } else if (member.shelve || (isGone(member) && seats.has(name))) {
      const isBeingJudged = wanted.submitted.some(
        (task) => task.owner === name && (task.stage === 'hooks' || task.stage === 'in review'),
      );
      if (!isBeingJudged) jobs.start(`shelve ${name}`, () => shelve(site, seats, member));
    } else if (member.state === 'working' && member.interrupted) {
      jobs.start(`interrupt ${name}`, () => closeInterrupted(site, seats, name));
    } else if (member.state === 'working') {
      jobs.start(turn, (signal) => runTurn(site, seats, name, signal));
    }
  }
  for (const member of wanted.idling) jobs.start(`idle ${member.name}`, () => runIdleHooks(site, seats, member));
}

function actOnGates({ site, seats, jobs, check }: Run, wanted: Wanted): void {
  const reviewKey = ({ id, submittedAt }: Submission) => `review ${id} ${submittedAt}`;
  const inReview = wanted.submitted.filter(({ stage }) => stage === 'in review');
  jobs.keepOnly('review ', inReview.map(reviewKey));
  for (const task of inReview) jobs.start(reviewKey(task), (signal) => reviewTask(site, task, signal));
  // Any other member's work could change what the evaluator is judging.
  if (
    wanted.team.goal?.state !== 'open' ||
    wanted.members.some(({ state, purpose }) => state === 'working' && !purpose)
  )
    jobs.abort('goal');
  if (wanted.needsVerdict) jobs.start('goal', (signal) => judgeGoal(site, signal));
  for (const task of wanted.unvetted) jobs.start(`creation ${task.id}`, () => runCreationHooks(site, seats, task));
  if (wanted.needsCheck) jobs.start('queue', () => checkTip(site, check));
  for (const task of wanted.submitted) {
    if (task.stage === 'hooks') jobs.start(`hooks ${task.id}`, () => runCompletionHooks(site, seats, task));
    if (task.stage !== 'checking') continue;
    const isQuick = skipsQueue(site, task);
    jobs.start(isQuick ? 'quick queue' : 'queue', () =>
      drainQueue(site, check, (each) => skipsQueue(site, each) === isQuick),
    );
  }
}

/** Starts what the store says should be running, and stops what should not. */
export function act(run: Run, wanted: Wanted): void {
  actOnMembers(run, wanted);
  actOnGates(run, wanted);
  tendClaims(run.site, wanted.claims, run.tended);
  for (const approval of wanted.approvals.filter(({ id, decider }) => id > run.announced && decider === USER)) {
    run.announced = approval.id;
    if (run.site.canAsk) run.site.track(announceQuestion(run.site, run.seats, approval));
  }
}
