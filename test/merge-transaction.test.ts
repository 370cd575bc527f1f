import { appendFileSync, chmodSync, lstatSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash, solo } from './support/steps.ts';
import { BIN, exits, startProgram, until, world } from './support/world.ts';

const OLD_TEXT = 'old\n-\n-\n-\n';
const FILES = { 'a.txt': OLD_TEXT, 'z.txt': OLD_TEXT, 'was-file': 'file\n', 'was-directory/inner': 'inner\n' };
const TEAM_COMMANDS = [
  "printf 'new\\n-\\n-\\n-\\n' | tee a.txt >z.txt",
  'rm -r was-file was-directory',
  'mkdir was-file; echo added >was-file/added; chmod +x was-file/added',
  'ln -s a.txt was-directory',
  'seq 200000 >large.bin',
];

/** A finished team. After a dirty start, the user has also edited a file that the team changed. */
async function createFinishedTeam(isDirty, ...flags) {
  const env = await world({ script: solo(bash(TEAM_COMMANDS.join('; '))), files: FILES });
  if (isDirty) env.put('README.md', 'draft\n');
  await exits(0, env.run('--allow', 'Bash', ...flags));
  if (isDirty) appendFileSync(join(env.repo, 'a.txt'), 'mine\r\n');
  chmodSync(join(env.repo, 'a.txt'), 0o600);
  return env;
}

function readCheckout(env) {
  const files = readdirSync(env.repo, { recursive: true, withFileTypes: true })
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !/^\.git(\/(?!index$|.*\.lock$|ropeteam-merge$)|$)/.test(relative(env.repo, path)))
    .map((path) => {
      const stats = lstatSync(path);
      const content = stats.isFile() ? readFileSync(path, 'latin1') : stats.isSymbolicLink() && readlinkSync(path);
      return [relative(env.repo, path), [stats.mode, content]];
    });
  return { head: env.git('rev-parse', 'HEAD'), ...Object.fromEntries(files) };
}

function expectMerged(env, isDirty, laterEdit = '') {
  expect(['a.txt', 'z.txt', 'was-file/added'].map(env.file)).toEqual([
    `new\n-\n-\n-\n${isDirty ? 'mine\r\n' : ''}`,
    `new\n-\n-\n-\n${laterEdit}`,
    'added\n',
  ]);
  expect(readlinkSync(join(env.repo, 'was-directory'))).toBe('a.txt');
  expect(Object.keys(readCheckout(env)).filter((path) => /\.lock$|ropeteam-merge/.test(path))).toEqual([]);
  if (!isDirty) expect([env.commits(), env.git('status', '--porcelain')]).toEqual([0, laterEdit && ' M z.txt']);
}

/** Makes a script that writes its parent's pid to `../blocked`, and waits until that file is removed. */
const BLOCK = 'echo $PPID >../pid; mv ../pid ../blocked; while test -e ../blocked; do sleep 0.05; done';

/** The command is relative to the checkout's root, where git runs a filter. */
function setSmudgeFilter(env, script) {
  env.put('.git/info/attributes', 'z.txt filter=test\n');
  env.put('../filter.sh', `#!/bin/sh\n${script}\n`);
  for (const [key, value] of Object.entries({ clean: 'cat', smudge: '../filter.sh', required: 'true' }))
    env.git('config', `filter.test.${key}`, value);
}

async function startBlockedMerge(env) {
  const merge = env.start('merge');
  await until(() => env.has('../blocked'));
  return merge;
}

const unblock = (env) => rmSync(join(env.root, 'blocked'));

