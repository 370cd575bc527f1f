import { moveBranch } from '../git/branch.ts';
import { type Change, changesBetween, treeOf } from '../git/commits.ts';
import type { Repository } from '../git/repository.ts';
import { publicCommit, SIGNING_MS } from '../git/signing.ts';
import { explain } from '../host/refusal.ts';
import { unlessAborted } from '../host/serial.ts';
import { some } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import {
  putToPerson,
  recordCandidate,
  recordLanding,
  refuse,
  type Submission,
  stillSubmitted,
  submissions,
} from '../team/landing.ts';
import { isBareSync, title } from '../team/tasks.ts';
import { getTeam, RUNTIME, setTeam, type Team } from '../team/teams.ts';
import { announceLanding } from '../team/touches.ts';
import { UNCHANGED } from '../team/worktree-records.ts';
import { type Baseline, evaluateFailure, loadBaseline, prepareBaseline } from './baseline.ts';
import { untilBranchIsFree } from './branch-watch.ts';
import type { Blocked, Candidate } from './candidate.ts';
import { buildCandidate } from './candidates.ts';
import type { Checker } from './checks.ts';
import { Halt, type Site } from './site.ts';
import { createLandingParents } from './sync-candidate.ts';
import { findWeakenedCheck } from './weakened-check.ts';

const LARGEST_BATCH = 64;

type Stacked = Extract<Candidate, { commit: unknown }> & { task: Submission };

interface Stack {
  stacked: Stacked[];
  top: string;
}

function holdBack({ store }: Site, task: Submission, blocked: Blocked): Promise<void> {
  return store.write((tx) =>
    'question' in blocked ? putToPerson(tx, task, blocked.question) : refuse(tx, task, blocked.refusal, blocked.sync),
  );
}

/** Each task's commit on top of the one before. A task that is refused on top of others waits, in case they do not land. */
async function stack(site: Site, tasks: Submission[], tip: string): Promise<Stack> {
  const { repository } = site;
  const stacked: Stacked[] = [];
  let top = tip;
  for (const task of tasks) {
    const candidate: Candidate = repository
      ? await buildCandidate(site, repository, task, top)
      : { commit: null, changes: [] };
    if ('commit' in candidate) {
      stacked.push({ ...candidate, task });
      top = candidate.commit ?? top;
    } else if (top === tip) {
      await holdBack(site, task, candidate);
    }
  }
  return { stacked, top };
}

interface Accepted {
  verdict: Task['verdict'];
  /** The team's check on the top of the stack, if it ran. */
  result?: Baseline;
}

async function runTeamCheck(
  site: Site,
  check: Checker,
  task: Submission,
  range: { from: string; to: string; changes: Change[] },
  failedTrees: Set<string>,
): Promise<Accepted | Blocked> {
  const { repository, team } = site;
  const baseline = await loadBaseline(site, check);
  const result = await check(range.to, team.options.check ?? '', {
    failedTrees,
    isExhaustive: !baseline.passed,
    skipsReports: baseline.passed && !baseline.tests,
  });
  const decision = result.passed
    ? { verdict: 'passed' as const }
    : await evaluateFailure(site, baseline, result, range.changes);
  if (!('verdict' in decision)) return decision;
  // Failures that were unknown on the tip stay unknown, whatever this run printed.
  if (decision.verdict === 'unverified') return { ...decision, result: { ...result, tests: undefined } };
  const weakened =
    repository &&
    !isBareSync(task) &&
    (await findWeakenedCheck(site, repository, check, task, { ...range, baseline, result }));
  return weakened || { ...decision, result };
}

async function runChecks(
  site: Site,
  check: Checker,
  team: Team,
  { stacked, top }: Stack,
  failed: Set<string>,
): Promise<Accepted | Blocked> {
  const command = top !== team.tip || !site.repository ? team.options.check : undefined;
  const tasks = stacked.map(({ task }) => task);
  const [first] = tasks;
  if (command || first?.check) {
    const ids = tasks.map(({ id }) => id);
    await site.store.write(async (tx) =>
      tx.emit(
        RUNTIME,
        'task.checking',
        first && ids.length === 1 ? `checking ${title(first)}` : `checking tasks ${some(ids)} together`,
        { ids },
      ),
    );
  }
  const from = `${team.tip}`;
  const changes =
    command && site.repository && stacked.length > 1
      ? await changesBetween(site.repository, from, top)
      : (stacked[0]?.changes ?? []);
  const range = { from, to: top, changes };
  const judged =
    command && first ? await runTeamCheck(site, check, first, range, failed) : { verdict: 'unchecked' as const };
  const own = 'verdict' in judged && first?.check ? await check(top, first.check) : undefined;
  return own?.passed === false ? { refusal: `Its own check ${own.text}` } : judged;
}

