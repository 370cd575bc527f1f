// The spec, dot and list reporters of Mocha, which share their summary and failure list.
import {
  captureAll,
  createResults,
  formatTestId,
  type OutputParser,
  splitBefore,
  type TestResults,
} from './test-run.ts';

const PASSING_SUMMARY = /^ {2}(\d+) passing \(\d+m?[smh]\)$/;
const FAILURE_START = /^ {2}\d+\) (.*)$/;
/** A failed hook aborts the remaining tests of its suite. */
const HOOK_TITLE = /"(before|after) (all|each)" hook/;

/** Reads the spec reporter's tree. */
function parseTree(lines: string[]): TestResults {
  const results = createResults();
  const suites: string[] = [];
  for (const line of lines) {
    const [, indent, symbol, title = ''] = /^((?: {2}){1,20})(?:([✔✓-]|\d+\)) )?(\S.*)$/.exec(line) ?? [];
    if (!indent) continue;
    const depth = indent.length / 2 - 1;
    if (!symbol) suites.splice(depth, suites.length, title);
    const id = formatTestId(...suites.slice(0, depth), title.replace(/ \(\d+ms\)$/, ''));
    if (symbol === '✔' || symbol === '✓') results.passed.push(id);
    else if (symbol === '-') results.skipped.push(id);
  }
  return results;
}

/** An entry has one line for each suite and one for the test, each indented further. The last ends with a colon. */
function parseFailureEntry([firstLine = '', ...rest]: string[]): string[] {
  const titles = captureAll([firstLine], FAILURE_START);
  for (const line of rest) {
    if (line.search(/\S/) !== 5 + 2 * titles.length) break;
    titles.push(line.trim());
  }
  const id = formatTestId(...titles);
  return id.endsWith(':') ? [id.slice(0, -1)] : [];
}

export const parseMocha: OutputParser = (lines) => {
  const summaryIndexes = lines.flatMap((line, index) => (PASSING_SUMMARY.test(line) ? index : []));
  return summaryIndexes.map((summaryIndex, runIndex) => {
    const report = lines.slice(summaryIndex, summaryIndexes[runIndex + 1]);
    const getCount = (label: string) =>
      Number(captureAll(report.slice(0, 3), new RegExp(`^ {2}(\\d+) ${label}`))[0] ?? 0);
    const failed = splitBefore(report, (line) => FAILURE_START.test(line)).flatMap(parseFailureEntry);
    const tree = parseTree(lines.slice(summaryIndexes[runIndex - 1] ?? 0, summaryIndex));
    const hasRunnerError =
      failed.some((id) => HOOK_TITLE.test(id)) || report.some((line) => /^( {5}Uncaught |Node\.js v\d)/.test(line));
    return {
      failed,
      passed: tree.passed,
      skipped: getCount('pending') ? tree.skipped : [],
      passedCount: getCount('passing'),
      skippedCount: getCount('pending'),
      isComplete: failed.length === getCount('failing') && !hasRunnerError,
    };
  });
};
