// The default and verbose reporters of Jest.
import {
  captureAll,
  createCrashResults,
  createResults,
  formatTestId,
  matchFailureCount,
  type OutputParser,
  parseCounts,
  splitAfter,
  splitBefore,
  type TestResults,
} from './test-run.ts';

/** With colours, the status has a space on each side. */
const FILE_HEADER = /^(?:(PASS|FAIL)| (PASS|FAIL) ) (\S.*)$/;
const FILE_STATISTICS = / \([\d.]+ (m?s|MB)[^()]*\)$/;
const TESTS_SUMMARY = /^Tests: +(\d.* total)$/;
const FILE_FAILURE_TITLE = 'Test suite failed to run';

/** Reads the tree that the verbose reporter prints between a file's header and its first failure. */
function addVerboseTree(results: TestResults, file: string, lines: string[]) {
  const suites: string[] = [];
  for (const line of lines) {
    const [, indent, symbol, title = ''] = /^( {2,})(?:(✓|✕|○ skipped|✎ todo) )?(\S.*)$/.exec(line) ?? [];
    if (!indent) return;
    suites.length = Math.floor(indent.length / 2) - 1;
    if (!symbol) suites.push(title);
    const id = formatTestId(file, ...suites, title.replace(/ \(\d+ m?s\)$/, ''));
    if (symbol === '✓') results.passed.push(id);
    else if (symbol && symbol !== '✕') results.skipped.push(id);
  }
}

const isConsoleHeading = (lines: string[], index: number) =>
  lines[index] === '  ● Console' && /^ {4}console\.\w+/.test(lines[index + 2] ?? '');

function parseRun(lines: string[]): TestResults {
  const results = createResults();
  // After more than 20 files, Jest repeats each failed file's report, so the last report of a file counts.
  const titlesByFile = new Map<string, string[]>();
  for (const [header = '', ...body] of splitBefore(lines, (line) => FILE_HEADER.test(line))) {
    const [, plainStatus, status = plainStatus, label = ''] = FILE_HEADER.exec(header) ?? [];
    const file = label.replace(FILE_STATISTICS, '');
    addVerboseTree(results, file, body);
    const headings = body.filter((_, index) => !isConsoleHeading(body, index));
    if (status === 'FAIL') titlesByFile.set(file, captureAll(headings, /^ {2}● (.*)$/));
  }
  const failedFiles: string[] = [];
  const failedTests: string[] = [];
  for (const [file, titles] of titlesByFile) {
    if (!titles.length || titles.includes(FILE_FAILURE_TITLE)) failedFiles.push(file);
    for (const title of titles) {
      if (title !== FILE_FAILURE_TITLE) failedTests.push(formatTestId(file, title.replaceAll(' › ', ' > ')));
    }
  }
  const tests = parseCounts(lines.at(-1) ?? '');
  const files = parseCounts(captureAll(lines, /^Test Suites: (.*)$/).at(-1) ?? '');
  const matchedTests = matchFailureCount(failedTests, tests.failed ?? 0);
  const hasRunAllFiles = (files.failed ?? 0) + (files.passed ?? 0) + (files.skipped ?? 0) === files.total;
  return {
    ...results,
    failed: [...failedFiles, ...(matchedTests ?? failedTests)],
    passedCount: tests.passed ?? 0,
    skippedCount: (tests.skipped ?? 0) + (tests.todo ?? 0),
    isComplete: !!matchedTests && hasRunAllFiles && titlesByFile.size === (files.failed ?? 0),
  };
}

export const parseJest: OutputParser = (lines) => {
  const { sections, rest } = splitAfter(lines, (line) => TESTS_SUMMARY.test(line));
  const hasCrashed = rest.some((line) => /^(PASS|FAIL) .*\.[cm]?[jt]sx?$/.test(line.replace(FILE_STATISTICS, '')));
  return [...sections.map(parseRun), ...(hasCrashed ? [createCrashResults()] : [])];
};
