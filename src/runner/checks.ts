import { treeOf } from '../git/commits.ts';
import { type CheckRecord, findCheckRecord, recordCheck } from '../team/check-results.ts';
import { GATE } from '../team/worktree-records.ts';
import { readTestResults } from './check-output.ts';
import { buildExhaustiveCommand } from './check-steps.ts';
import { type CommandResult, runProjectCommand, SetupFailure } from './commands.ts';
import { inGate } from './gate-tree.ts';
import type { Site } from './site.ts';
import type { TestResults } from './test-results/parse.ts';

/** A failure is believed for good the second time. One more look in between is what shows a flaky check. */
const SURE_FAILURES = 2;

export interface CheckResult extends CheckRecord<TestResults>, Pick<CommandResult, 'isVerdict'> {}

export interface CheckOptions {
  /** The trees that have failed in this round of bisecting. */
  failedTrees?: Set<string>;
  /** Continues after failing tests, so that the result can be compared with a red baseline. */
  isExhaustive?: boolean;
  /** Omits the search for JUnit reports, for a check that is known to write none. */
  skipsReports?: boolean;
}

/** Runs a command on exactly one commit's tree, unless that tree's result is known. Calls must not overlap. */
export type Checker = (commit: string | null, command: string, options?: CheckOptions) => Promise<CheckResult>;

export function checker(site: Site, worktreeName = GATE): Checker {
  const { store, repository, team } = site;

  async function runInDirectory(
    directory: string,
    command: string,
    { isExhaustive, skipsReports }: CheckOptions,
  ): Promise<CheckResult> {
    const startedAt = Date.now();
    const commandLine = isExhaustive ? buildExhaustiveCommand(command) : command;
    const result = await runProjectCommand(site, worktreeName, directory, commandLine, { label: `\`${command}\`` });
    const { passed, text, isVerdict } = result;
    return {
      passed,
      text,
      isVerdict,
      tests: isVerdict ? await readTestResults(result, { command, directory, startedAt, skipsReports }) : undefined,
    };
  }

  async function run(commit: string | null, command: string, options: CheckOptions): Promise<CheckResult> {
    if (!repository || !commit) return runInDirectory(team.root, command, options);
    try {
      return await inGate(site, repository, commit, ({ path }) => runInDirectory(path, command, options), worktreeName);
    } catch (error) {
      if (error instanceof SetupFailure)
        return { passed: false, text: `could not run. ${error.message}`, isVerdict: false };
      throw error;
    }
  }

  return async (commit, command, options = {}) => {
    const { failedTrees } = options;
    const tree = repository && commit ? await treeOf(repository, commit) : '';
    const known = tree ? await findCheckRecord<TestResults>(store, team.options, command, tree) : undefined;
    if (known && (known.passed || known.failureCount >= SURE_FAILURES || failedTrees?.has(tree)))
      return { ...known, isVerdict: true };
    const result = await run(commit, command, options);
    if (!result.isVerdict) return result;
    if (!result.passed) failedTrees?.add(tree);
    await store.write((tx) => recordCheck(tx, team.options, command, tree, result));
    return result;
  };
}
