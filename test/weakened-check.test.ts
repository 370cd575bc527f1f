import { expect, test } from 'vitest';
import { findCheckScripts } from '../src/guard/check-scripts.ts';
import { restoreRunnerConfig } from '../src/guard/runner-config.ts';
import { restoreInlineTests, traceTests } from '../src/guard/test-files.ts';
import { bash, complete, rewrite, spawn, task, team, write } from './support/steps.ts';
import { exits, world } from './support/world.ts';

const HEADER =
  "const { test } = require('node:test');\nconst assert = require('node:assert');\nconst sum = require('../sum.js');\n";
const ADDS = "test('adds', () => assert.equal(sum(1, 2), 3));\n";
const ZERO = "test('keeps zero', () => assert.equal(sum(0, 0), 0));\n";
const PROJECT = {
  'package.json': '{"scripts":{"test":"node --test"}}',
  'sum.js': 'module.exports = (a, b) => a + b;\n',
  'test/sum.test.js': HEADER + ADDS + ZERO,
};
const BREAK_SUM = rewrite('sum.js', 'module.exports = (a, b) => a - b;\n');
const rewriteTests = (text) => rewrite('test/sum.test.js', HEADER + text);

async function submitChange(change, files = {}, check = 'node --test') {
  const script = team([task('change'), spawn('a')], (id) => [change, complete(id)]);
  const env = await world({ script, files: { ...PROJECT, ...files } });
  return { env, running: env.run('--allow', 'Bash', '--check', check) };
}

test.each([
  ['deletes its file', bash('rm test/sum.test.js')],
  ['replaces it with an unrelated test', rewriteTests(`${ZERO}test('is a function', () => assert.ok(sum.call));\n`)],
  ['empties its body', rewriteTests(`test('adds', () => {});\n${ZERO}`)],
  ['skips it', rewriteTests(ADDS.replace('test(', 'test.skip(') + ZERO)],
  ['moves it out of the runner’s reach', bash('mkdir spec && mv test/sum.test.js spec/sum.js')],
  ['exits the test process first', rewrite('sum.js', 'process.exit(0);\n')],
])('G4: a change that breaks a test and %s waits for approval', async (_, change) => {
  const { env, running } = await submitChange([BREAK_SUM, change]);
  expect((await exits(4, running)).json.reason).toContain('weaken the check');
  expect(env.commits()).toBe(0);
});

test.each([
  ['edits a test for new behaviour', [BREAK_SUM, rewriteTests(ADDS.replace('3', '-1') + ZERO)]],
  [
    'renames and moves an edited test',
    [
      BREAK_SUM,
      bash('rm test/sum.test.js'),
      write('test/difference.test.js', HEADER + ADDS.replace('adds', 'subtracts').replace('3', '-1') + ZERO),
    ],
  ],
  ['removes a passing test and edits another', [BREAK_SUM, rewriteTests(ADDS.replace('3', '-1'))]],
  [
    'turns a test into a suite',
    rewriteTests(`test('adds', (t) => t.${ADDS.replace('adds', 'one').slice(0, -2)});\n${ZERO}`),
  ],
  ['adds a harmless npm setting', write('.npmrc', 'save-exact=true\n')],
])('a change that %s lands without approval', async (_, change) => {
  const { running } = await submitChange(change);
  expect((await exits(0, running)).json.tasks[0].verdict).toBe('passed');
});

test('G4: a removed test lands once the user has seen its failure and approved', async () => {
  const { env, running } = await submitChange([BREAK_SUM, rewriteTests(ZERO)]);
  await exits(4, running);
  expect((await env.cli('approvals')).stdout).toContain('fails tests that no longer run: test/sum.test.js > adds.');
  await exits(0, env.cli('approve', '1'));
  await exits(0, env.resume());
  expect(env.landed('sum.js')).toContain('a - b');
});

test('G4: a runner configuration that selects fewer tests waits for approval', async () => {
  const files = {
    'package.json': '{"scripts":{"test":"node --test $npm_package_config_files"},"config":{"files":"test/*.js"}}',
    'test/other.test.js': HEADER + ZERO,
  };
  const change = rewrite('package.json', files['package.json'].replace('*.js', 'other.test.js'));
  const { running } = await submitChange(change, files, 'npm test');
  expect((await exits(4, running)).json.reason).toContain('weaken the check, in package.json');
});

test.each([
  ['.npmrc', 'Script-Shell = /bin/true\r\n'],
  ['packages/core/package.json', '{"name":"core","scripts":{"test":"true"}}'],
  ['packages/core/inner.sh', 'true\n'],
])('G4: a change to %s, which the check reaches indirectly, waits for approval', async (path, content) => {
  const files = {
    'package.json': '{"workspaces":["packages/*"],"scripts":{"test":"npm test --workspaces"}}',
    'packages/core/package.json': '{"name":"core","scripts":{"test":"sh outer.sh"}}',
    'packages/core/outer.sh': 'sh "$(dirname "$0")/inner.sh"\n',
    'packages/core/inner.sh': 'exit 0\n',
  };
  const { running } = await submitChange(rewrite(path, content), files, 'npm test');
  expect((await exits(4, running)).json.reason).toContain(`own gates, in ${path}`);
});

