// Python's unittest, with and without -v.
import { type OutputParser, splitAfter, type TestResults } from './test-run.ts';

const RAN_SUMMARY = /^Ran (\d+) tests? in [\d.]+s$/;
const VERDICT = /^(OK|FAILED|NO TESTS RAN)( \(.*\))?$/;
const FAILURE_SEPARATOR = '='.repeat(70);
const DESCRIPTION = /^(\w+) \(([\w.]+)\)(.*)$/;

/** Turns `test_x (module.Class.test_x) (i=1)` into `module.Class.test_x (i=1)`. Python 3.10 omits the second `test_x`. */
function parseDescription(description: string) {
  const [, method, path, subtest] = DESCRIPTION.exec(description) ?? [];
  if (!path) return { id: description, testId: description };
  const testId = path.endsWith(`.${method}`) ? path : `${path}.${method}`;
  return { id: `${testId}${subtest}`, testId };
}

/** Returns the ids of the `-v` lines that end with `outcome`. A test's docstring moves the outcome to a second line. */
function parseVerboseLines(lines: string[], outcome: RegExp): string[] {
  return lines.flatMap((line, index) => {
    const outcomeIndex = line.search(outcome);
    if (outcomeIndex < 0) return [];
    const description = [line.slice(0, outcomeIndex), lines[index - 1] ?? ''].find((text) => DESCRIPTION.test(text));
    return description ? parseDescription(description).id : [];
  });
}

function parseRun(lines: string[], verdict: string): TestResults {
  const failures = lines.flatMap((line, index) => {
    const description = /^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.*)$/.exec(line)?.[1];
    return description && lines[index - 1]?.endsWith(FAILURE_SEPARATOR) ? parseDescription(description) : [];
  });
  const getCount = (label: string) => Number(new RegExp(`(?:\\(|, )${label}=(\\d+)`).exec(verdict)?.[1] ?? 0);
  const failureCount = getCount('failures') + getCount('errors') + getCount('unexpected successes');
  const skippedCount = getCount('skipped') + getCount('expected failures');
  // The `Ran` count has each test once, whatever its subtests, and no class or module fixture.
  const failedTests = new Set(
    failures.map(({ testId }) => testId).filter((id) => !/\.(setUp|tearDown)(Class|Module)$/.test(id)),
  );
  const ranCount = Number(RAN_SUMMARY.exec(lines.at(-1) ?? '')?.[1]);
  return {
    failed: failures.map(({ id }) => id),
    passed: parseVerboseLines(lines, / \.\.\. ok$/),
    skipped: parseVerboseLines(lines, / \.\.\. (skipped ['"]|expected failure$)/),
    passedCount: Math.max(0, ranCount - skippedCount - failedTests.size),
    skippedCount,
    isComplete: VERDICT.test(verdict) && failures.length === failureCount,
  };
}

export const parseUnittest: OutputParser = (lines) => {
  const { sections, rest } = splitAfter(lines, (line) => RAN_SUMMARY.test(line));
  // An empty line and the verdict follow the `Ran` line.
  return sections.map((section, index) => parseRun(section, (sections[index + 1] ?? rest)[1] ?? ''));
};
