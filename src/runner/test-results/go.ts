// `go test`, with and without -v. Each package prints its tests and then one line with its status.
import {
  createCrashResults,
  createResults,
  formatTestId,
  type OutputParser,
  splitAfter,
  type TestResults,
} from './test-run.ts';

const PACKAGE_STATUS = /^(ok {2}|FAIL)\t(\S+)(?: \[(.*)\])?/;
/** Not anchored at the start, since a test's output may lack a final newline. */
const TEST_STATUS = /--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$/;
const RUNNER_ERROR = /^(panic: |fatal error: |Found \d+ data race|\*\*\* Test killed)/;

function parsePackage(lines: string[]): TestResults {
  const [, status, packageName = '', cause] = PACKAGE_STATUS.exec(lines.at(-1) ?? '') ?? [];
  const results = createResults();
  const parentsOfFailures = new Set<string>();
  /** A test binary that reaches its end prints `FAIL` after its last failure. One that exits or crashes does not. */
  let hasFinished = false;
  for (const line of lines) {
    const [, outcome, name] = TEST_STATUS.exec(line) ?? [];
    if (line === 'FAIL') hasFinished = true;
    if (RUNNER_ERROR.test(line)) results.isComplete = false;
    if (!name) continue;
    const id = formatTestId(packageName, name);
    if (outcome === 'PASS') results.passed.push(id);
    else if (outcome === 'SKIP') results.skipped.push(id);
    else {
      results.failed.push(id);
      if (name.includes('/')) parentsOfFailures.add(id.slice(0, id.lastIndexOf('/')));
      hasFinished = false;
    }
  }
  const failed = results.failed.filter((id) => !parentsOfFailures.has(id));
  const counts =
    results.passed.length || results.skipped.length
      ? { passedCount: results.passed.length, skippedCount: results.skipped.length }
      : {};
  if (status !== 'FAIL') return { ...results, ...counts, failed, isComplete: !failed.length };
  if (!failed.length) return { ...results, failed: [packageName], isComplete: cause === 'build failed' };
  return { ...results, ...counts, failed, isComplete: results.isComplete && hasFinished };
}

export const parseGo: OutputParser = (lines) => {
  const { sections, rest } = splitAfter(lines, (line) => PACKAGE_STATUS.test(line));
  const hasCrashed = rest.some((line) => TEST_STATUS.test(line));
  return [...sections.map(parsePackage), ...(hasCrashed ? [createCrashResults()] : [])];
};
