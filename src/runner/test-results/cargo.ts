// `cargo test`: one libtest report for each test binary, and one or two for the doctests of each crate.
import {
  captureAll,
  createCrashResults,
  formatTestId,
  mapTestIds,
  type OutputParser,
  parseCounts,
  splitBefore,
  type TestResults,
} from './test-run.ts';

const TARGET_HEADER = /^ +(?:Running (?:unittests )?(\S+) \(.*\/([^/]+)-[\da-f]{16}\)|Doc-tests (\S+))$/;
const REPORT_HEADER = /^running (\d+) tests?$/;
const REPORT_SUMMARY = /^test result: (ok|FAILED)\. /;
const TARGET_FAILURE = /^error: (?:doc)?test failed, to rerun pass [`'](.*)[`']$/;

const normalizeName = (name: string) =>
  name.replace(/ - (should panic|compile( fail)?)$/, '').replace(/ \(line \d+\)$/, '');

function parseReport(lines: string[]): TestResults {
  const summaryIndex = lines.findLastIndex((line) => REPORT_SUMMARY.test(line));
  if (summaryIndex < 0) return createCrashResults();
  const { passed = 0, failed: failedCount = 0, ignored = 0, measured = 0 } = parseCounts(lines[summaryIndex] ?? '');
  // The names come last, after the output that the failed tests printed.
  const listIndex = lines.lastIndexOf('failures:', summaryIndex);
  const failed = listIndex < 0 ? [] : captureAll(lines.slice(listIndex, summaryIndex), /^ {4}(.+)$/);
  const progress = lines.slice(0, listIndex < 0 ? summaryIndex : lines.indexOf('failures:'));
  const hasRunAll = passed + failedCount + ignored + measured === Number(REPORT_HEADER.exec(lines[0] ?? '')?.[1]);
  const results = {
    failed,
    passed: captureAll(progress, /^test (.+) \.\.\. ok$/),
    skipped: captureAll(progress, /^test (.+) \.\.\. ignored/),
    passedCount: passed,
    skippedCount: ignored,
    isComplete: hasRunAll && failed.length === failedCount,
  };
  return mapTestIds(results, normalizeName);
}

function parseTarget(lines: string[]): TestResults[] {
  const [, file, binary, doctestCrate] = TARGET_HEADER.exec(lines[0] ?? '') ?? [];
  const runs = splitBefore(lines, (line) => REPORT_HEADER.test(line)).map((report) => {
    // With `-q`, only the failure message names the target.
    const target = formatTestId(binary ?? doctestCrate, file) || captureAll(report, TARGET_FAILURE)[0];
    return mapTestIds(parseReport(report), (name) => formatTestId(target, name));
  });
  // A target without the libtest harness fails with no report.
  const hasUnexplainedFailure =
    captureAll(lines, TARGET_FAILURE).length > runs.filter((run) => run.failed.length).length;
  return hasUnexplainedFailure ? [...runs, createCrashResults()] : runs;
}

export const parseCargo: OutputParser = (lines) => {
  if (
    !lines.some(
      (line) => REPORT_SUMMARY.test(line) || TARGET_HEADER.test(line) || /^error: could not compile `/.test(line),
    )
  )
    return [];
  const runs = splitBefore(lines, (line, index) => index === 0 || TARGET_HEADER.test(line)).flatMap(parseTarget);
  // After a compile error, Cargo runs no test of any crate.
  const failed = [...new Set(captureAll(lines, /^error: could not compile `([^`]+)`/))];
  return failed.length ? [...runs, { ...createCrashResults(), failed }] : runs;
};
