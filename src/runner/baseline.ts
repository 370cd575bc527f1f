import { join } from 'node:path';
import { readText } from '../config/files.ts';
import { type Change, treeOf } from '../git/commits.ts';
import { findCheckScripts, openSourceTree } from '../guard/check-scripts.ts';
import { count, paragraphs, some } from '../host/text.ts';
import type { Tx } from '../store/store.ts';
import { findApproval } from '../team/approvals.ts';
import { createRedCheckApproval, recordHealth } from '../team/baseline.ts';
import { type CheckRecord, findCheckRecord, prunePassedChecks, saveCheckRecord } from '../team/check-results.ts';
import { getTeam, type Team } from '../team/teams.ts';
import type { Blocked } from './candidate.ts';
import { stopsAtFailingTests } from './check-steps.ts';
import type { Checker, CheckResult } from './checks.ts';
import type { Site } from './site.ts';
import type { TestResults } from './test-results/parse.ts';

export type Baseline = CheckRecord<TestResults>;

/** Stands for the tip's tree where members share the checkout, which has no commits. */
const SHARED_TREE = 'shared';

const getTreeId = async ({ repository }: Site, commit: string | null) =>
  repository && commit ? treeOf(repository, commit) : SHARED_TREE;

/** The failing tests of a result, or undefined if it failed for a cause that they may not cover. */
export function listFailingTests({ passed, tests }: Baseline): string[] | undefined {
  if (passed) return [];
  return tests?.isComplete ? tests.failed : undefined;
}

/** A test's name without its file and suites, which change when it is moved. */
export const getTestName = (id: string) => id.split(/ > |::/).at(-1) ?? id;

/**
 * The members of `failures` that `known` lacks. A known failure that is gone still covers the tests of a file or package
 * that failed to load, other than those in `passed`, and one test of the same name in a file that `changes` adds.
 */
export function findAddedFailures(
  known: string[],
  failures: string[],
  { passed = [], changes = [] }: { passed?: string[]; changes?: Change[] } = {},
): string[] {
  const unmatched = [...known];
  const consumeKnown = (isMatch: (id: string) => boolean) => {
    const index = unmatched.findIndex(isMatch);
    return index >= 0 && !!unmatched.splice(index, 1);
  };
  const passedNames = new Set(passed.map(getTestName));
  const hadNotLoaded = (id: string) =>
    !passedNames.has(getTestName(id)) &&
    unmatched.some((parent) => id.startsWith(`${parent} > `) || id.startsWith(`${parent}::`));
  const isMoved = (id: string) =>
    changes.some(({ status, path }) => status === 'A' && id.includes(path)) &&
    consumeKnown((each) => getTestName(each) === getTestName(id));
  return failures
    .filter((id) => !consumeKnown((each) => each === id))
    .filter((id) => !hadNotLoaded(id) && !isMoved(id));
}

/** A script such as `jest && tsc` ends at a known failure, and ropeteam cannot run its later steps. */
async function hidesLaterSteps({ repository }: Site, { root, tip, options }: Team): Promise<boolean> {
  const tree = repository
    ? openSourceTree(repository, `${tip}`)
    : { readFile: (path: string) => readText(join(root, path)).catch(() => undefined), listManifests: async () => [] };
  return stopsAtFailingTests(await findCheckScripts(options.check ?? '', tree));
}

/** Runs the check on the tip, and stores the result as the baseline. A failure is confirmed by a second run. */
async function measureBaseline(site: Site, check: Checker, team: Team): Promise<Baseline> {
  const command = team.options.check ?? '';
  let result = await check(team.tip, command);
  if (!result.passed && result.isVerdict) result = await check(team.tip, command, { isExhaustive: true });
  if (!result.passed && result.tests && (await hidesLaterSteps(site, team))) result.tests.isComplete = false;
  const saveResult = await prepareBaseline(site, team.tip, result);
  await site.store.write(async (tx) => {
    await saveResult(tx);
    await recordHealth(tx, team, result.passed ? undefined : result.text, listFailingTests(result));
  });
  return result;
}

/** Finds out whether the tip is green, where no landing has shown it. */
export async function checkTip(site: Site, check: Checker): Promise<void> {
  const team = await getTeam(site.store);
  if (!team.health && team.options.check) await measureBaseline(site, check, team);
}

/** Returns the write that makes `result` the baseline, for the transaction that makes `commit` the tip. */
export async function prepareBaseline(site: Site, commit: string | null, result: Baseline) {
  const { options } = site.team;
  const tree = await getTreeId(site, commit);
  return async (tx: Tx) => {
    await saveCheckRecord(tx, options, options.check ?? '', tree, result);
    await prunePassedChecks(tx, options, options.check ?? '', tree);
  };
}

export async function findStoredBaseline(site: Site, tip: string | null): Promise<Baseline | undefined> {
  const { options } = site.team;
  return findCheckRecord<TestResults>(site.store, options, options.check ?? '', await getTreeId(site, tip));
}

/** The check's result on the tip. */
export async function loadBaseline(site: Site, check: Checker): Promise<Baseline> {
  const team = await getTeam(site.store);
  // A shared checkout already contains the submitted work, so a new measurement would count its failures as known.
  const stored = team.health || !site.repository ? await findStoredBaseline(site, team.tip) : undefined;
  return stored ?? measureBaseline(site, check, team);
}

/** Decides whether work on which the check fails may land. */
export async function evaluateFailure(
  { store }: Site,
  baseline: Baseline,
  result: CheckResult,
  changes: Change[],
): Promise<Blocked | { verdict: 'no new failures' | 'unverified' }> {
  const failure = `The check ${result.text}`;
  if (baseline.passed || !result.isVerdict) return { refusal: failure };
  const known = listFailingTests(baseline);
  if (known) {
    const failures = listFailingTests(result);
    const added = failures && findAddedFailures(known, failures, { passed: baseline.tests?.passed, changes });
    if (added?.length === 0) return { verdict: 'no new failures' };
    const cause = added
      ? `It adds ${count(added.length, 'failing test')}: ${some(added, 30)}.`
      : 'It adds a failure outside the tests that failed before.';
    return { refusal: paragraphs(`${cause} You need not fix those that failed before: ${some(known)}.`, failure) };
  }
  const question = createRedCheckApproval(await getTeam(store));
  const answer = await findApproval(store, question.key);
  if (answer?.state === 'approved') return { verdict: 'unverified' };
  if (answer?.state !== 'denied') return { question };
  return { refusal: paragraphs('The user accepts only work that makes the check pass.', answer.note, failure) };
}
