import { basename } from 'node:path';
import type { Change } from '../git/commits.ts';
import { git, gitAsks } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import { commitTreeEdits } from '../git/tree-edits.ts';
import { isEditApproved } from '../guard/gate-files.ts';
import { addsOutcomeHook, changesLinterConfig, isRunnerConfig, restoreRunnerConfig } from '../guard/runner-config.ts';
import {
  countExpectedChange,
  type FileVersions,
  isTestSource,
  restoreInlineTests,
  type TestCase,
  traceTests,
} from '../guard/test-files.ts';
import { some } from '../host/text.ts';
import type { Submission } from '../team/landing.ts';
import { isTestFile } from '../team/report-risks.ts';
import { getTeam } from '../team/teams.ts';
import { type Baseline, findAddedFailures, getTestName, listFailingTests } from './baseline.ts';
import type { Blocked } from './candidate.ts';
import type { Checker } from './checks.ts';
import { requireGateApproval } from './gate-approval.ts';
import type { Site } from './site.ts';
import type { TestResults } from './test-results/parse.ts';

/**
 * Work can pass by making the check weaker. Where a change removes or skips tests, or changes the runner's
 * configuration, the check runs once more on the new code with those files restored.
 */

export interface CheckedChange {
  from: string;
  to: string;
  changes: Change[];
  /** The check's results on `from` and on `to`. */
  baseline: Baseline;
  result: Baseline;
}

/** Bounds the length of the `git grep` command line. */
const MAX_SEARCHED_NAMES = 100;

const hasInlineTests = (path: string) => path.endsWith('.rs') && !isTestSource(path);
const mayHoldTests = (path: string) => isTestSource(path) || hasInlineTests(path);

async function readVersions(repository: Repository, { path, ids }: Change): Promise<FileVersions> {
  const readBlob = (id: string) => (/^0+$/.test(id) ? undefined : git(repository, ['cat-file', 'blob', id]));
  const [before, after] = await Promise.all(ids.split(' ').map(readBlob));
  return { path, before, after };
}

/** Zero where the output does not count passing tests, as that of `go test`. */
const countExecuted = (tests?: TestResults) =>
  tests?.passedCount === undefined ? 0 : tests.passedCount + tests.failed.length;

const runsFewerTests = (before?: TestResults, after?: TestResults) => countExecuted(after) < countExecuted(before);

const listLostTests = (successors: Restoration['successors']) =>
  [...successors.keys()].filter((test) => !successors.get(test));