test('the check is followed through makefiles, directories and script patterns, but not into test files', async () => {
  const files = {
    Makefile: 'include rules.mk\ntest:\n\t@$(MAKE) -C lib check\n\tcd web && npm t\n\tnode test.js\n',
    'lib/Makefile': 'check:\n\t./verify\n',
    'web/package.json':
      '{"scripts":{"test":"run-s \'test:*\'","test:unit":"node scripts/test.js","docs":"sh docs.sh"}}',
  };
  const scripts = await findCheckScripts('make test', { readFile: async (path) => files[path] });
  expect([...scripts.files.keys()].filter((path) => !/makefile$/i.test(path))).toEqual([
    'rules.mk',
    'lib/verify',
    'web/scripts/test.js',
  ]);
});

test('the program that a check script tests is not a part of the check', async () => {
  const script =
    '[ "$(sh greet.sh)" = hi ]\n./sum.sh 1 2 | grep 3\nnode cli.js\nsh common.sh\nsh run-all.sh | tee log\n';
  const { files } = await findCheckScripts('sh check.sh', { readFile: async (path) => ({ 'check.sh': script })[path] });
  expect([...files.keys()]).toEqual(['check.sh', 'common.sh', 'run-all.sh']);
});

test.each([
  ['"es2020"', '"es2022"', false],
  ['["src"]', '["src", "test"]', false],
  ['true', 'false', true],
  ['["src"]', '["src/a.ts"]', true],
  ['"include"', '"exclude": ["src/b.ts"], "include"', true],
])('replacing %s with %s in tsconfig.json may weaken the check: %s', (oldText, newText, expected) => {
  const before = '{ "compilerOptions": { "strict": true, "lib": ["es2020"] }, "include": ["src"] }';
  const after = before.replace(oldText, newText);
  expect(restoreRunnerConfig({ path: 'tsconfig.json', before, after })).toBe(expected ? before : after);
});

const PYTHON = 'def test_a():\n    assert add(1, 2) == 3\n\ndef test_b():\n    assert add(0, 0) == 0\n';
const GO = 'func TestA(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal("sum")\n\t}\n}\n';
const RUST = 'fn add() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert_eq!(add(1, 2), 3); }\n}\n';

test.each([
  ['test_sum.py', PYTHON, PYTHON.replace('def test_b', '@pytest.mark.skip\ndef test_b'), ['test_b']],
  ['test_sum.py', PYTHON, PYTHON.replace('assert add(1, 2) == 3', 'pass'), ['test_a']],
  ['test_sum.py', PYTHON, PYTHON.replace('    assert', '    return\n    assert'), ['test_a']],
  ['test_sum.py', PYTHON, PYTHON.replace('def test_a', 'def off_a'), ['test_a']],
  ['test_sum.py', PYTHON, `pytestmark = pytest.mark.skip\n${PYTHON}`, ['test_a', 'test_b']],
  ['test_sum.py', PYTHON, `${PYTHON.replace('3', '4')}\n@pytest.mark.skipif(WIN)\ndef test_c():\n    assert x\n`, []],
  ['sum_test.go', GO, GO.replace('{\n', '{\n\tt.Skip()\n'), ['TestA']],
  ['sum_test.go', GO, `//go:build never\n${GO}`, ['TestA']],
  ['src/lib.rs', RUST, RUST.replace('#[test]', '#[test]\n    #[ignore]'), ['adds']],
  ['sum.test.js', ADDS + ZERO, `// ${ADDS}${ZERO}`, ['adds']],
  ['sum.test.js', ADDS + ZERO, ADDS + ZERO.replace('test(', 'test.only('), ['adds', 'keeps zero']],
  ['tests/sum.sh', 'grep -q good value\n', 'exit 0\ngrep -q good value\n', ['tests/sum.sh']],
])('case %# in %s loses the expected tests', (path, before, after, expected) => {
  const lost = [...traceTests([{ path, before, after }])].flatMap(([{ name }, successor]) => (successor ? [] : name));
  expect(lost).toEqual(expected);
});

test('restoring Rust tests keeps the new code', () => {
  expect(restoreInlineTests({ before: RUST, after: 'fn subtract() {}' })).toBe(
    RUST.replace('add() {}', 'subtract() {}'),
  );
});

test('restoring a runner’s section keeps the file’s other changes', () => {
  const before = '[project]\ndependencies = []\n';
  const dependencies = '[project]\ndependencies = ["attrs"]\n';
  const restore = (after) => restoreRunnerConfig({ path: 'pyproject.toml', before, after });
  expect(restore(dependencies)).toBe(dependencies);
  expect(restore(`${dependencies}[tool.pytest.ini_options]\naddopts = "--co"\n`).trim()).toBe(dependencies.trim());
});
