import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, complete, solo, taskIn } from './support/steps.ts';
import { exits, until, world } from './support/world.ts';

const formatLines = (first, middle = '4', last = '7') => `${first}\n2\n3\n${middle}\n5\n6\n${last}\n`;
const FILES = { 'a.txt': formatLines('base') };
const writeLines = (...lines) => `printf %s '${formatLines(...lines)}' >a.txt`;
const FIRST_TASK = bash(`${writeLines('team')}; echo added >added.txt`);
const SECOND_TASK = bash("sed -i.bak 's/4/more/' a.txt; rm a.txt.bak");

async function runTeam({ isDirty = false, script = solo(FIRST_TASK, 'One.', SECOND_TASK, 'Two.'), setUp } = {}) {
  const env = await world({ script, files: FILES });
  setUp?.(env);
  if (isDirty) env.put('README.md', 'draft\n');
  await exits(0, env.run('--allow', 'Bash'));
  return {
    ...env,
    isMerged: async () => (await env.cli('report', '--json')).json.merged,
    listKept: async () => (await exits(0, env.cli('clean', '--json'))).json.kept.map(({ why }) => why),
    async runMore() {
      await exits(0, env.cli('send', 'team-lead', 'More.'));
      await exits(0, env.resume());
    },
  };
}

test('G5: merged follows HEAD through a reset, a switch of branch and a manual merge', async () => {
  const env = await runTeam();
  await exits(0, env.cli('merge'));
  env.git('reset', '-q', '--hard', 'ORIG_HEAD');
  expect([await env.isMerged(), await env.listKept()]).toEqual([false, ['it is not merged']]);

  env.git('switch', '-q', '--detach');
  env.git('merge', '-q', 'ropeteam/t');
  expect([await env.isMerged(), await env.listKept()]).toEqual([true, ['it is merged only into a detached HEAD']]);

  env.git('switch', '-q', 'main');
  await env.runMore();
  await exits(0, env.cli('merge'));
  expect([env.file('a.txt'), env.has('added.txt')]).toEqual([formatLines('team', 'more'), true]);
});

test.each([
  ['a squash', (env) => [env.git('merge', '--squash', 'ropeteam/t'), env.commit()]],
  ['a cherry-pick', (env) => env.git('cherry-pick', 'ropeteam/t')],
])(
  'work stays merged after %s and edits to its lines, and later work merges without conflict',
  async (_, mergeManually) => {
    const env = await runTeam();
    env.put('a.txt', formatLines('base', '4', 'mine'));
    env.commit();
    mergeManually(env);
    env.put('a.txt', formatLines('edited', '4', 'mine'));
    env.git('rm', '-q', 'added.txt');
    env.commit();
    expect(await env.isMerged()).toBe(true);
    await env.runMore();
    await exits(0, env.cli('merge'));
    expect([env.file('a.txt'), env.has('added.txt')]).toEqual([formatLines('edited', 'more', 'mine'), false]);
  },
);

test('G5: an uncommitted merge counts only while the files have it, and clean keeps a ref to it', async () => {
  const env = await runTeam({ isDirty: true });
  await exits(0, env.cli('merge'));
  expect([await env.isMerged(), await env.listKept()]).toEqual([true, ['its merge is not committed yet']]);

  env.git('stash', '-q');
  expect(await env.isMerged()).toBe(false);
  env.put('a.txt', formatLines('unrelated'));
  env.git('clean', '-qf');
  expect((await exits(2, env.cli('merge'))).stderr).toContain('conflict in a.txt');
  env.git('checkout', '-q', '.');
  expect((await exits(0, env.cli('merge'))).stdout).toContain('Merged 2 files');

  env.put('a.txt', formatLines('edited'));
  env.put('added.txt', 'edited\n');
  await env.runMore();
  await exits(0, env.cli('merge'));
  expect(['a.txt', 'added.txt'].map(env.file)).toEqual([formatLines('edited', 'more'), 'edited\n']);

  const tip = env.git('rev-parse', 'ropeteam/t');
  env.commit();
  expect([await env.listKept(), env.saved().map((ref) => env.git('rev-parse', ref))]).toEqual([[], [tip]]);
});

test.each([
  ['unedited', 'team'],
  ['edited', 'edited'],
])('G5: an %s uncommitted merge that is synced and then discarded is merged again', async (_, firstLine) => {
  const env = await runTeam({ isDirty: true });
  addRemote(env);
  await exits(0, env.cli('merge'));
  env.put('a.txt', formatLines(firstLine));
  async function commitAndSync() {
    env.git('commit', '-qm', 'Unrelated', '--allow-empty');
    expect((await exits(0, env.cli('sync'))).stdout).toContain('takes in');
    await exits(0, env.resume());
  }
  await commitAndSync();
  // The user's edits of the team's lines are uncommitted work, which `pr` never publishes.
  await exits(firstLine === 'team' ? 0 : 2, env.cli('pr'));
  env.put('a.txt', formatLines(`${firstLine} again`));
  expect(await env.isMerged()).toBe(true);

  env.git('stash', '-q', '--include-untracked');
  expect(await env.isMerged()).toBe(false);
  await commitAndSync();
  await exits(0, env.cli('merge'));
  expect(['a.txt', 'added.txt', 'README.md'].map(env.file)).toEqual([formatLines(firstLine), 'added\n', 'sample\n']);
});

