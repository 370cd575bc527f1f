// The fixtures are outputs of the real tools, without stack frames and with the project's directory as /project.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseTestResults } from '../src/runner/test-results/parse.ts';

const readFixture = (name: string) => readFileSync(new URL(`fixtures/test-output/${name}`, import.meta.url), 'utf8');
const readOutput = (name: string) => readFixture(`${name}.txt`);
const parseOutput = (output: string, command?: string) =>
  parseTestResults({ output, junitReports: [], directory: '/project', command });
const parseReport = (xml: string) => parseTestResults({ output: '', junitReports: [xml], directory: '/project' });

const NODE_FAILURES = [
  'test/a.test.js > fails # here (1ms)',
  'test/a.test.js > outer > inner > breaks',
  'test/a.test.js > parent > child bad',
  'test/b.test.js',
];
const JEST_FAILURES = ['fails', 'outer > inner > breaks', 'twice > errors'].map((name) => `j/a.test.js > ${name}`);
const VITEST_FAILURES = ['v/b.test.mjs', ...JEST_FAILURES.map((id) => id.replace('j/a.test.js', 'v/a.test.mjs'))];
const PYTEST_FAILURES = ['test_fails', 'TestOuter::test_param[a - b]', 'test_error'].map(
  (name) => `tests/test_a.py::${name}`,
);
const PYTEST_SUBTEST_FAILURES = ['tests/test_a.py::test_sub', 'tests/test_a.py::test_sub [m] (i=1)'];
const UNITTEST_FAILURES = [
  ...['error', 'fails', 'sub (i=1)', 'sub (i=2)', 'unexpected'].map((name) => `test_u.A.test_${name}`),
  'test_u.B.setUpClass',
  'unittest.loader._FailedTest.test_v',
];
// `TestFake` is text in the message of `TestFails`: printed text can add a failure, and cannot remove one.
const GO_FAILURES = ['TestFails', 'TestFake', 'TestTable/two'].map((name) => `example.com/m/a > ${name}`);
const formatWorkspaceFailures = (...names: string[]) => names.map((name) => `${name} > x.test.js > works`);

