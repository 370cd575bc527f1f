import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, complete, rewrite, solo, taskIn, write } from './support/steps.ts';
import { exits, KEY, world } from './support/world.ts';

const GH = `#!/bin/sh
echo "$@" >> ~/calls
case "$2" in
  list) cat ~/url 2>/dev/null ;;
  create) cat > ~/body; echo https://example.com/pull/1 | tee ~/url ;;
  edit) cat > ~/body ;;
esac
exit 0`;

function script(heard) {
  if (taskIn(heard)) return [rewrite('a.txt', 'both\n'), complete(taskIn(heard))];
  return heard.step === 0
    ? rewrite('a.txt', 'team\n')
    : heard.fresh.includes('More.')
      ? write('more.txt', 'x')
      : 'Done, @someone ```';
}

async function withRemote(given = script) {
  const w = await world({ script: given, files: { 'a.txt': 'a\n' } });
  w.git('clone', '-q', '--bare', '.', '../remote.git');
  w.git('remote', 'add', 'origin', '../remote.git');
  w.put('../tools/gh.sh', GH);
  symlinkSync('gh.sh', join(w.root, 'tools/gh'));
  w.env.PATH = `${w.root}/tools:${w.env.PATH}`;
  return { ...w, pushed: (...args) => w.git('-C', '../remote.git', ...args) };
}

test('pr pushes only on the person’s command, with the report as text, and updates on a second run', async () => {
  const w = await withRemote();
  await exits(0, w.run());
  expect(w.pushed('branch', '--list', 'ropeteam/*')).toBe('');
  expect((await exits(0, w.cli('pr'))).stdout).toBe('Opened https://example.com/pull/1\n');
  expect(w.file('../home/body')).toMatch(/^````text\nTeam t is done[\s\S]*M {2}a\.txt[\s\S]*\n````\n$/);
  await w.cli('send', 'team-lead', 'More.');
  await exits(0, w.resume());
  expect((await exits(0, w.cli('pr'))).stdout).toContain('Updated');
  expect([w.pushed('rev-parse', 'ropeteam/t'), w.file('../home/body').includes('more.txt')]).toEqual([
    w.git('rev-parse', 'ropeteam/t'),
    true,
  ]);
  expect(w.file('../home/calls').match(/^pr create .*--base=main/gm)).toHaveLength(1);
});

test('pr keeps others’ commits on its branch, and works again once that branch is deleted', async () => {
  const w = await withRemote();
  await exits(0, w.run());
  await exits(0, w.cli('pr'));
  const theirs = w.git('commit-tree', '-p', 'ropeteam/t', '-m', 'Theirs', 'ropeteam/t^{tree}');
  w.git('push', '-q', 'origin', `${theirs}:refs/heads/ropeteam/t`);
  expect((await exits(2, w.cli('pr'))).stderr).toContain("has commits that the team's branch lacks");
  w.pushed('branch', '-D', 'ropeteam/t');
  await exits(0, w.cli('pr'));
  expect(w.pushed('rev-parse', 'ropeteam/t')).toBe(w.git('rev-parse', 'ropeteam/t'));
});

test('a key in a file’s name stays out of the pull request’s text (G11)', async () => {
  const w = await withRemote(solo(bash(`touch ${KEY.slice(0, 9)}''${KEY.slice(9)}.txt`)));
  await exits(0, w.run('--allow', 'Bash'));
  await exits(0, w.cli('pr'));
  expect(w.file('../home/body')).toContain('A  [ropeteam-masked:ANTHROPIC_API_KEY].txt');
});

test('pr never publishes the user’s uncommitted work', async () => {
  const w = await withRemote();
  w.put('private.txt', 'PRIVATE');
  await exits(0, w.run());
  for (const _ of [1, 2]) await exits(0, w.cli('pr'));
  expect([w.pushed('log', '-p', '--all').includes('PRIVATE'), w.pushed('show', 'ropeteam/t:a.txt')]).toEqual([
    false,
    'team',
  ]);

  w.put('a.txt', 'PRIVATE\n');
  await exits(0, w.cli('run', 'Go.', '--team', 'on-top'));
  expect((await exits(2, w.cli('pr'))).stderr).toContain('a.txt rests on your uncommitted changes');
});

test.each([false, true])(
  'when the user’s branch has moved, the conflict is named and the team can take it in (dirty start: %s)',
  async (isDirty) => {
    const w = await withRemote();
    if (isDirty) w.put('draft', 'x');
    await exits(0, w.run('--check', 'true'));
    w.put('a.txt', 'mine\n');
    w.git('commit', '-qm', 'Mine', 'a.txt');
    expect((await exits(0, w.cli('pr'))).stdout).toContain('It conflicts with main in a.txt');
    expect((await exits(2, w.cli('merge'))).stderr).toMatch(/conflict in a\.txt.*ropeteam sync/);
    await exits(0, w.cli('sync'));
    await exits(0, w.resume());
    expect(w.told('team-lead')).toContain('<<<<<<<');
    expect((await exits(0, w.cli('pr'))).stdout).not.toContain('conflicts');
    await exits(0, w.cli('merge'));
    expect([w.file('a.txt'), w.pushed('ls-tree', '--name-only', 'ropeteam/t')]).toEqual(['both\n', 'README.md\na.txt']);
  },
);

test.each([[['clean']], [['task', 'update', '2', '--status', 'pending']]])(
  'G5: a sync that is taken from the gates by %j still brings the user’s commits',
  async (command) => {
    const w = await world({ script: solo(write('theirs', 'x'), 'Done.', complete(2)) });
    await exits(0, w.run());
    w.put('mine', 'x');
    w.commit();
    await exits(0, w.cli('sync'));
    await exits(0, w.cli(...command));
    await exits(0, w.resume());
    await exits(0, w.cli('merge'));
    expect([w.has('mine'), w.has('theirs')]).toEqual([true, true]);
  },
);

test('G5: a sync that comes back without the user’s changes waits for the user', async () => {
  const w = await world({ script: solo('Done.', [bash('rm mine'), complete(1)], complete(1)) });
  await exits(0, w.run('--allow', 'Bash'));
  w.put('mine', 'x');
  w.commit();
  await exits(0, w.cli('sync'));
  await exits(0, w.cli('task', 'update', '1', '--status', 'pending'));
  expect((await exits(4, w.resume())).json.reason).toContain('leave out your changes');
  await exits(0, w.cli('deny', '1'));
  await exits(0, w.resume());
  expect(w.landed('mine')).toBe('x');
});

test('commits that merge cleanly are taken in once, with no model call', async () => {
  const w = await withRemote();
  await exits(0, w.run('--check', 'true'));
  w.put('mine', 'x');
  w.commit();
  for (const _ of [1, 2]) await exits(0, w.cli('sync'));
  const { json } = await exits(0, w.resume());
  expect([w.heard.length, w.landed('mine'), json.changes]).toEqual([2, 'x', [{ status: 'M', path: 'a.txt' }]]);
  expect(w.commits()).toBe(2);
  expect(await exits(0, w.cli('sync'))).toMatchObject({ stdout: expect.stringContaining('already has'), stderr: '' });
});
