import { expect, test } from 'vitest';
import { findCheckScripts } from '../src/guard/check-scripts.ts';
import { findAddedFailures } from '../src/runner/baseline.ts';
import { buildExhaustiveCommand, stopsAtFailingTests } from '../src/runner/check-steps.ts';
import { bash, complete, ownFile, rewrite, solo, spawn, task, team, update, write } from './support/steps.ts';
import { exits, world } from './support/world.ts';

const createTest = (name, file) =>
  `require('node:test')('${name}', () => require('node:assert').equal(require('node:fs').readFileSync('${file}', 'utf8'), 'good'));\n`;
const RED_PROJECT = {
  'test/known.test.js': createTest('known', 'known.txt'),
  'test/value.test.js': createTest('value', 'value.txt'),
  'known.txt': 'bad',
  'value.txt': 'good',
};

/** Runs one task for each change, in order. A rejected task is failed by its owner. */
const applyInOrder = (...changes) =>
  team([changes.map((_, index) => task(`change ${index + 1}`)), spawn('a')], (id, { fresh }) =>
    fresh.includes('did not land') ? update(id, { status: 'failed' }) : [changes[id - 1], complete(id)],
  );
const listVerdicts = ({ json }) => json.tasks.map(({ verdict, status }) => verdict ?? status);

test('G4: a red baseline lands work that adds no failure, and rejects work that adds one', async () => {
  const script = applyInOrder(write('notes.txt', 'x'), rewrite('value.txt', 'bad'), write('test/new.test.js', '{'));
  const env = await world({ script, files: RED_PROJECT });
  const result = await exits(1, env.run('--check', 'node --test'));
  expect(listVerdicts(result)).toEqual(['no new failures', 'failed', 'failed']);
  expect(env.told('a')).toContain('It adds 1 failing test: test/value.test.js > value.');
  expect(result.json.risks).toContain('Tasks that added no failure to a check that was already failing: 1');
});

test('G4: a test that a task has fixed leaves the baseline', async () => {
  const script = applyInOrder(rewrite('value.txt', 'good'), rewrite('value.txt', 'bad'), rewrite('known.txt', 'good'));
  const env = await world({ script, files: { ...RED_PROJECT, 'value.txt': 'bad' } });
  expect(listVerdicts(await env.run('--check', 'node --test'))).toEqual(['no new failures', 'failed', 'passed']);
});

test('G4: a known failure does not hide the later steps of the check', async () => {
  const env = await world({
    script: applyInOrder(write('notes.txt', 'x'), write('lint-error', 'x')),
    files: RED_PROJECT,
  });
  const result = await env.run('--check', 'node --test && ! ls lint-error');
  expect(listVerdicts(result)).toEqual(['no new failures', 'failed']);
});

test('G4: a baseline is unreadable if a package script has steps after its failing tests', async () => {
  const files = { ...RED_PROJECT, 'package.json': '{"scripts":{"test":"node --test && ! ls lint-error"}}' };
  const env = await world({ script: applyInOrder(write('lint-error', 'x')), files });
  await exits(4, env.run());
  expect(env.commits()).toBe(0);
});

test('G4: a baseline is read from the JUnit report that the check writes', async () => {
  const env = await world({
    script: applyInOrder(write('notes.txt', 'x'), rewrite('value.txt', 'bad')),
    files: { ...RED_PROJECT, '.gitignore': 'report.xml' },
  });
  const result = await env.run('--check', 'node --test --test-reporter=junit > report.xml');
  expect(listVerdicts(result)).toEqual(['no new failures', 'failed']);
});

test('G4: one flaky first run does not make the baseline red', async () => {
  const env = await world({ script: applyInOrder(rewrite('value.txt', 'bad')), files: { 'value.txt': 'good' } });
  const result = await env.run('--check', '{ test -e ~/ran || ! touch ~/ran; } && grep -q good value.txt');
  expect([listVerdicts(result), result.json.check.startedRed]).toEqual([['failed'], false]);
});

test('G4: with unreadable failures, work that leaves the check red waits for one approval for the team', async () => {
  const plan = [task('one'), task('two'), task('three', { blockedBy: ['1', '2'] }), spawn('a'), spawn('b')];
  const env = await world({ script: team(plan, ownFile) });
  await exits(4, env.run('--check', 'test -e out-3.txt'));
  expect([env.commits(), (await env.cli('approvals', '--json')).json.length]).toEqual([0, 1]);
  await exits(0, env.cli('approve', '1'));
  const result = await exits(0, env.resume());
  expect(listVerdicts(result)).toEqual(['unverified', 'unverified', 'passed']);
  expect(result.json.risks).toContain('Tasks that landed while the check was failing: 1, 2');
});

test('G4: after a denial, only work that turns the check green lands', async () => {
  const env = await world({ script: applyInOrder(write('notes.txt', 'x')) });
  await exits(4, env.run('--check', 'test -e fix'));
  await exits(0, env.cli('deny', '1'));
  expect(listVerdicts(await env.resume())).toEqual(['failed']);
  expect(env.told('a')).toContain('only work that makes the check pass');
});

