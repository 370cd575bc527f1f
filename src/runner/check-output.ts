import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { childEnvironment, mask } from '../host/environment.ts';
import { runCommand } from '../host/processes.ts';
import { ifExists } from '../host/refusal.ts';
import { ripgrepPath } from '../host/ripgrep.ts';
import { selectFailedStepOutputs } from './check-steps.ts';
import type { CommandResult } from './commands.ts';
import { parseTestResults, type TestResults } from './test-results/parse.ts';

/** File modification times come from a coarser clock than `Date.now`. */
const CLOCK_TOLERANCE_MS = 20;

/** The JUnit reports under `directory` that were written since `startedAt`. Symbolic links are not followed. */
async function readJunitReports(directory: string, startedAt: number): Promise<string[]> {
  const filters = ['--glob=*.xml', '--glob=!node_modules', '--glob=!.git', '--max-filesize=50M'];
  const argv = [ripgrepPath(), '--no-config', '--no-ignore', '--hidden', ...filters, '-l', '<testsuites?[ >]', '.'];
  const { stdout } = await runCommand(argv, { cwd: directory, env: childEnvironment(), most: 4_000_000 });
  const reports: string[] = [];
  for (const path of stdout.split('\n').filter(Boolean).sort()) {
    const modifiedAt = (await ifExists(stat(join(directory, path))))?.mtimeMs ?? 0;
    if (modifiedAt >= startedAt - CLOCK_TOLERANCE_MS) reports.push(mask(await readFile(join(directory, path), 'utf8')));
  }
  return reports;
}

/**
 * The test results of one run of the check: from its output, or else from its JUnit reports. They are complete only if
 * every failed step names its failing tests.
 */
export async function readTestResults(
  { passed, output }: CommandResult,
  {
    command,
    directory,
    startedAt,
    skipsReports,
  }: { command: string; directory: string; startedAt: number; skipsReports?: boolean },
): Promise<TestResults | undefined> {
  const parseOutput = (text: string, junitReports: string[] = []) =>
    parseTestResults({ output: text, junitReports, directory, command });
  const printed = await parseOutput(output);
  // A JUnit report does not show that a run stopped early, so it never overrides the runner's own output.
  const results =
    printed || skipsReports ? printed : await parseOutput(output, await readJunitReports(directory, startedAt));
  const failedSteps = passed ? [] : selectFailedStepOutputs(output);
  if (!results || failedSteps.every((text) => text === output)) return results;
  const stepResults = await Promise.all(failedSteps.map((text) => parseOutput(text)));
  const isExplained = printed ? stepResults.every((step) => step?.isComplete) : failedSteps.length === 1;
  return { ...results, isComplete: results.isComplete && isExplained };
}
