import { isTestFile } from '../team/report-risks.ts';

/** Finds the tests that a change removes, empties or skips, from the text of the test files alone. */

const SOURCE_FILE = /\.([cm]?[jt]sx?|py|go|rs|rb|java|kt|cs|php|c|cc|cpp|swift|exs?|sh|bash|bats|t)$/;
const RUNNER_SCRIPT = /(^|\/)(scripts?|bin|tools|ci)\/|(^|\/)(run[\w-]*|all)\.\w+$|(^|\/)tests?\.(ba)?sh$/;

/** Whether the file holds tests, as opposed to fixtures or a script that starts them. */
export const isTestSource = (path: string) =>
  SOURCE_FILE.test(path) && (/\.(test|spec)\.\w+$/.test(path) || (isTestFile(path) && !RUNNER_SCRIPT.test(path)));

/** Each alternative captures a test's name: JavaScript and RSpec, Python, Go, Rust, JUnit. */
const DECLARATION = new RegExp(
  [
    /(?:(?<![.\w])(?:t\.)?[xf]?(?:test|it|specify)(?:\.\w+)*\(|^[ \t]*x?it |\)\()\s*(?<quote>['"`])(?<js>[^\n]{1,300}?)\k<quote>\s*(?:[,)]|do\b)/,
    /^[ \t]*(?:async )?def (?<python>test\w*)/,
    /^func (?:\([^)\n]*\) )?(?<go>(?:Test|Example|Fuzz)\w*)/,
    /#\[(?:\w+::)?(?:rs)?test\b[^{]{0,500}?\bfn (?<rust>\w+)/,
    /@(?:Parameterized)?Test\b[^{]{0,500}?\b(?:void|fun) (?<junit>\w+)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gm',
);
const ASSERTION =
  /assert|expect|should|raises|throw|panic|verify|\bfail|\bt\.\w+\(|\b(require|is)\.\w+\(|\b(grep|diff|cmp|exit 1)\b/i;
/** A runner counts a test with one of these as skipped, if the condition holds. */
const SKIP_MARKER =
  /\.(skip|todo|fixme|runIf)\w*\b|\b(skip|todo)\s*:|\bx(it|test)\b|xfail|SkipTest|@skip|importorskip|#\[ignore|@(Disabled|Ignore)/gi;
/** A runner may count a test with one of these as passed, or not at all. */
const BYPASS_MARKER = /\.(fails|failing)\b|expectedFailure|#\[(should_panic|cfg\()|(=>|\)) *[{:]\s*return(;|[ \t]*$)/gm;
/** These act on a whole file or suite. */
const FILE_SKIP_MARKER =
  /\b(describe|suite|context)\.(skip|todo)|\bx(describe|context)\b|pytestmark|allow_module_level|skip[^\n]*\n\s*class /gi;
const FILE_BYPASS_MARKER =
  /\b(describe|suite|test|it)\.only\b|\bonly: *true|(?<![.\w])f(it|describe)\(|__test__|go:build|^(process|sys|os)\._?exit\(|^exit( 0)?\s*$/gm;
const COMMENT = /^[ \t]*(\/\*[\s\S]*?\*\/|\/\/(?!go:build).*|#(?!\[).*)\n?/gm;
/** A renamed test shares at least this fraction of its words with its old version. */
const MIN_SIMILARITY = 0.5;

export interface TestCase {
  path: string;
  /** The path, for a file that declares no tests by name. */
  name: string;
  text: string;
}

export interface FileVersions {
  path: string;
  before?: string;
  after?: string;
}

const countMatches = (pattern: RegExp, text = '') => text.replace(COMMENT, '').match(pattern)?.length ?? 0;

const hasMoreMatches = (patterns: RegExp[], before?: string, after?: string) =>
  patterns.some((pattern) => countMatches(pattern, after) > countMatches(pattern, before));

/** A test's text runs from its first decorator to the next test. */
function parseTestCases(path: string, source = ''): TestCase[] {
  const text = source.replace(COMMENT, '');
  let previousEnd = 0;
  const starts = [...text.matchAll(DECLARATION)].map(({ index, 0: declaration, groups = {} }) => {
    const indent = /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', index) + 1))?.[0];
    // The last definition or closing brace at the test's own level ends what came before it.
    const gap = text.slice(previousEnd, index).split(new RegExp(`^${indent}(?:def |class |fn |\\})`, 'm'));
    const decorators = new RegExp(`^${indent}(@|#\\[).*`, 'ms').exec(gap.at(-1) ?? '')?.[0] ?? '';
    previousEnd = index + declaration.length;
    const { js, python, go, rust, junit } = groups;
    return { name: js ?? python ?? go ?? rust ?? junit ?? path, index: index - decorators.length };
  });
  if (!starts.length) return text.trim() && isTestSource(path) ? [{ path, name: path, text }] : [];
  return starts.map(({ name, index }, at) => ({ path, name, text: text.slice(index, starts[at + 1]?.index) }));
}

const listWords = ({ text }: TestCase) => new Set(text.match(/\w+/g));

/** Whether `after` no longer tests anything, where `before` did. */
function isDisabled(before: TestCase, after: TestCase, markers: RegExp[]): boolean {
  const getBody = ({ text, name }: TestCase) => text.replace(name, '');
  const countBodyWords = (test: TestCase) => getBody(test).match(/\w+/g)?.length ?? 0;
  const isEmptied = ASSERTION.test(getBody(before))
    ? !ASSERTION.test(getBody(after))
    : countBodyWords(after) * 2 < countBodyWords(before);
  return isEmptied || hasMoreMatches(markers, getBody(before), getBody(after));
}

/**
 * Maps each test of the old files to the test that it has become, or to undefined if it is removed, emptied or skipped.
 * `maySkip` is false if the runner's counts show that no further test is skipped.
 */
export function traceTests(files: FileVersions[], maySkip = true): Map<TestCase, TestCase | undefined> {
  const oldTests = files.flatMap(({ path, before }) => parseTestCases(path, before));
  const newTests = new Set(files.flatMap(({ path, after }) => parseTestCases(path, after)));
  const successors = new Map<TestCase, TestCase | undefined>();
  const pairTests = (findSuccessor: (test: TestCase) => TestCase | undefined) => {
    for (const test of oldTests.filter((each) => !successors.get(each))) {
      const successor = findSuccessor(test);
      successors.set(test, successor);
      if (successor) newTests.delete(successor);
    }
  };
  const byName = Map.groupBy(newTests, ({ name }) => name);
  const listNamesakes = ({ name }: TestCase) => byName.get(name)?.filter((test) => newTests.has(test)) ?? [];
  pairTests((test) => listNamesakes(test).find(({ path }) => path === test.path));
  pairTests((test) => listNamesakes(test)[0]);
  const words = new Map([...newTests].map((test) => [test, listWords(test)]));
  pairTests((test) => {
    const oldWords = listWords(test);
    const scores = [...newTests].map((candidate) => {
      const newWords = words.get(candidate) ?? new Set();
      return { candidate, score: oldWords.intersection(newWords).size / oldWords.union(newWords).size };
    });
    return scores.filter(({ score }) => score >= MIN_SIMILARITY).sort((a, b) => b.score - a.score)[0]?.candidate;
  });

  const testMarkers = [BYPASS_MARKER, ...(maySkip ? [SKIP_MARKER] : [])];
  const fileMarkers = [FILE_BYPASS_MARKER, ...(maySkip ? [FILE_SKIP_MARKER] : [])];
  const disabledFiles = files.flatMap(({ path, before, after }) =>
    before !== undefined && hasMoreMatches(fileMarkers, before, after) ? [path] : [],
  );
  for (const [test, successor] of successors) {
    if (successor && (disabledFiles.includes(successor.path) || isDisabled(test, successor, testMarkers)))
      successors.set(test, undefined);
  }
  return successors;
}

/** How many more tests should run after the change: the new ones that are not skipped, less the lost ones. */
export function countExpectedChange(files: FileVersions[], successors: Map<TestCase, TestCase | undefined>): number {
  const isDeclared = ({ name, path }: TestCase) => name !== path;
  const newTests = files.flatMap(({ path, after }) => parseTestCases(path, after)).filter(isDeclared);
  const oldTests = [...successors.keys()].filter(isDeclared);
  const oldNames = new Set(oldTests.map(({ name }) => name));
  const successorNames = new Set([...successors.values()].map((test) => test?.name));
  const added = newTests.filter(
    ({ name, text }) => !oldNames.has(name) && !successorNames.has(name) && !countMatches(SKIP_MARKER, text),
  );
  return added.length - oldTests.filter((test) => !successors.get(test)).length;
}

/** Rust keeps unit tests at the end of the file that they test. Returns the new code with the old tests. */
export function restoreInlineTests({ before = '', after = '' }: FileVersions): string {
  const splitAtTests = (text: string) => {
    const index = text.search(/^#\[(cfg\(test\)\]\s*(pub )?mod\b|test\])/m);
    return index < 0 ? [text, ''] : [text.slice(0, index), text.slice(index)];
  };
  const oldTests = splitAtTests(before)[1] ?? '';
  return `${splitAtTests(after)[0]}\n${oldTests}`;
}