describe('a run that finished', () => {
  test.each<[string, string[], number | undefined, number | undefined]>([
    ['node-tap', NODE_FAILURES, 3, 2],
    ['node-spec', NODE_FAILURES, 3, 2],
    ['tape', ['products > should be strictly equal'], 1, 0],
    ['jest', ['j/b.test.js', ...JEST_FAILURES], 3, 2],
    ['jest-verbose', JEST_FAILURES, 3, 2],
    ['jest-21-files', ['many/t1.test.js > same', 'many/t1.test.js > same'], 20, 0],
    ['vitest', VITEST_FAILURES, 3, 2],
    ['vitest-verbose', VITEST_FAILURES, 3, 2],
    ['mocha', ['fails', 'outer > inner > breaks'], 2, 1],
    ['pytest-v', [...PYTEST_FAILURES, ...PYTEST_SUBTEST_FAILURES], 2, 2],
    // A test in these two prints `1 passed in 0.01s`.
    ['pytest', [...PYTEST_FAILURES, ...PYTEST_SUBTEST_FAILURES], 2, 2],
    ['pytest-q', PYTEST_FAILURES, 2, 2],
    ['unittest', UNITTEST_FAILURES, 2, 1],
    ['unittest-v', UNITTEST_FAILURES, 2, 1],
    ['go', [...GO_FAILURES, 'example.com/m/c'], undefined, undefined],
    ['go-v', GO_FAILURES, 3, 1],
    [
      'cargo',
      [
        'sample > src/lib.rs > tests::fails',
        'sample > src/lib.rs > tests::panics',
        'api > tests/api.rs > fails',
        'sample > src/lib.rs - one',
      ],
      1,
      1,
    ],
    ['cargo-q', ['--lib > tests::fails', '--lib > tests::panics'], 1, 1],
    ['npm-workspaces', formatWorkspaceFailures('@s/a', '@s/c'), 1, 0],
    ['pnpm-sequential', formatWorkspaceFailures('@s/a', '@s/c'), 1, 0],
    ['pnpm-no-bail', formatWorkspaceFailures('packages/a test', 'packages/c test'), 1, 0],
    ['turbo-continue', formatWorkspaceFailures('@s/a:test', '@s/c:test'), 1, 0],
  ])('%s gives its failures and counts', async (name, failed, passedCount, skippedCount) => {
    const results = await parseOutput(readOutput(name));
    expect(results?.failed.toSorted()).toEqual(failed.toSorted());
    expect(results).toMatchObject({ passedCount, skippedCount, isComplete: true });
  });

  test.each([
    ['node-tap', 'outer > inner > works', 'outer > skipped'],
    ['node-spec', 'outer > inner > works', 'outer > skipped'],
    ['jest-verbose', 'j/a.test.js > outer > inner > works', 'j/a.test.js > outer > skipped'],
    ['vitest-verbose', 'v/a.test.mjs > outer > inner > works', 'v/a.test.mjs > outer > skipped'],
    ['mocha', 'outer > inner > works', 'outer > skipped'],
    ['pytest-v', 'tests/test_a.py::TestOuter::test_param[c]', 'tests/test_a.py::test_skipped'],
    ['unittest-v', 'test_u.A.test_doc', 'test_u.A.test_skipped'],
    ['go-v', 'example.com/m/a > TestTable/one_case', 'example.com/m/a > TestSkip'],
    ['cargo', 'sample > src/lib.rs > tests::adds', 'sample > src/lib.rs > tests::skipped'],
  ])('%s names passed and skipped tests', async (name, passedId, skippedId) => {
    const results = await parseOutput(readOutput(name));
    expect(results?.passed).toContain(passedId);
    expect(results?.skipped).toContain(skippedId);
  });

  test.each(['node-tap-hooks', 'node-spec-hooks'])('%s lists a parent only for an error of its own', async (name) => {
    const names = [
      'hooked > one',
      'hooked',
      'afterhook > bad',
      'afterhook',
      'throws',
      'parent2 > child bad',
      'parent2',
      'slow',
    ];
    const results = await parseOutput(readOutput(name));
    expect(results?.failed).toEqual([...names.map((name) => `x/c.js > ${name}`), 'x/d.js > known']);
  });

  test('pytest -v names its failures without the short summary', async () => {
    const output = readOutput('pytest-xdist-coverage').replace(/^FAIL(ED)? .*\n/gm, '');
    expect(await parseOutput(output)).toMatchObject({ failed: ['tests/test_a.py::test_fails'], isComplete: true });
  });

  test('the runs of several runners in one output add up', async () => {
    const outputs = [
      'node-tap',
      'node-spec',
      'node-spec',
      'tape',
      'jest',
      'vitest',
      'mocha',
      'mocha',
      'pytest-v',
      'unittest',
      'go',
      'cargo',
    ].map(readOutput);
    const separate = await Promise.all(outputs.map((output) => parseOutput(output)));
    const combined = await parseOutput(outputs.join(''));
    expect(combined?.failed.toSorted()).toEqual(separate.flatMap((results) => results?.failed).toSorted());
    expect(combined?.passedCount).toBe(separate.reduce((sum, results) => sum + (results?.passedCount ?? 0), 0));
    expect(combined?.isComplete).toBe(true);
  });

  test('megabytes of output and long lines do not change the result', async () => {
    const noise = `${'a:b (c) [d] - '.repeat(100_000)}\n${'a line that a test printed\n'.repeat(100_000)}`;
    const results = await parseOutput(noise + readOutput('node-tap') + noise);
    expect(results).toMatchObject({ failed: NODE_FAILURES, isComplete: true });
  });
});

