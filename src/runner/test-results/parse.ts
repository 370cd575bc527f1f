import { pathToFileURL } from 'node:url';
import { parseCargo } from './cargo.ts';
import { parseGo } from './go.ts';
import { parseJest } from './jest.ts';
import { parseJunitReport, parsePrintedJunit } from './junit.ts';
import { parseMocha } from './mocha.ts';
import { parseNodeSpec } from './node-spec.ts';
import { parsePytest } from './pytest.ts';
import { hasRunError } from './run-errors.ts';
import { parseTap } from './tap.ts';
import { countFailedTasks, splitTaskOutputs, type TaskOutput } from './task-output.ts';
import { formatTestId, mapTestIds, mergeResults, type OutputParser, type TestResults } from './test-run.ts';
import { parseUnittest } from './unittest.ts';
import { parseVitest } from './vitest.ts';

export type { TestResults };

const OUTPUT_PARSERS: OutputParser[] = [
  parseTap,
  parseNodeSpec,
  parseJest,
  parseVitest,
  parseMocha,
  parsePytest,
  parseUnittest,
  parseGo,
  parseCargo,
  parsePrintedJunit,
];

/** Longer lines lose their middle, which bounds the cost of the parsers' patterns. Both ends carry their markers. */
const MAX_LINE_LENGTH = 2000;

const truncateLine = (line: string) =>
  line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH / 2)}…${line.slice(-MAX_LINE_LENGTH / 2)}` : line;

async function parseTaskOutput({ name, lines }: TaskOutput): Promise<TestResults[]> {
  const runs = (await Promise.all(OUTPUT_PARSERS.map((parse) => parse(lines)))).flat();
  return runs.map((run) => mapTestIds(run, (id) => formatTestId(name, id)));
}

/** Removes what differs between two runs: the worktree's path, and addresses in the `repr` of a Python parameter. */
function createIdNormalizer(directory: string) {
  const directoryUrl = pathToFileURL(directory).href;
  return (id: string) =>
    id
      .replaceAll(`${directoryUrl}/`, '')
      .replaceAll(`${directory}/`, '')
      .replaceAll(directory, '.')
      .replace(/ at 0x[\da-f]+>/g, '>');
}

/**
 * Reads the test results of one check. Returns undefined if no format is recognised. A result with no failure is never
 * complete, since it cannot explain a failing exit. A test that both the output and a report name is listed twice.
 */
export async function parseTestResults(input: {
  /** The merged stdout and stderr, without control sequences. */
  output: string;
  /** The texts of the XML files that the check wrote. */
  junitReports: string[];
  /** The worktree in which the check ran. */
  directory: string;
  /** The check's command, for the fail-fast options that leave no trace in the output. */
  command?: string;
}): Promise<TestResults | undefined> {
  const lines = input.output.split(/\r?\n/).map(truncateLine);
  const tasks = splitTaskOutputs(lines);
  const runsByTask = await Promise.all([...tasks.map(parseTaskOutput), ...input.junitReports.map(parseJunitReport)]);
  const runs = runsByTask.flat();
  if (!runs.length) return undefined;
  const results = mapTestIds(mergeResults(runs), createIdNormalizer(input.directory));
  const countFailing = (groups: TestResults[][]) =>
    groups.filter((group) => group.some((run) => run.failed.length)).length;
  // A task may both print and write its failures, so the two sources do not add up.
  const explainedTaskCount = Math.max(
    countFailing(runsByTask.slice(0, tasks.length)),
    countFailing(runsByTask.slice(tasks.length)),
  );
  const isComplete =
    results.isComplete &&
    explainedTaskCount >= Math.max(1, countFailedTasks(lines)) &&
    !tasks.some((task) => hasRunError(task.lines, input.command ?? ''));
  return { ...results, isComplete };
}
