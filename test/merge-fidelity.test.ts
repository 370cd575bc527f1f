import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, solo } from './support/steps.ts';
import { BIN, exits, startProgram, world } from './support/world.ts';

const LATIN1_NAME = String.raw`"$(printf 'caf\351')"`;
const FILES = { 'src/a.txt': 'a\n', 'src/removed.txt': 'x\n', 'src/staged.txt': 'x\n', 'other/b.txt': 'b\n' };
const TEAM_COMMANDS = [
  'echo new | tee src/a.txt other/b.txt >src/added.bin',
  'rm src/removed.txt',
  'chmod +x src/a.txt',
  'ln -s a.txt src/link',
  `mkdir src/${LATIN1_NAME}; echo latin >src/${LATIN1_NAME}/${LATIN1_NAME}`,
];

/** Prints HEAD, ORIG_HEAD, the index, the files whose index entry is stale, and the working tree. */
const PRINT_STATE = `git rev-parse HEAD ORIG_HEAD; git ls-files --stage -v --eol; git diff-files --name-only
  git status --porcelain --ignored; find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort
  find . -name .git -prune -o -type f -exec cksum {} + | sort`;

const runShell = (env, script, cwd = env.repo) =>
  execFileSync('sh', ['-ec', script], { cwd, env: env.env, encoding: 'latin1', stdio: 'pipe' });

test('merge leaves a sparse checkout with filters and staged changes as `git merge --ff-only` does', async () => {
  const env = await world({ script: solo(bash(TEAM_COMMANDS.join('; '))), files: FILES });
  await exits(0, env.run('--allow', 'Bash'));
  runShell(
    env,
    `git config core.autocrlf true; git sparse-checkout set --sparse-index src
    echo '*.bin filter=rot13' >.git/info/attributes
    for step in clean smudge; do git config filter.rot13.$step 'tr a-z n-za-m'; done
    echo mine >src/staged.txt; git add src/staged.txt; echo more >>src/staged.txt
    echo intent >src/intent.txt; git add -N src/intent.txt
    cp -a . ../expected; cd ../expected; git status; git merge --ff-only ropeteam/t`,
  );
  await exits(0, env.cli('merge'));
  expect(runShell(env, PRINT_STATE)).toBe(runShell(env, PRINT_STATE, join(env.root, 'expected')));
  expect(env.git('reflog', '-1', '--format=%gs', 'main')).toContain('merge ropeteam/t');
});

test('G5: merge replaces and restores files on other mounts than the git directory', async () => {
  const env = await world({ script: solo(bash(TEAM_COMMANDS.join('; '))), files: FILES });
  await exits(0, env.run('--allow', 'Bash'));
  env.put('../hooks/reference-transaction', '#!/bin/sh\ntest ! -e ../reject');
  env.git('config', 'core.hooksPath', join(env.root, 'hooks'));
  const script = `chmod +x ../hooks/*; git restore src; touch ../reject
    "$@"; echo "first $?"; git status --porcelain --ignored; rm ../reject
    "$@"; echo "second $?"; git status --porcelain --ignored; cat src/a.txt other/b.txt`;
  const gitDir = join(env.repo, '.git');
  const mounts = ['--dev-bind', '/', '/', '--bind', gitDir, gitDir, '--tmpfs', join(env.repo, 'src')];
  const command = ['sh', '-c', script, 'sh', process.execPath, BIN, 'merge'];
  const { stdout, stderr } = await startProgram('bwrap', [...mounts, ...command], { cwd: env.repo, env: env.env })
    .ended;
  expect(stdout, stderr).toMatch(/^first 2\nMerged 6 files.*\nsecond 0\nnew\nnew\n$/);
  expect(stderr).toMatch(/^ropeteam: Nothing was merged.*aborted by hook\n$/);
});