test('resume reruns a red baseline, and withdraws the approval once it passes', async () => {
  const env = await world({ script: applyInOrder(write('notes.txt', 'x')) });
  await exits(4, env.run('--check', 'test -e ~/service'));
  env.put('../home/service', '');
  const result = await exits(0, env.resume());
  expect([listVerdicts(result), (await env.cli('approvals', '--json')).json]).toEqual([['passed'], []]);
});

test.each([
  ['a setup command', ['--setup', 'mkdir -p dist && cp value.txt dist/'], {}],
  ['a setup command, into node_modules', ['--setup', 'mkdir -p node_modules && cp value.txt node_modules/'], {}],
  ['the prepare script', [], { 'package.json': '{"scripts":{"prepare":"mkdir -p dist && cp value.txt dist/"}}' }],
])('G4: the output of %s is rebuilt for each check', async (_, flags, files) => {
  const env = await world({
    script: applyInOrder(write('notes.txt', 'x'), rewrite('value.txt', 'bad')),
    files: { 'value.txt': 'good', '.gitignore': 'dist\nnode_modules\n', ...files },
  });
  expect(listVerdicts(await env.run('--check', 'grep -q good */value.txt', ...flags))).toEqual(['passed', 'failed']);
});

test('the report names a failed task that the lead deleted', async () => {
  const script = (request) =>
    request.who === 'a'
      ? update(1, { status: 'failed', result: 'No schema.' })
      : request.fresh.includes('has failed')
        ? update(1, { status: 'deleted' })
        : solo([task('migrate'), spawn('a')])(request);
  const env = await world({ script });
  const { json } = await exits(0, env.run());
  expect(json.risks).toEqual([expect.stringMatching(/^Task 1 \(migrate\) failed, and was deleted.*No schema/)]);
});

test('G4: deleting the test that fails on the baseline needs approval', async () => {
  const env = await world({ script: applyInOrder(bash('rm test/known.test.js')), files: RED_PROJECT });
  const { json } = await exits(4, env.run('--check', 'node --test', '--allow', 'Bash'));
  expect(json.reason).toContain('weaken the check, in test/known.test.js');
});

test.each([
  [['a'], ['a', 'a'], ['a']],
  [['a', 'b'], ['b', 'c'], ['c']],
  [['test/a.js'], ['test/a.js > one', 'test/b.js > one'], ['test/b.js > one']],
  [['test/a.ts'], ['test/a.tsx > one'], ['test/a.tsx > one']],
  [['calc.Case.test'], ['calc.Case.test_sum'], ['calc.Case.test_sum']],
  [['app/calc'], ['app/calc > TestSum'], []],
])('with the known failures %j, the failures %j add %j', (known, failures, expected) => {
  expect(findAddedFailures(known, failures)).toEqual(expected);
});

test('a failing file does not cover those of its tests that passed', () => {
  expect(findAddedFailures(['a.js'], ['a.js > one', 'a.js > two'], { passed: ['one'] })).toEqual(['a.js > one']);
});

test('a known failure stays known in a file that the change adds, and only there', () => {
  const options = { changes: [{ status: 'A', path: 'new.js' }] };
  expect(findAddedFailures(['old.js > one'], ['b.js > one', 'new.js > one'], options)).toEqual(['b.js > one']);
});

test.each([
  ['npm test', 'package.json', '{"scripts":{"test":"eslint src test && mocha"}}', false],
  ['npm test', 'package.json', '{"scripts":{"test":"npm run unit && tsc","unit":"jest"}}', true],
  ['sh check.sh', 'check.sh', 'set -e\npytest\nmypy .\n', true],
  ['sh check.sh', 'check.sh', 'set -e\npip install pytest\nmypy .\npytest\necho done\n', false],
  ['make check', 'Makefile', 'check:\n\tgo test ./...\n\tgo vet ./...\n', true],
  ['make check', 'Makefile', 'check:\n\tgo test ./...\nvet:\n\tgo vet ./...\n', false],
])('`%s` with the %s %j stops at failing tests: %s', async (command, path, text, expected) => {
  const scripts = await findCheckScripts(command, { readFile: async (each) => (each === path ? text : undefined) });
  expect(stopsAtFailingTests(scripts)).toBe(expected);
});

test('in a shared checkout, a failure that a shell command adds does not join the baseline', async () => {
  const env = await world({ script: applyInOrder(bash('echo bad > value.txt')), files: RED_PROJECT });
  const result = await env.run('--check', 'node --test', '--isolation', 'none', '--allow', 'Bash');
  expect(listVerdicts(result)).toEqual(['failed']);
});

test('an exhaustive run of Cargo continues after a failing test binary', () => {
  expect(buildExhaustiveCommand('cd app && cargo test --all')).toBe('cd app && cargo test --no-fail-fast --all');
});