async function allStillSubmitted(tx: Tx, stacked: Stacked[]): Promise<boolean> {
  for (const { task } of stacked) if (!(await stillSubmitted(tx, task))) return false;
  return true;
}

/** The same trees and messages as signed commits. Only what has passed the check is ever signed. */
async function signed(site: Site, repository: Repository, drafts: Stacked[], tip: string): Promise<Stack> {
  const { team, signal } = site;
  const timeoutMs = Math.min(SIGNING_MS, (team.options.checkMinutes ?? Infinity) * 60_000);
  const stacked = drafts.map((draft) => ({ ...draft }));
  let top = tip;
  for (const each of stacked) {
    if (each.commit === null) continue;
    const tree = await treeOf(repository, each.commit);
    const signing = createLandingParents(site, repository, each.task, top, timeoutMs)
      .then((parents) => publicCommit(repository, tree, parents, each.message, timeoutMs))
      .catch((error) => Promise.reject(new Halt({ outcome: 'waiting', reason: explain(error) })));
    top = each.commit = await unlessAborted(signing, signal);
  }
  return { stacked, top };
}

/** The branch moves once, to the top of the stack, which is the tree that was checked. */
async function moveAndRecord(site: Site, drafts: Stack, tip: string, judged: Accepted): Promise<void> {
  const { store, repository } = site;
  // A sync may rebase the branch, which changes its commit's parents.
  const hasSync = drafts.stacked.some(({ task }) => task.incoming);
  const { stacked, top } =
    repository && (repository.signs || hasSync) ? await signed(site, repository, drafts.stacked, tip) : drafts;
  if (repository && top !== tip) {
    await untilBranchIsFree(site, repository, tip, top);
    const isWanted = await store.write(async (tx) => {
      if (!(await allStillSubmitted(tx, stacked))) return false;
      for (const { task, commit } of stacked) if (commit) await recordCandidate(tx, task, commit, judged.verdict);
      return true;
    });
    if (!isWanted) return;
    await site.mirror?.push(site.signal, top);
    await moveBranch(repository, store.team, top, tip);
  }
  const saveBaseline = judged.result && (await prepareBaseline(site, top, judged.result));
  await store.write(async (tx) => {
    for (const { task, commit, changes } of stacked) {
      const current = await stillSubmitted(tx, task);
      if (!current) continue;
      await recordLanding(tx, current, { commit, verdict: commit || !repository ? judged.verdict : 'no change' });
      await announceLanding(tx, current, changes);
    }
    await saveBaseline?.(tx);
    if (judged.result?.passed === false) await setTeam(tx, { failure: judged.result.text });
  });
}

/** Checks a batch once. If that fails, each half is tried in turn, so that only the culprit goes back. */
async function landBatch(site: Site, check: Checker, tasks: Submission[], failed = new Set<string>()): Promise<void> {
  const team = await getTeam(site.store);
  const tip = `${team.tip}`;
  const { stacked, top } = await stack(site, tasks, tip);
  const kept = stacked.map(({ task }) => task);
  const [only] = kept;
  if (!only) return;
  const judged = await runChecks(site, check, team, { stacked, top }, failed);
  if ('verdict' in judged) return moveAndRecord(site, { stacked, top }, tip, judged);
  if (kept.length === 1) return holdBack(site, only, judged);
  const middle = Math.ceil(kept.length / 2);
  await landBatch(site, check, kept.slice(0, middle), failed);
  await landBatch(site, check, kept.slice(middle), failed);
}

/** A task that changed nothing has nothing to queue for. */
export const skipsQueue = (site: Site, task: Task) => !!site.repository && task.snapshot === UNCHANGED && !task.check;

/** Takes tasks through the check until none is left. A sync, or one with a check of its own, goes alone. */
export async function drainQueue(site: Site, check: Checker, wanted: (task: Task) => boolean): Promise<void> {
  while (!site.signal.aborted) {
    const waiting = (await submissions(site.store)).filter((task) => task.stage === 'checking' && wanted(task));
    const [first] = waiting;
    if (!first) return;
    const goesAlone = (task: Task) => !!task.check || !!task.incoming || !site.repository;
    await landBatch(
      site,
      check,
      goesAlone(first) ? [first] : waiting.filter((task) => !goesAlone(task)).slice(0, LARGEST_BATCH),
    );
  }
}