describe.each([false, true])('dirty start: %s', (isDirty) => {
  test('G5: a failing filter, a signal or a concurrent edit leaves the checkout byte-identical', async () => {
    const env = await createFinishedTeam(isDirty);
    const before = readCheckout(env);
    setSmudgeFilter(env, 'exit 1');
    expect((await exits(2, env.cli('merge'))).stderr).toMatch(/Nothing was merged.*smudge filter test failed/);
    expect(readCheckout(env)).toEqual(before);

    setSmudgeFilter(env, `${BLOCK}; cat`);
    const interrupted = await startBlockedMerge(env);
    expect((await exits(130, interrupted.signal(isDirty ? 'SIGHUP' : 'SIGINT'))).stderr).toContain(
      'Nothing was merged',
    );
    unblock(env);
    expect(readCheckout(env)).toEqual(before);

    // z.txt is replaced last, so every other file has to be restored.
    const overtaken = await startBlockedMerge(env);
    env.put('z.txt', 'concurrent edit\n');
    unblock(env);
    expect((await exits(2, overtaken)).stderr).toContain('Nothing was merged. z.txt changed during the merge');
    expect(readCheckout(env)).toEqual({ ...before, 'z.txt': [before['z.txt'][0], 'concurrent edit\n'] });
    env.put('z.txt', OLD_TEXT);

    await (await startBlockedMerge(env)).signal('SIGKILL');
    unblock(env);
    const first = await startBlockedMerge(env);
    const second = env.start('merge');
    await until(() => second.output.stderr.includes('Waiting for another merge'));
    unblock(env);
    expect((await exits(0, first)).stdout).toContain('Merged 7 files');
    expect((await exits(0, second)).stdout).toContain('nothing new');
    expectMerged(env, isDirty);
  });

  test('G5: a full disk changes no file, and the merge succeeds once there is space', async () => {
    const env = await createFinishedTeam(isDirty);
    const script = `cp -a ../original/. .; git diff >../before
      head -c 9000000 /dev/zero >.git/filler; truncate -s -300000 .git/filler
      "$@"; echo "first $?"; rm .git/filler; git diff | cmp - ../before && git status --porcelain -uall | grep -c '?'
      "$@"; echo "second $?"; head -1 a.txt; wc -l <large.bin`;
    const mounts = ['--bind', env.repo, join(env.root, 'original'), '--size', '5000000', '--tmpfs', env.repo];
    const command = ['sh', '-c', script, 'sh', process.execPath, BIN, 'merge'];
    const options = { cwd: env.repo, env: env.env };
    const { stdout, stderr } = await startProgram('bwrap', ['--dev-bind', '/', '/', ...mounts, ...command], options)
      .ended;
    expect(stdout, stderr).toMatch(/^first 2\n0\nMerged.*\nsecond 0\nnew\n200000\n$/);
    expect(stderr).toMatch(/Nothing was merged.*free space/);
  });
});

const HOOK = '.git/hooks/reference-transaction';

function setRefHook(env, script) {
  env.put(HOOK, `#!/bin/sh\ntest "$1" = prepared || exit 0\n${script}\n`);
  chmodSync(join(env.repo, HOOK), 0o755);
}

/** Kills a merge, and its git, after the files are replaced and before HEAD moves. */
async function killAtCommitPoint(env) {
  setRefHook(env, BLOCK);
  const merge = await startBlockedMerge(env);
  const gitPid = Number(env.file('../blocked'));
  process.kill(gitPid, 'SIGSTOP');
  process.kill(merge.pid, 'SIGSTOP');
  process.kill(gitPid, 'SIGKILL');
  await merge.signal('SIGKILL');
  unblock(env);
  rmSync(join(env.repo, HOOK));
  expect(['.git/index.lock', '.git/refs/heads/main.lock'].map(env.has)).toEqual([true, true]);
}

test('G5: a merge that fails or is killed after replacing files is rolled back or completed', async () => {
  const env = await createFinishedTeam(false);
  const before = readCheckout(env);
  setRefHook(env, 'exit 1');
  await exits(2, env.cli('merge'));
  expect(readCheckout(env)).toEqual(before);

  await killAtCommitPoint(env);
  appendFileSync(join(env.repo, 'z.txt'), 'later\n');
  expect((await exits(0, env.cli('merge'))).stderr).toContain('Completed an interrupted merge');
  expectMerged(env, false, 'later\n');

  env.git('reset', '-q', '--hard', 'ORIG_HEAD');
  await killAtCommitPoint(env);
  for (const name of ['index', 'HEAD', 'ORIG_HEAD', 'refs/heads/main']) rmSync(join(env.repo, `.git/${name}.lock`));
  env.git('reset', '-q', '--hard');
  setRefHook(env, BLOCK);
  env.put('.git/hooks/post-merge', '#!/bin/sh\necho "$1" >../post-merge');
  chmodSync(join(env.repo, '.git/hooks/post-merge'), 0o755);
  const signalled = await startBlockedMerge(env);
  void signalled.signal('SIGTERM');
  unblock(env);
  await exits(0, signalled);
  expectMerged(env, false);
  expect(env.file('../post-merge')).toBe('0\n');
});

test('G4: merge checks a tree that the team has not checked, and refuses during a git operation', async () => {
  const env = await createFinishedTeam(false, '--check', '! { test -e mine && test -e large.bin; }');
  env.put('mine', 'x');
  env.commit();
  const before = readCheckout(env);
  const { stderr } = await exits(2, env.cli('merge'));
  expect(stderr).toMatch(/Running the check.*\n.*Nothing was merged.*ropeteam sync t.*--no-check/);
  expect(readCheckout(env)).toEqual(before);

  env.put('.git/CHERRY_PICK_HEAD', `${before.head}\n`);
  expect((await exits(2, env.cli('merge', '--no-check'))).stderr).toContain('cherry-pick is in progress');
  env.git('cherry-pick', '--quit');
  await exits(0, env.cli('merge', '--no-check'));
  expectMerged(env, false);
});