describe('a result is incomplete', () => {
  test.each([
    'node-tap-hooks',
    'node-spec-hooks',
    'node-tap-coverage',
    'node-spec-coverage',
    'jest-bail',
    'jest-coverage',
    'vitest-bail',
    'vitest-unhandled',
    'vitest-coverage',
    'mocha-hook',
    'mocha-imitation',
    'pytest-x',
    'pytest-collection-error',
    'pytest-xdist-coverage',
    'go-panic',
    'go-exit',
    'cargo-abort',
    'pnpm',
    'turbo',
    'concurrently',
  ])('for %s', async (name) => {
    const results = await parseOutput(readOutput(name));
    expect(results?.failed.length).toBeGreaterThan(0);
    expect(results?.isComplete).toBe(false);
  });

  test.each([
    ['mocha-bail', 'mocha -b test'],
    ['unittest-failfast', 'python -m unittest discover -vf'],
    ['go', 'go test -failfast ./...'],
  ])('for %s with the fail-fast option in the command or in its echo', async (name, command) => {
    expect(await parseOutput(readOutput(name), command)).toMatchObject({ isComplete: false });
    expect(await parseOutput(`> test\n> ${command}\n${readOutput(name)}`)).toMatchObject({ isComplete: false });
  });

  test.each(['node-tap', 'node-spec', 'jest', 'vitest', 'pytest-v', 'go-v', 'cargo'])(
    'when a second run of %s ends before its summary',
    async (name) => {
      const output = readOutput(name);
      expect(await parseOutput(output + output.slice(0, output.length / 3))).toMatchObject({ isComplete: false });
    },
  );

  test.each<[string, RegExp]>([
    ['node-tap', /^not ok 2 - fails.*\n/m],
    ['node-spec', /^test at test\/a.test.js:4:1\n.*\n/m],
    ['jest', /^ {2}● twice.*\n/gm],
    ['vitest', /^ FAIL .* > errors\n/gm],
    ['mocha', /^ {2}1\) fails:\n/m],
    ['pytest-q', /^(ERROR tests|_+ ERROR at).*\n/gm],
    ['unittest', /^FAIL: test_fails.*\n/m],
    ['cargo', /^ {4}tests::panics\n/m],
  ])('when %s counts a failure that it does not name', async (name, entry) => {
    expect(await parseOutput(readOutput(name).replace(entry, ''))).toMatchObject({ isComplete: false });
  });

  test('when a workspace fails without a test report', async () => {
    const output = `${readOutput('npm-workspaces')}\n> @s/d@1.0.0 test\n> false\n\nnpm error workspace @s/d@1.0.0\n`;
    expect(await parseOutput(output)).toMatchObject({ isComplete: false });
  });

  test('when no test failed', async () => {
    expect(await parseOutput('1..1\nok 1 adds\n')).toMatchObject({ passed: ['adds'], isComplete: false });
  });
});

describe('JUnit XML', () => {
  test('gives each failed test once, with its suite and class', async () => {
    const vitest = await parseReport(readFixture('vitest.xml'));
    expect(vitest?.failed.toSorted()).toEqual(VITEST_FAILURES.toSorted());
    expect(vitest).toMatchObject({ passedCount: 3, skippedCount: 2, isComplete: true });
    const pytest = await parseReport(readFixture('pytest.xml'));
    expect(pytest?.failed).toContain('pytest > tests.test_a > test_error');
    expect(pytest).toMatchObject({ passedCount: 2, skippedCount: 2, isComplete: true });
  });

  test('is read from the output too', async () => {
    expect(await parseOutput(readFixture('vitest.xml'))).toEqual(await parseReport(readFixture('vitest.xml')));
  });

  test('is incomplete when it is truncated, or counts more failures than it lists', async () => {
    const xml = readFixture('vitest.xml');
    expect(await parseReport(xml.slice(0, xml.indexOf('</testsuite>')))).toMatchObject({ isComplete: false });
    expect(await parseReport(xml.replace('errors="0"', 'errors="9"'))).toMatchObject({ isComplete: false });
  });
});

test('other output and other XML give no result', async () => {
  expect(
    await parseOutput('✖ 3 problems (3 errors, 0 warnings)\nFAIL something\nok\n2 files in 0.1s\n'),
  ).toBeUndefined();
  expect(await parseReport('<coverage line-rate="1"/>')).toBeUndefined();
});
