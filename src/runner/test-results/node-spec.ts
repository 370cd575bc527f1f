// The `spec` reporter of node:test: a tree of results, a summary, then each failure again with its file.
import { createResults, formatTestId, type OutputParser, type TestResults } from './test-run.ts';

const TREE_LINE = /^( *)([▶✔✖﹣⚠]) (.*)$/;
const TIMED_TITLE = /^(.*) \([\d.]+ms\)( # .*)?$/;
const SUMMARY_LINE = /^ℹ (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) ([\d.]+)$/;
const FAILURE_LOCATION = /^test at (.+):\d+:\d+$/;

interface SpecRun {
  results: TestResults;
  /** The names of the open suites, by depth. */
  suites: string[];
  /** The ids of the tree's failures, by their text. The failure list repeats that text, duration included. */
  treeFailures: Map<string, string[]>;
  failedParentCount: number;
  /** The texts of the tree's failed leaves that the failure list has not repeated yet. */
  unlistedLeaves: Set<string>;
  counts: Record<string, number>;
}

const createRun = (): SpecRun => ({
  results: createResults(),
  suites: [],
  treeFailures: new Map(),
  failedParentCount: 0,
  unlistedLeaves: new Set(),
  counts: {},
});

function parseTitle(text: string) {
  const [, name, directive] = TIMED_TITLE.exec(text) ?? [];
  return { name: name ?? text, hasDuration: name !== undefined, hasDirective: !!directive };
}

function addTreeLine(run: SpecRun, depth: number, symbol: string, text: string) {
  const { name, hasDuration, hasDirective } = parseTitle(text);
  if (symbol === '▶' && !hasDuration) {
    run.suites = [...run.suites.slice(0, depth), name];
    return;
  }
  const id = formatTestId(...run.suites.slice(0, depth), name);
  const isParent = run.suites[depth] === name;
  if (isParent) run.suites.length = depth;
  if (symbol === '﹣' || hasDirective) run.results.skipped.push(id);
  else if (symbol === '✔') {
    if (!isParent && hasDuration) run.results.passed.push(id);
  } else {
    if (isParent) run.failedParentCount++;
    else if (hasDuration) run.unlistedLeaves.add(text);
    const ids = run.treeFailures.get(text) ?? [];
    ids.push(id);
    run.treeFailures.set(text, ids);
  }
}

function finishRun({ results, counts, failedParentCount, unlistedLeaves }: SpecRun): TestResults {
  const { pass, fail, cancelled = 0, skipped = 0, todo = 0, suites = 0 } = counts;
  if (pass === undefined || fail === undefined) return { ...results, isComplete: false };
  // The summary counts a test whose subtest failed, which the list omits, and no suite, which the list may have.
  const surplus = fail + cancelled - results.failed.length;
  const isComplete = results.isComplete && !unlistedLeaves.size && surplus <= failedParentCount && surplus >= -suites;
  return { ...results, passedCount: pass, skippedCount: skipped + todo, isComplete };
}

export const parseNodeSpec: OutputParser = (lines) => {
  const runs: SpecRun[] = [];
  /** The run whose summary has not ended yet. */
  let openRun: SpecRun | undefined;
  const startRun = () => {
    const run = createRun();
    runs.push(run);
    return run;
  };
  lines.forEach((line, index) => {
    const [, countName, count] = SUMMARY_LINE.exec(line) ?? [];
    if (countName) {
      if (countName === 'tests') openRun ??= startRun();
      if (openRun) openRun.counts[countName] = Number(count);
      if (countName === 'duration_ms') openRun = undefined;
      return;
    }
    const lastRun = runs.at(-1);
    // An uncaught error after a test has ended, or a coverage threshold.
    if (lastRun && /^ℹ (Error|Warning): /.test(line)) lastRun.results.isComplete = false;
    const [, indent = '', symbol, text = ''] = TREE_LINE.exec(line) ?? [];
    if (!symbol || text === 'failing tests:') return;
    const { name, hasDuration, hasDirective } = parseTitle(text);
    const file = FAILURE_LOCATION.exec(lines[index - 1] ?? '')?.[1];
    if (file && lastRun && !indent) {
      if (hasDirective) return;
      lastRun.unlistedLeaves.delete(text);
      const id = lastRun.treeFailures.get(text)?.shift() ?? name;
      lastRun.results.failed.push(id.endsWith(file) ? file : formatTestId(file, id));
      return;
    }
    // Indented lines after a summary are error messages, and other tools print these symbols without a duration.
    if (!indent && (symbol === '▶' || hasDuration)) openRun ??= startRun();
    if (openRun) addTreeLine(openRun, Math.floor(indent.length / 2), symbol, text);
  });
  const hasResults = ({ counts, treeFailures, results }: SpecRun) =>
    'tests' in counts || treeFailures.size > 0 || results.passed.length > 0;
  return runs.filter(hasResults).map(finishRun);
};
