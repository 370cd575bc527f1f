// TAP, as node:test, tap, tape and Bats print it.
import type { EventLog, FinalResults, Result } from 'tap-parser';
import { createResults, formatTestId, type OutputParser, type TestResults } from './test-run.ts';

const VERSION_LINE = /^TAP version \d+$/;
const PLAN_LINE = /^1\.\.\d+( #.*)?$/;
const TEST_POINT = /^((?:not )?ok) (\d+)(?= |$)/;
const SUMMARY_LINE = /^# (pass|fail|cancelled|skipped|todo|duration_ms) +([\d.]+)$/;

/** Separates consecutive TAP documents. The version line is optional, and the plan comes first or last. */
function splitDocuments(lines: string[]): string[][] {
  const documents: { lines: string[]; hasPlan: boolean; pointCount: number }[] = [];
  /** After its summary, node:test prints only comments, and no count. Other lines are the next program's. */
  let hasSummary = false;
  for (const line of lines) {
    const isPlan = PLAN_LINE.test(line);
    const pointNumber = TEST_POINT.exec(line)?.[2];
    const previous = documents.at(-1);
    const isFirstPoint = pointNumber === '1' && (!previous || (previous.hasPlan && previous.pointCount > 0));
    if (VERSION_LINE.test(line) || isFirstPoint || (isPlan && (!previous || previous.hasPlan))) {
      documents.push({ lines: [], hasPlan: false, pointCount: 0 });
      hasSummary = false;
    }
    const document = documents.at(-1);
    if (!document || (hasSummary && (!line.startsWith('#') || SUMMARY_LINE.test(line)))) continue;
    hasSummary ||= document.hasPlan && line.startsWith('# duration_ms ');
    document.hasPlan ||= isPlan;
    // Node 20 numbers a file that fails to load by its index among the files, which repeats a test point's number.
    document.lines.push(pointNumber ? line.replace(TEST_POINT, `$1 ${++document.pointCount}`) : line);
  }
  return documents.map((document) => document.lines);
}

interface Collector {
  results: TestResults;
  /** Failed test points other than suites, which is what a summary counts. */
  failureCount: number;
  /** tape names each assertion, and puts the name of the test in a comment before them. */
  hasNamesInComments: boolean;
}

function addTestPoint(collector: Collector, point: Result, suites: string[], childFailureCount: number | undefined) {
  const { results } = collector;
  const id = formatTestId(...suites, point.name);
  if (point.skip || point.todo) results.skipped.push(id);
  else if (point.ok) {
    if (childFailureCount === undefined) results.passed.push(id);
  } else {
    const { type, failureType = 'subtestsFailed', location } = point.diag ?? {};
    if (type !== 'suite') collector.failureCount++;
    if (childFailureCount && failureType === 'subtestsFailed') return;
    const file = typeof location === 'string' ? location.replace(/:\d+:\d+$/, '') : undefined;
    results.failed.push(file?.endsWith(id) ? file : formatTestId(file, id));
  }
}

const isTestPoint = (event: EventLog[number] | undefined) => event?.[0] === 'assert';

function collectEvents(collector: Collector, events: EventLog, suites: string[]) {
  const { results } = collector;
  let subtests: EventLog | undefined;
  let commentedName: string[] = [];
  for (const [type, value] of events) {
    if (type === 'child') subtests = value;
    else if (type === 'bailout') results.isComplete = false;
    else if (type === 'comment' && collector.hasNamesInComments) commentedName = [String(value).slice(1).trim()];
    else if (type === 'assert') {
      const point: Result = value;
      const previousCount = results.failed.length;
      const hasSubtests = subtests?.some(isTestPoint);
      if (subtests && hasSubtests) collectEvents(collector, subtests, [...suites, point.name]);
      const childFailureCount = hasSubtests ? results.failed.length - previousCount : undefined;
      addTestPoint(collector, point, [...suites, ...commentedName], childFailureCount);
      subtests = undefined;
    } else if (type === 'complete') {
      const { plan, count, failures }: FinalResults = value;
      if (plan.end !== count || failures.some((failure) => failure.tapError)) results.isComplete = false;
    }
  }
  // No test point closes these subtests, so the producer crashed.
  if (subtests) results.isComplete = false;
}

async function parseDocument(lines: string[]): Promise<TestResults> {
  const { Parser } = await import('tap-parser');
  const counts: Record<string, number> = {};
  for (const line of lines.slice(lines.findLastIndex((line) => TEST_POINT.test(line)) + 1)) {
    const [, name, count] = SUMMARY_LINE.exec(line) ?? [];
    if (name) counts[name] = Number(count);
  }
  const isNodeTest = 'duration_ms' in counts;
  const hasNamesInComments = lines.some((line) => /^# pass {2}\d+$/.test(line));
  const collector: Collector = { results: createResults(), failureCount: 0, hasNamesInComments };
  collectEvents(collector, Parser.parse(`${lines.join('\n')}\n`), []);
  const { results, failureCount } = collector;
  const { pass = results.passed.length, fail = failureCount, cancelled = 0, skipped = 0, todo = 0 } = counts;
  // node:test reports an uncaught error after a test has ended, and a coverage threshold, in a comment.
  const hasRunnerError = lines.some((line) =>
    /^# (Error|Warning): (.*(after the test|outside of a test)|[\d.]+% )/.test(line),
  );
  return {
    ...results,
    passedCount: pass,
    skippedCount: isNodeTest ? skipped + todo : results.skipped.length,
    isComplete: results.isComplete && fail + cancelled === failureCount && !hasRunnerError,
  };
}

export const parseTap: OutputParser = (lines) => Promise.all(splitDocuments(lines).map(parseDocument));
