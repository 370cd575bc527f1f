import { mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { outside } from './support/outside.ts';
import { bash, mail, never, ownFile, read, rewrite, solo, spawn, task, team, write } from './support/steps.ts';
import { BIN, exits, startProgram, until, world } from './support/world.ts';

const edits = solo([rewrite('a.txt', 'team\n'), write('new.txt', 'new\n')]);
const files = { 'a.txt': 'a\n', 'b.txt': 'b\n' };
const userState = (w) => [
  w.git('status', '--porcelain', '--ignored'),
  w.git('diff'),
  w.git('diff', '--cached'),
  w.git('stash', 'list'),
  w.file('.git/config'),
  w.git('rev-parse', 'HEAD'),
  w.git('branch', '--list', '[!r]*'),
];

test('G5: a run leaves the user’s files, index, stash, branches and config as they were', async () => {
  const habits = [
    'git stash',
    'git -C . stash pop',
    'git config user.name Other',
    'git branch -D main',
    'git checkout -b mine',
    'git stash list',
  ];
  const w = await world({
    script: solo([habits.map((command) => bash(command)), read('draft.txt'), write('new.txt', 'x')]),
    files,
  });
  w.put('a.txt', 'stashed\n');
  w.git('stash');
  w.put('a.txt', 'staged\n');
  w.git('add', 'a.txt');
  w.put('a.txt', 'unstaged\n');
  w.put('draft.txt', 'untracked\n');
  const before = userState(w);
  const { stderr } = await exits(0, w.run('--allow', 'Bash'));
  expect(userState(w)).toEqual(before);
  expect(stderr).toContain('with its uncommitted changes');
  expect(w.results().map((result) => result.isError)).toEqual([true, true, true, true, true, false, false, false]);
  expect(w.results()[0].text).toContain('ropeteam commits and merges for you');

  await exits(0, w.cli('merge'));
  expect(['a.txt', 'draft.txt', 'new.txt'].map(w.file)).toEqual(['unstaged\n', 'untracked\n', 'x']);
  expect(userState(w).slice(1)).toEqual(before.slice(1));
});

test('from a clean start, diff shows the work and merge brings its commits, once', async () => {
  const w = await world({ script: edits, files });
  await exits(0, w.run());
  expect((await exits(0, w.cli('diff'))).stdout).toBe(`${w.git('diff', 'HEAD', 'ropeteam/t')}\n`);
  w.put('b.txt', 'mine\n');
  await exits(0, w.cli('merge'));
  expect([w.commits(), w.git('status', '--porcelain')]).toEqual([0, ' M b.txt']);
  expect((await exits(0, w.cli('merge'))).stdout).toContain('nothing new');
});

test('merge works after the user’s branch has moved, and a second merge brings only what is new', async () => {
  const w = await world({ script: solo(write('one', '1'), 'One.', write('two', '2'), 'Two.') });
  await exits(0, w.run());
  w.put('mine', 'x');
  w.commit();
  await exits(0, w.cli('merge'));
  w.git('rm', '-q', 'one');
  w.commit();
  await exits(0, w.cli('send', 'team-lead', 'More.'));
  await exits(0, w.resume());
  await exits(0, w.cli('merge'));
  expect(w.git('ls-files')).toBe('README.md\nmine\ntwo');
});

test.each([
  ['an uncommitted edit', false, (w) => w.put('a.txt', 'mine\n'), 'a.txt'],
  ['a commit', false, (w) => [w.put('a.txt', 'mine\n'), w.commit()], 'a.txt'],
  ['an untracked file', false, (w) => w.put('new.txt', 'mine\n'), 'new.txt'],
  ['an ignored file', false, (w) => [w.put('.git/info/exclude', 'new.txt'), w.put('new.txt', 'mine\n')], 'new.txt'],
  ['an edit, after a dirty start', true, (w) => w.put('a.txt', 'mine\n'), 'a.txt'],
  [
    'an ignored file, after a dirty start',
    true,
    (w) => [w.put('.git/info/exclude', 'new.txt'), w.put('new.txt', 'mine\n')],
    'new.txt',
  ],
])('G5: merge is all or nothing when it meets %s', async (_, isDirty, meddle, path) => {
  const w = await world({ script: edits, files });
  if (isDirty) w.put('b.txt', 'dirty\n');
  await exits(0, w.run());
  meddle(w);
  const before = userState(w);
  expect((await exits(2, w.cli('merge'))).stderr).toContain(path);
  expect([userState(w), w.file(path), w.has('.git/MERGE_HEAD')]).toEqual([before, 'mine\n', false]);
});

test('G5: clean saves unlanded work, follows no link, and keeps the branch until it is merged', async () => {
  const w = await world({ script: edits, files: { ...files, '.gitignore': 'data\n' } });
  await exits(0, w.run());
  w.put('../outside/sentinel', 'safe');
  for (const name of ['data', 'link']) symlinkSync(join(w.root, 'outside'), w.tree('team-lead', name));
  writeFileSync(w.tree('team-lead', 'late.txt'), 'late');
  expect((await exits(0, w.cli('clean', '--dry-run'))).stdout).toMatch(/Would remove \S+ \(1 MB\)/);
  expect(w.has(w.tree('team-lead'))).toBe(true);

  const { json } = await exits(0, w.cli('clean', '--json'));
  expect(json.kept).toEqual([{ what: 'branch ropeteam/t', why: 'it is not merged' }]);
  expect([w.git('show', `${json.saved[0]}:late.txt`), w.file('../outside/sentinel')]).toEqual(['late', 'safe']);
  expect([w.has(w.tree('team-lead')), w.git('worktree', 'list').split('\n').length]).toEqual([false, 1]);
  await exits(0, w.cli('merge'));
  expect((await w.cli('report')).stdout).toContain('ropeteam clean t  remove the branch');
  await exits(0, w.cli('clean'));
  expect(w.git('branch', '--list', 'ropeteam/*')).toBe('');
  expect((await w.cli('report')).stdout).not.toContain('Next');
});

test('G5: clean removes a branch that was squashed in, and keeps one of which any part is missing', async () => {
  const w = await world({ script: edits, files });
  await exits(0, w.run());
  const kept = async () => (await exits(0, w.cli('clean', '--json'))).json.kept.map(({ what }) => what);
  w.put('later.txt', 'x');
  w.commit();
  w.git('merge', '--squash', 'ropeteam/t');
  expect(await kept()).toEqual(['branch ropeteam/t']);

  w.put('a.txt', 'mine\n');
  w.put('.gitattributes', '* merge=mine\n');
  w.git('config', 'merge.mine.driver', 'true');
  w.commit('Squash, with one file that differs');
  expect(await kept()).toEqual(['branch ropeteam/t']);

  w.git('checkout', 'ropeteam/t', '--', 'a.txt');
  w.commit();
  expect([await kept(), w.git('branch', '--list', 'ropeteam/*')]).toEqual([[], '']);
});

test.each([
  ['git no longer knows', (w) => rmSync(join(w.repo, '.git/worktrees'), { recursive: true })],
  ['git cannot read', (w) => w.put('.git/worktrees/team-lead/index', 'damaged')],
  ['holds another repository', (w) => [w.git('clone', '-q', '.', w.tree('team-lead', 'inner'))]],
  [
    'has become a link',
    (w) => [rmSync(w.tree('team-lead'), { recursive: true }), symlinkSync(w.repo, w.tree('team-lead'))],
  ],
])('G5: clean keeps a worktree that %s', async (_, damage) => {
  const w = await world({ script: edits, files });
  await exits(0, w.run());
  damage(w);
  expect((await w.cli('clean', '--json')).json.kept[0].what).toBe(w.tree('team-lead'));
  expect([w.has(w.tree('team-lead', 'b.txt')), w.has('b.txt')]).toEqual([true, true]);
});

test('G5: a paused team that was cleaned goes on from its saved work', async () => {
  let hangs = true;
  const script = (heard) =>
    heard.who === 'a' && heard.step === 1 && hangs
      ? never
      : team([task('one'), spawn('a')], (id, { step }) => (step ? ownFile(id) : write('half', 'x')))(heard);
  const w = await world({ script });
  const first = w.begin();
  await until(() => w.of('a').length === 2);
  expect((await exits(2, w.cli('clean'))).stderr).toContain('is running');
  await first.signal('SIGINT');
  await exits(0, w.cli('clean'));
  hangs = false;
  await exits(0, w.resume());
  expect(w.landedFiles()).toEqual(['README.md', 'half', 'out-1.txt']);
});

test('included files, node_modules and setup reach every worktree and the gate, and never land', async () => {
  const ready =
    'test -e .env && test -e made.txt && test -e node_modules/.bin/tool && test ! -L node_modules && test ! -e other.log';
  const script = solo([
    bash(`${ready} && rm .gitignore node_modules/tool.js && touch node_modules/tool.js`),
    write('new.txt', 'x'),
  ]);
  const w = await world({
    script,
    files: { '.gitignore': '.env\nnode_modules\n*.log\n', '.worktreeinclude': '\uFEFF.env\r\n' },
  });
  for (const path of ['.env', 'other.log', 'node_modules/tool.js']) w.put(path, 'mine');
  mkdirSync(join(w.repo, 'node_modules/.bin'));
  symlinkSync('../tool.js', join(w.repo, 'node_modules/.bin/tool'));
  const { json } = await exits(0, w.run('--allow', 'Bash', '--setup', 'touch made.txt', '--check', ready));
  expect([w.results()[0].isError, json.tasks[0].verdict]).toEqual([false, 'passed']);
  expect(w.landedFiles()).toEqual(['.worktreeinclude', 'README.md', 'new.txt']);
  expect([w.file('node_modules/tool.js'), readlinkSync(w.tree('team-lead', 'node_modules/.bin/tool'))]).toEqual([
    'mine',
    '../tool.js',
  ]);
});

test('a changed lockfile reruns setup before the check', async () => {
  const w = await world({
    script: solo(rewrite('go.sum', 'two')),
    files: { 'go.sum': 'one', '.gitignore': 'installed' },
  });
  const { json } = await exits(0, w.run('--setup', 'cp go.sum installed', '--check', 'cmp go.sum installed'));
  expect(json.tasks).toMatchObject([{ verdict: 'passed', refusals: 0 }]);
});

test('an ignored .env that nothing brings along gets a hint', async () => {
  const w = await world({ files: { '.gitignore': '.env' } });
  w.put('.env', 'A=1');
  expect((await exits(0, w.run())).stderr).toContain('worktrees lack your ignored .env');
});

test.each([
  ['setup', ['--setup', 'test "$(basename "$PWD")" != a'], () => {}],
  [
    'worktree',
    [],
    (w) =>
      w.put('.git/info/attributes', '* filter=broken') ?? [
        w.git('config', 'filter.broken.smudge', 'false'),
        w.git('config', 'filter.broken.required', 'true'),
      ],
  ],
])('a failed %s fails the spawn, and the member never touches the checkout', async (_, flags, damage) => {
  const script = (heard) => {
    if (heard.who === 'a') return write('x.txt', 'x');
    return [read('README.md'), heard.step === 1 && [damage(w), spawn('a')][1]][heard.step];
  };
  const w = await world({ script });
  const { json } = await w.run(...flags);
  expect(json.members[1].state).toBe('failed');
  expect(w.told('team-lead')).toContain('a has failed');
  expect([w.has('x.txt'), w.commits()]).toEqual([false, 0]);
});

test('a detached HEAD in a linked worktree, with no git identity, is the base', async () => {
  const w = await world({ script: solo([read('only-here'), write('new', 'x')]) });
  w.git('worktree', 'add', '-q', '--detach', '../linked');
  w.put('../linked/sub/keep', '');
  w.put('../linked/only-here', 'x');
  for (const args of [
    ['add', '-A'],
    ['commit', '-qm', 'Here'],
  ])
    w.git('-C', '../linked', ...args);
  w.git('config', '--remove-section', 'user');
  w.git('config', 'user.useConfigOnly', 'true');
  const there = (...args) =>
    startProgram(process.execPath, [BIN, ...args], { cwd: join(w.root, 'linked/sub'), env: w.env });
  await exits(0, there('run', 'Go.'));
  await exits(0, there('merge'));
  expect([w.results()[0].isError, w.has('../linked/new'), w.has('new')]).toEqual([false, true, false]);
});

test('--base starts from a commit, and a leftover branch is never reused', async () => {
  const w = await world({ script: solo([read('later'), mail('nobody', 'x')]) });
  w.git('branch', 'ropeteam/go');
  w.put('later', 'x');
  w.commit();
  expect((await exits(0, w.cli('run', 'Go.', '--base', 'HEAD~1', '--json'))).json.branch).toBe('ropeteam/go-2');
  expect(w.results()[0].text).toContain('does not exist');
  expect((await exits(2, w.cli('run', 'Go.', '--team', 'go'))).stderr).toContain('The branch ropeteam/go exists');
});

test('G5: a file that is written while a changed lockfile is being installed still lands', async () => {
  const work = (id) => (id === '1' ? [rewrite('package-lock.json', '{"new":1}'), ownFile(1)] : ownFile(id));
  const w = await world({
    script: team([task('one'), task('two', { blockedBy: ['1'] }), spawn('a')], work),
    files: { 'package-lock.json': '{}' },
  });
  w.put('../tools/npm.sh', `#!/bin/sh\nsleep 0.5; echo "$@" >> '${w.root}/installs'`);
  renameSync(join(w.root, 'tools/npm.sh'), join(w.root, 'tools/npm'));
  w.env.PATH = `${w.root}/tools:${w.env.PATH}`;
  await exits(0, w.run());
  expect([w.file('../installs').split('\n')[0], w.landed('out-2.txt')]).toEqual(['ci', '2']);
});

test('a change that an outside agent makes to the user’s checkout is reported', async () => {
  const w = await outside(({ step }) => (step === 1 ? { write: [`${w.repo}/stray`, 'x'] } : { say: 'Done.' }));
  w.put('mine', 'x');
  expect((await exits(0, w.lead())).stderr).not.toContain('your checkout has changed');
  await exits(0, w.cli('send', 'team-lead', 'More.'));
  expect((await exits(0, w.resume())).stderr).toContain('your checkout has changed (stray)');
});
