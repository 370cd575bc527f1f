import { once } from 'node:events';
import { symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { repositoryId } from '../../src/git/addresses.ts';
import { cloneFolder, privateFolder } from '../../src/host/paths.ts';
import { pool } from '../support/pool.ts';
import { solo, write } from '../support/steps.ts';
import { exits } from '../support/world.ts';

const script = solo(write('made.txt', 'x'), 'Done.');

test("a worker forgets the remote's deleted branches, and clean sees a merge that was made there", async () => {
  const p = await pool({ script });
  p.git('push', '-q', 'origin', 'main:fix');
  await p.worker('w');
  p.git('push', '-q', 'origin', ':fix');
  p.git('push', '-q', 'origin', 'main:fix/login');
  await p.queue('--base', 'fix/login', '--wait');
  p.git('-C', p.remote, 'branch', '-f', 'fix/login', p.remoteRef('t', 'branch'));
  await exits(0, p.cli('clean'));
  expect([p.remoteRef('t', 'state'), p.remoteRef('t', 'saved/*')]).toEqual(['', '']);
});

test("a worker gets past what a killed arrival left, and leaves another team's folder alone", async () => {
  const p = await pool({ script });
  await p.worker('w');
  const home = join(p.root, 'w/state');
  const lock = join(cloneFolder(home, repositoryId(p.remote)), 'refs/remotes/origin/main.lock');
  p.put(lock, '');
  utimesSync(lock, 0, 0);
  p.git('commit', '-q', '--allow-empty', '-m', 'Later');
  p.git('push', '-q');
  privateFolder(join(home, 'trees/t'));
  await p.queue('--wait');

  p.put(join(home, 'trees/u/team-lead/draft.txt'), 'theirs');
  const refused = await exits(1, p.cli('run', 'Go.', '--remote', '--team', 'u', '--wait'));
  expect(refused.stdout).toContain("is another team's");
});

test('clean sees a branch that was squashed on the remote', async () => {
  const p = await pool({ script });
  await p.worker('w');
  await p.queue('--wait');
  p.put('made.txt', 'x');
  p.commit('Squash');
  p.git('push', '-q', 'origin', 'main');
  await exits(0, p.cli('clean'));
  expect(p.remoteRef('t', 'branch')).toBe('');
});

test('G6: the check of a merged tree gets only the grants of the user who merges', async () => {
  const p = await pool({ script });
  await p.worker('w', '--pass-env', 'DEPLOY_TOKEN');
  await p.queue(
    '--wait',
    '--pass-env',
    'DEPLOY_TOKEN',
    '--check',
    'test -z "$DEPLOY_TOKEN" && test ! -e bad.txt -o ! -e made.txt',
  );
  p.env.DEPLOY_TOKEN = 'made-up-token-0123456789';
  p.put('bad.txt', 'x');
  p.commit();
  expect((await exits(2, p.cli('merge'))).stderr).toContain('--no-check');
  expect(p.has('made.txt')).toBe(false);
});

test('G5: clean saves what a worktree held that was never handed in', async () => {
  const p = await pool({ script });
  await p.worker('w');
  await p.queue('--wait');
  await exits(0, p.cli('merge'));
  await p.sql('update worktrees set settled = null');
  expect((await exits(0, p.cli('clean'))).stdout).toMatch(/Kept .*saved\/team-lead-\w+: it is unlanded work/);
  expect(p.git('-C', p.remote, 'show', `${p.remoteRef('t', 'saved/*')}:made.txt`)).toBe('x');
});

test("pr publishes a pool team's branch, and tells of a conflict with the remote's", async () => {
  const p = await pool({ script });
  p.put('../tools/gh.sh', '#!/bin/sh\n[ "$2" = list ] || { cat > ~/body; echo https://example.com/pull/1; }');
  symlinkSync('gh.sh', join(p.root, 'tools/gh'));
  p.env.PATH = `${p.root}/tools:${p.env.PATH}`;
  await p.worker('w');
  await p.queue('--wait');
  p.put('made.txt', 'other');
  p.commit();
  p.git('push', '-q');
  expect((await exits(0, p.cli('pr'))).stdout).toContain('It conflicts with main in made.txt');
  expect(p.git('-C', p.remote, 'show', 'ropeteam/t:made.txt')).toBe('x');
});

test('a remote that refuses pushes is quoted, and one that is ahead of the database is left alone', async () => {
  const p = await pool({ script });
  const hook = join(p.remote, 'hooks/pre-receive');
  writeFileSync(hook, '#!/bin/sh\necho only branches here >&2; exit 1\n', { mode: 0o755 });
  await p.worker('w');
  await p.queue();
  expect((await p.ended()).reason).toMatch(/only branches here.*pushes to refs\/ropeteam/);
  writeFileSync(hook, '#!/bin/sh\n');
  await exits(0, p.resume('--wait'));
  const tip = p.remoteRef('t', 'branch');
  await p.sql('update teams set tip = start');
  expect((await exits(1, p.resume('--wait'))).json.reason).toMatch(/Take its work from refs\/ropeteam\/t\.\w+\/branch/);
  expect(p.remoteRef('t', 'branch')).toBe(tip);
});

test("a token in a worker's address is in no message", async () => {
  const p = await pool();
  const server = createServer((_, response) => response.writeHead(401, { 'www-authenticate': 'Basic' }).end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const address = `http://secret-token@127.0.0.1:${server.address().port}/app.git`;
  const failure = await p.worker('w', '--repo', address).catch((error) => error.message);
  expect(failure).toContain('git fetch failed on http://127.0.0.1');
  expect(failure).not.toContain('secret-token');
});

test('a job that cannot be queued leaves no team behind', async () => {
  const p = await pool();
  await p.sql('create schema pgboss; create table pgboss.version (unfit int)');
  expect((await exits(2, p.cli('run', 'Go.', '--remote'))).stderr).toContain("Cannot open the pool's queue");
  expect(await p.sql('select name from teams')).toEqual([]);
});

test('a user that does not own the database is told so', async () => {
  const p = await pool();
  await p.sql('create role visitor login; revoke create on schema public from public');
  p.env.ROPETEAM_DATABASE_URL = p.server.url.replace('ropeteam@', 'visitor@');
  expect((await exits(2, p.cli('ls'))).stderr).toMatch(/permission denied.*must own the database/);
});
