// pytest at the default verbosity, with -q and with -v, and with pytest-xdist.
import {
  captureAll,
  createCrashResults,
  type OutputParser,
  parseCounts,
  splitAfter,
  type TestResults,
} from './test-run.ts';

const SESSION_HEADER = /^=+ test session starts =+$/;
const SUMMARY_HEADER = /^=+ short test summary info =+$/;
const FINAL_SUMMARY = /^(?:=+ )?(?:\d+ [a-z]+(?: [a-z]+)?(?:, )?|no tests ran)+ in [\d.]+s(?: \([\d:]+\))?(?: =+)?$/;
/** `-x`, `--maxfail`, a collection error, an interrupt, an internal error, a lost worker or a coverage threshold. */
const RUNNER_ERROR =
  /^(!{3,} .* !{3,}$|INTERNALERROR>|Fatal Python error|\[gw\d+\] node down|FAIL Required test coverage)/;

/** Removes the ` - message` after a node id, whose parameters may contain the same separator. */
function stripMessage(entry: string) {
  const separatorIndex = entry.indexOf(' - ');
  if (separatorIndex < 0) return entry;
  if (!/::.*\[/.test(entry.slice(0, separatorIndex))) return entry.slice(0, separatorIndex);
  const endIndex = entry.indexOf('] - ');
  return endIndex < 0 ? entry : entry.slice(0, endIndex + 1);
}

function parseShortSummary(lines: string[]): string[] {
  const headerIndex = lines.findLastIndex((line) => SUMMARY_HEADER.test(line));
  if (headerIndex < 0) return [];
  return lines.slice(headerIndex).flatMap((line) => {
    const [, entry] = /^(?:FAILED|ERROR) (\S.*)$/.exec(line) ?? [];
    if (entry) return stripMessage(entry);
    const [, subtest, parentEntry] = /^SUBFAIL(?:ED)? ?([[(].*?[\])]) ([^\s(]\S*::.*)$/.exec(line) ?? [];
    return parentEntry ? `${stripMessage(parentEntry)} ${subtest}` : [];
  });
}

/** Returns the node ids of the `-v` lines whose outcome matches the pattern `outcomes`. */
const parseVerboseLines = (lines: string[], outcomes: string) => [
  ...captureAll(lines, new RegExp(`^([^\\s:]+::.*?) (?:${outcomes})(?: |$)`)),
  ...captureAll(lines, new RegExp(`^\\[gw\\d+\\] \\[ *\\d+%\\] (?:${outcomes}) (.*?::[^\\s[]+(?:\\[.*\\])?)`)),
];

function parseRun(lines: string[]): TestResults {
  const counts = parseCounts(lines.at(-1) ?? '');
  const failureCount = (counts.failed ?? 0) + (counts.error ?? counts.errors ?? 0);
  const summaryFailures = parseShortSummary(lines);
  // An option such as `-rs` removes the failures from the short summary. A traceback's heading has no file.
  const failed = [
    summaryFailures,
    parseVerboseLines(lines, 'FAILED|ERROR'),
    captureAll(lines, /^_+ (?:ERROR (?:at \w+ of|collecting) )?(?!coverage: |_ )(.*) _+$/),
  ].find((ids) => ids.length === failureCount);
  const hasCrashedSession = lines.filter((line) => SESSION_HEADER.test(line)).length > 1;
  return {
    failed: failed ?? summaryFailures,
    passed: parseVerboseLines(lines, 'PASSED|XPASS'),
    skipped: parseVerboseLines(lines, 'SKIPPED|XFAIL'),
    passedCount: (counts.passed ?? 0) + (counts.xpassed ?? 0),
    skippedCount: (counts.skipped ?? 0) + (counts.xfailed ?? 0),
    isComplete: !!failed && !hasCrashedSession && !lines.some((line) => RUNNER_ERROR.test(line)),
  };
}

export const parsePytest: OutputParser = (lines) => {
  let isInCapturedOutput = false;
  const isFinalSummary = (line: string) => {
    // A test's captured output lasts until the next `=== heading ===`, and may imitate the summary of `-q`.
    if (/^-+ Captured .* -+$/.test(line)) isInCapturedOutput = true;
    else if (line.startsWith('=')) isInCapturedOutput = false;
    return !isInCapturedOutput && FINAL_SUMMARY.test(line) && /passed|failed|error|skipped|no tests/.test(line);
  };
  const { sections, rest } = splitAfter(lines, isFinalSummary);
  const hasCrashed = isInCapturedOutput || rest.some((line) => SESSION_HEADER.test(line) || SUMMARY_HEADER.test(line));
  return [...sections.map(parseRun), ...(hasCrashed ? [createCrashResults()] : [])];
};
