export interface TestResults {
  /**
   * One id for each failure, repeated if two tests share it. Stable between runs and between worktrees: no durations,
   * ordinals, line numbers or absolute paths. It includes the file, package and suite where the output gives them.
   * A file that fails to load or compile is a failure too.
   */
  failed: string[];
  /**
   * The same ids, for runners and modes that print them. node:test prints the file of a failure only, so there the id
   * in `passed` and `skipped` is the id in `failed` without its file.
   */
  passed: string[];
  skipped: string[];
  /** From the runners' own summaries, added up over all runs; undefined where the output has no count (`go test`). */
  passedCount?: number;
  skippedCount?: number;
  /**
   * False unless `failed` is known to explain a failing exit: false when the runner's own failure count differs, when
   * it crashed or stopped early, or reported an error outside any test.
   */
  isComplete: boolean;
}

/** Returns one result for each run of its format in `lines`, and none if the format is absent. */
export type OutputParser = (lines: string[]) => TestResults[] | Promise<TestResults[]>;

export const createResults = (): TestResults => ({ failed: [], passed: [], skipped: [], isComplete: true });

/** The result of a run that started and printed no summary. */
export const createCrashResults = (): TestResults => ({ ...createResults(), isComplete: false });

export const formatTestId = (...parts: (string | undefined)[]) => parts.filter(Boolean).join(' > ');

export function mapTestIds(results: TestResults, transform: (id: string) => string): TestResults {
  const { failed, passed, skipped } = results;
  return { ...results, failed: failed.map(transform), passed: passed.map(transform), skipped: skipped.map(transform) };
}

function sumCounts(counts: (number | undefined)[]) {
  const known = counts.filter((count) => count !== undefined);
  return known.length ? known.reduce((sum, count) => sum + count) : undefined;
}

export function mergeResults(runs: TestResults[]): TestResults {
  return {
    failed: runs.flatMap((run) => run.failed),
    passed: runs.flatMap((run) => run.passed),
    skipped: runs.flatMap((run) => run.skipped),
    passedCount: sumCounts(runs.map((run) => run.passedCount)),
    skippedCount: sumCounts(runs.map((run) => run.skippedCount)),
    isComplete: runs.every((run) => run.isComplete),
  };
}

/** Splits `lines` before each line for which `isStart` holds. Lines before the first such line are dropped. */
export function splitBefore(lines: string[], isStart: (line: string, index: number) => boolean): string[][] {
  const sections: string[][] = [];
  lines.forEach((line, index) => {
    if (isStart(line, index)) sections.push([]);
    sections.at(-1)?.push(line);
  });
  return sections;
}

/** Splits `lines` after each line for which `isEnd` holds. `rest` is what follows the last such line. */
export function splitAfter(
  lines: string[],
  isEnd: (line: string) => boolean,
): { sections: string[][]; rest: string[] } {
  const sections: string[][] = [];
  let rest: string[] = [];
  for (const line of lines) {
    rest.push(line);
    if (!isEnd(line)) continue;
    sections.push(rest);
    rest = [];
  }
  return { sections, rest };
}

/** Returns the first capture group of `pattern` for each line that matches. */
export const captureAll = (lines: string[], pattern: RegExp) => lines.flatMap((line) => pattern.exec(line)?.[1] ?? []);

/** Returns the counts of a summary such as `2 failed, 1 passed` by their labels. */
export function parseCounts(summary: string): Record<string, number> {
  const matches = summary.matchAll(/\b(\d+) ([a-z]+)/g);
  return Object.fromEntries([...matches].map(([, count, label]) => [label, Number(count)]));
}

/**
 * Jest and Vitest list a test once for each of its errors. Returns one id for each of `expectedCount` failed tests, or
 * undefined if `ids` does not determine them.
 */
export function matchFailureCount(ids: string[], expectedCount: number): string[] | undefined {
  return [ids, [...new Set(ids)]].find((candidate) => candidate.length === expectedCount);
}