test('G5: an edit of the same lines counts as merged only if the merge was not discarded first', async () => {
  const env = await runTeam({ isDirty: true, script: solo(bash(writeLines('team'))) });
  await exits(0, env.cli('merge'));
  env.put('a.txt', formatLines('mine'));
  env.git('stash', '-q');
  env.git('stash', 'pop', '-q');
  expect(await env.isMerged()).toBe(true);

  env.git('restore', 'a.txt');
  env.put('a.txt', formatLines('mine'));
  expect((await exits(2, env.cli('merge'))).stderr).toContain('conflict in a.txt');
  env.commit();
  expect(await env.listKept()).toEqual(['it is not merged']);
});

function commitCredentials(env) {
  env.put('feature.js', 'x\n');
  env.put('credentials.txt', 'secret\n');
  env.commit('Feature');
}

function amendCredentials(env) {
  env.git('rm', '-q', 'credentials.txt');
  env.git('commit', '-q', '--amend', '--no-edit');
}

const listCredentialCommits = (env, ref) => env.git('log', '--full-history', '--oneline', ref, '--', 'credentials.txt');

function addRemote(env) {
  env.git('init', '-q', '--bare', '../remote.git');
  env.git('remote', 'add', 'origin', '../remote.git');
  env.put('../tools/gh.sh', '#!/bin/sh\ntest "$2" = list || echo https://example.com/pull/1');
  symlinkSync('gh.sh', join(env.root, 'tools/gh'));
  env.env.PATH = `${env.root}/tools:${env.env.PATH}`;
}

test.each([
  ['amended', false, amendCredentials],
  ['reset away', false, (env) => env.git('reset', '-q', '--hard', 'HEAD^')],
  ['amended, after a dirty start', true, amendCredentials],
])('G11: pr, sync and merge never restore a commit that was %s', async (_, isDirty, rewriteHistory) => {
  const env = await runTeam({ isDirty, setUp: commitCredentials });
  addRemote(env);
  env.git('branch', 'backup');
  rewriteHistory(env);
  await exits(0, env.cli('pr'));
  expect(listCredentialCommits(env, 'origin/ropeteam/t')).toBe('');
  expect(env.git('diff', '--name-only', 'main', 'origin/ropeteam/t')).toBe('a.txt\nadded.txt');
  if (!isDirty) {
    await exits(0, env.cli('merge'));
    expect([listCredentialCommits(env, 'HEAD'), env.has('added.txt')]).toEqual(['', true]);
    env.git('reset', '-q', '--hard', 'ORIG_HEAD');
  }

  expect((await exits(0, env.cli('sync'))).stdout).toContain('rebases');
  await env.runMore();
  expect(listCredentialCommits(env, 'ropeteam/t')).toBe('');
  expect(env.git('log', '--format=%B', 'main..ropeteam/t')).toContain('Ropeteam-Task: t/1');
  expect((await env.cli('diff')).stdout.match(/^\+\+\+ .*/gm)).toEqual(['+++ b/a.txt', '+++ b/added.txt']);
  await exits(0, env.cli('merge'));
  expect([listCredentialCommits(env, 'HEAD'), env.has('credentials.txt')]).toEqual(['', false]);
  expect(env.file('a.txt')).toBe(formatLines('team', 'more'));
});

test('G1: a signed, rebasing sync survives a kill after the branch moves, and tasks follow their commits', async () => {
  const env = await runTeam({ setUp: commitCredentials });
  const removedCommit = env.git('rev-parse', 'HEAD');
  amendCredentials(env);
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(env.root, 'key')], { env: env.env });
  const settings = { 'commit.gpgSign': 'true', 'gpg.format': 'ssh', 'user.signingKey': join(env.root, 'key') };
  for (const [key, value] of Object.entries(settings)) env.git('config', key, value);
  await exits(0, env.cli('sync'));
  const hook = '.git/hooks/reference-transaction';
  env.put(
    hook,
    '#!/bin/sh\nif test "$1" = committed && grep -q heads/ropeteam/t; then touch ../../moved; sleep 60; fi',
  );
  chmodSync(join(env.repo, hook), 0o755);
  const runner = env.start('resume', 't');
  await until(() => env.has('../moved'));
  await runner.signal('SIGKILL');
  rmSync(join(env.repo, hook));
  const { tasks } = (await exits(0, env.resume())).json;

  const commits = env.git('rev-list', '--reverse', 'main..ropeteam/t').split('\n');
  expect(tasks.map(({ commit }) => commit)).toEqual(commits);
  for (const commit of commits) expect(env.git('cat-file', 'commit', commit)).toContain('SSH SIGNATURE');
  await exits(0, env.cli('clean'));
  expect(env.git('rev-list', '--all')).not.toContain(removedCommit);
});

test('G11: a conflict resolution that keeps a file of an amended commit needs approval', async () => {
  const script = (request) => {
    if (request.step === 0) return bash('echo more >>credentials.txt; echo added >added.txt');
    if (request.fresh.includes('Delete each of them')) return [bash('rm credentials.txt'), complete(3)];
    return taskIn(request) ? complete(3) : 'Done.';
  };
  const env = await runTeam({ script, setUp: commitCredentials });
  env.put('later.txt', 'x');
  env.commit();
  await exits(0, env.cli('sync'));
  env.git('reset', '-q', '--hard', 'HEAD^');
  amendCredentials(env);
  await exits(0, env.cli('sync'));
  expect((await exits(4, env.resume())).json.reason).toContain('restore files that you removed');
  await exits(0, env.cli('deny', '1'));
  await exits(0, env.resume());
  expect(listCredentialCommits(env, 'ropeteam/t')).toBe('');
  expect(env.landedFiles()).toEqual(['README.md', 'a.txt', 'added.txt', 'feature.js']);
});