/** Whether `name` is one whole part of a test's id, apart from parameters and subtests. */
function hasTestName(id: string, name: string): boolean {
  const parts = id.split(name);
  return parts.slice(1).some((after, index) => {
    const before = parts.slice(0, index + 1).join(name);
    return /(^| > |::|\.)$/.test(before) && /^($| > |[[/]| \()/.test(after);
  });
}

/** Whether a test that fails in its old form still runs, and passes, in its new form. */
function isEditedTest(id: string, plan: Restoration, { baseline, result: { tests } }: CheckedChange): boolean {
  const { successors, testPaths, isCountExplained } = plan;
  const listsPassedTests = baseline.tests?.passed.length || tests?.passed.length;
  const named = [...successors].filter(([{ name }]) => hasTestName(id, name));
  if (!named.length) {
    if (listsPassedTests) return !!tests?.passed.some((each) => getTestName(each) === getTestName(id));
    // A test in an unchanged file may need a new fixture or snapshot.
    const file = /([^\s/]+\.\w+)( > |::)/.exec(id)?.[1];
    return isCountExplained && !!file && !testPaths.some((path) => basename(path) === file);
  }
  return named.every(([{ path, text }, successor]) => {
    if (!successor) return false;
    if (listsPassedTests) return tests?.passed.some((each) => hasTestName(each, successor.name));
    // An edit to a table of cases changes the count too.
    return isCountExplained || (successor.path === path && successor.text !== text);
  });
}

/** Those of `names` that a test file of `commit` still declares, as opposed to generated names. */
async function selectDeclaredTests(repository: Repository, commit: string, names: string[]): Promise<string[]> {
  if (!names.length) return [];
  const listDeclarations = (name: string) => [
    ...["'", '"', '`'].map((quote) => `(${quote}${name}${quote},`),
    ...['def', 'func', 'fn'].map((keyword) => `${keyword} ${name}(`),
  ];
  const patterns = names.slice(0, MAX_SEARCHED_NAMES).flatMap(listDeclarations);
  const output = await gitAsks(repository, ['grep', '-IozF', ...patterns.flatMap((each) => ['-e', each]), commit]);
  const matches = (output?.split('\n') ?? []).map((line) => line.slice(commit.length + 1).split('\0'));
  const declarations = new Set(matches.flatMap(([path = '', ...fields]) => (mayHoldTests(path) ? fields : [])));
  return names.filter((name) => listDeclarations(name).some((each) => declarations.has(each)));
}

interface Restoration {
  successors: Map<TestCase, TestCase | undefined>;
  /** The number of executed tests agrees with the tests that the change adds, removes and skips. */
  isCountExplained: boolean;
  testPaths: string[];
  configs: FileVersions[];
  rewritten: Map<string, string>;
}

/** Selects the files whose change may weaken the check. */
async function planRestoration(
  repository: Repository,
  changes: Change[],
  { baseline, result }: CheckedChange,
): Promise<Restoration> {
  const runsFewer = runsFewerTests(baseline.tests, result.tests);
  const [skippedBefore, skippedAfter] = [baseline.tests?.skippedCount, result.tests?.skippedCount];
  const readAll = (isSelected: (path: string) => boolean) =>
    Promise.all(changes.filter(({ path }) => isSelected(path)).map((change) => readVersions(repository, change)));
  const touchesOldTests = changes.some(({ path, status }) => status !== 'A' && mayHoldTests(path));
  const sources = touchesOldTests ? await readAll(mayHoldTests) : [];
  const successors = traceTests(sources, runsFewer || skippedBefore === undefined || skippedAfter !== skippedBefore);
  const lostTests = listLostTests(successors);
  const expectedCount = countExecuted(baseline.tests) + countExpectedChange(sources, successors);
  const isCountExplained = !countExecuted(baseline.tests) || countExecuted(result.tests) >= expectedCount;
  // New tests can make up the count for those that have moved out of the runner's reach.
  const hasMovedTests = [...successors].some(([{ path }, successor]) => successor && successor.path !== path);
  const isReduced = runsFewer || (hasMovedTests && !isCountExplained);
  const lostIn = new Set(lostTests.map(({ path }) => path));
  // A removed test needs the helpers and fixtures that were deleted with it.
  const isSelected = ({ path, status }: Change) =>
    isReduced || lostIn.has(path) || (lostIn.size > 0 && status === 'D' && !hasInlineTests(path));
  const selected = new Set(changes.filter(isSelected).map(({ path }) => path));
  // A restored test must not be declared again in the file that it has moved to.
  for (const [{ path }, successor] of successors) if (successor && selected.has(path)) selected.add(successor.path);
  const testPaths = [...selected].filter((path) => isTestFile(path) && !hasInlineTests(path));
  const rewritten = new Map<string, string>();
  for (const file of sources.filter(({ path }) => hasInlineTests(path) && selected.has(path))) {
    if (!file.before?.match(/#\[(cfg\(test\)|test)\]/)) continue;
    testPaths.push(file.path);
    if (file.after !== undefined) rewritten.set(file.path, restoreInlineTests(file));
  }
  const configs: FileVersions[] = [];
  for (const file of await readAll(isRunnerConfig)) {
    const restored = restoreRunnerConfig(file);
    if (restored === file.after) continue;
    configs.push(file);
    if (restored !== undefined && restored !== file.before) rewritten.set(file.path, restored);
  }
  return { successors, isCountExplained, testPaths, configs, rewritten };
}

/** Compares the run with restored files to the other two. Returns what the change hides, if anything. */
function findHiddenFailure(change: CheckedChange, plan: Restoration, restored: Baseline) {
  const { baseline, result } = change;
  const { successors, testPaths, configs } = plan;
  const dropsTests = countExecuted(restored.tests) > countExecuted(result.tests);
  if (!testPaths.length && dropsTests) return 'With the previous configuration, the check runs more tests.';
  if (restored.passed) return undefined;
  const failures = restored.tests?.failed ?? [];
  // New code may need the new configuration, without which its tests fail or the runner does not start.
  const keepsTests = !testPaths.length && !!result.tests && !runsFewerTests(baseline.tests, result.tests);
  const didNotStart = !countExecuted(restored.tests) && !configs.some(changesLinterConfig);
  const added = findAddedFailures(listFailingTests(result) ?? [], failures);
  if (configs.some(addsOutcomeHook) && added.length) return `Without the new hook, these tests fail: ${some(added)}.`;
  if (keepsTests && (failures.length || didNotStart)) return undefined;
  if (!failures.length) return 'Without that change, the check fails on the new code.';
  const hidden = added.filter((id) => !isEditedTest(id, plan, change));
  if (hidden.length) return `The new code fails tests that no longer run: ${some(hidden)}.`;
  // A run that stopped early may not have reached a removed test.
  const lost = listLostTests(successors).map(({ name }) => name);
  if (restored.tests?.isComplete || !lost.length) return undefined;
  return `The new code may fail tests that no longer run: ${some(lost)}.`;
}

/** For a change to neither tests nor configuration, such as code that exits the test process. */
async function findSilencedRun(repository: Repository, { to, baseline, result }: CheckedChange) {
  if (baseline.tests && countExecuted(baseline.tests) && !countExecuted(result.tests))
    return 'The check ran tests before, and now reports none.';
  if (
    runsFewerTests(baseline.tests, result.tests) &&
    Number(result.tests?.skippedCount) > Number(baseline.tests?.skippedCount)
  )
    return 'The check skips tests that ran before.';
  // A test that has become a suite or has moved into one still runs.
  const ids = [...(result.tests?.passed ?? []), ...(result.tests?.failed ?? [])];
  const executed = new Set(ids.flatMap((id) => id.split(/ > |::/)));
  const names = (baseline.tests?.passed ?? []).map(getTestName).filter((name) => !executed.has(name));
  const missing = await selectDeclaredTests(repository, to, names);
  return missing.length ? `These tests passed before, and no longer run: ${some(missing)}.` : undefined;
}

function findIgnoredFailures({ baseline, result }: CheckedChange): string | undefined {
  if (!result.passed || !result.tests?.isComplete || (baseline.passed && baseline.tests?.failed.length))
    return undefined;
  const { failed } = result.tests;
  return failed.length ? `The check exits with 0, but reports failing tests: ${some(failed)}.` : undefined;
}

/** Asks the user about work that passes only because it weakens the check. */
export async function findWeakenedCheck(
  site: Site,
  repository: Repository,
  check: Checker,
  task: Submission,
  change: CheckedChange,
): Promise<Blocked | undefined> {
  const { from, to, result } = change;
  const { options, root } = await getTeam(site.store);
  const allChanges = change.changes.filter(({ isRepository }) => !isRepository);
  const changes = allChanges.filter(({ path }) => !isEditApproved(options, root, path));
  const plan = await planRestoration(repository, changes, change);
  const suspects = [...new Set([...plan.testPaths, ...plan.configs.map(({ path }) => path)])];
  let cause = findIgnoredFailures(change);
  let output = result.text;
  if (!cause && suspects.length) {
    const restored = suspects.filter((path) => !plan.rewritten.has(path));
    const commit = await commitTreeEdits(repository, to, { restored, source: from, rewritten: plan.rewritten });
    const restoredResult = await check(commit, options.check ?? '', { isExhaustive: true });
    cause = findHiddenFailure(change, plan, restoredResult);
    output = restoredResult.text;
    if (restoredResult.passed) cause ??= await findSilencedRun(repository, { ...change, result: restoredResult });
  } else if (changes.length === allChanges.length) cause ??= await findSilencedRun(repository, change);
  if (!cause) return undefined;
  const files = suspects.length ? suspects : changes.map(({ path }) => path);
  return requireGateApproval(site, repository, task, { from, to, files, action: 'weaken the check', cause, output });
}
