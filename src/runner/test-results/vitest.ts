// The default, verbose and dot reporters of Vitest.
import {
  captureAll,
  matchFailureCount,
  type OutputParser,
  parseCounts,
  splitBefore,
  type TestResults,
} from './test-run.ts';

const RUN_HEADER = /^ RUN {2}v\d/;
const SECTION_HEADER = /^⎯+ ([A-Z][\w ]*?)(?: \d+)? ⎯+$/;

/** Parses a summary such as `1 failed | 2 passed (4)`. The counts add up to the total unless the run stopped early. */
function parseSummary(lines: string[], label: string) {
  const summary = captureAll(lines, new RegExp(`^ +${label} {2}(\\d.*\\(\\d+\\)|no tests)$`)).at(-1);
  const counts = parseCounts(summary ?? '');
  const total = Number(/\((\d+)\)$/.exec(summary ?? '')?.[1] ?? 0);
  const hasRunAll = summary !== undefined && Object.values(counts).reduce((sum, count) => sum + count, 0) === total;
  return { counts, hasRunAll };
}

function parseRun(lines: string[]): TestResults {
  const failedSuites = new Set<string>();
  const failedTests: string[] = [];
  let section: string | undefined;
  let hasRunnerError = false;
  for (const line of lines) {
    section = SECTION_HEADER.exec(line)?.[1] ?? section;
    hasRunnerError ||= /^ +Errors {2}\d+ error/.test(line) || /^(Unhandled|Startup) /.test(section ?? '');
    const id = /^ FAIL {2}(.*)$/.exec(line)?.[1]?.trim();
    if (!id || !section) continue;
    if (section === 'Failed Suites') failedSuites.add(id.replace(/ \[ [^[]* \]$/, ''));
    else failedTests.push(id);
  }
  const files = parseSummary(lines, 'Test Files');
  const tests = parseSummary(lines, 'Tests');
  const { failed: failedCount = 0, passed = 0, skipped = 0, todo = 0 } = tests.counts;
  const matchedTests = matchFailureCount(failedTests, failedCount);
  const failed = [...failedSuites, ...(matchedTests ?? failedTests)];
  const failedFileCount = new Set(failed.map((id) => id.split(' > ')[0])).size;
  const hasAllFailures = !!matchedTests && failedFileCount === (files.counts.failed ?? 0);
  return {
    failed,
    passed: captureAll(lines, /^ ✓ (.* > .*)$/).map((id) => id.replace(/ \d+ms( \(re.*\))?$/, '')),
    skipped: captureAll(lines, /^ [↓□] (.* > .*)$/),
    passedCount: passed,
    skippedCount: skipped + todo,
    isComplete: hasAllFailures && files.hasRunAll && tests.hasRunAll && !hasRunnerError,
  };
}

export const parseVitest: OutputParser = (lines) => splitBefore(lines, (line) => RUN_HEADER.test(line)).map(parseRun);
