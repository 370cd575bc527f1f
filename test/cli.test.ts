import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { solo, write } from './support/steps.ts';
import { BIN, exits, scratch, startProgram, world } from './support/world.ts';

const noCommits = (w) => [rmSync(join(w.repo, '.git'), { recursive: true }), w.git('init', '-q')];

test.each([
  ['no key', ['run', 'Go.'], (w) => delete w.env.ANTHROPIC_API_KEY, 'Set one of ANTHROPIC_API_KEY'],
  ['no key for the model', ['run', 'Go.', '--teammate-model', 'google/gemini-3.8-flash'], null, 'Set GEMINI_API_KEY'],
  ['no git', ['run', 'Go.'], (w) => Object.assign(w.env, { PATH: w.root }), 'Install git'],
  ['no commits', ['run', 'Go.'], noCommits, 'no commits. Make one'],
  ['an unknown provider', ['run', 'Go.', '--model', 'acme/one'], null, 'with one of anthropic'],
  ['an unknown model', ['run', 'Go.', '--model', 'clever'], null, 'PROVIDER/ID'],
  ['a wrong flag', ['run', 'Go.', '--chekc', 'x'], null, 'Did you mean --check?'],
  ['a wrong number', ['run', 'Go.', '--max-usd', 'lots'], null, '--max-usd must be a number, not "lots"'],
  ['a wrong choice', ['run', 'Go.', '--isolation', 'some'], null, 'must be worktree or none'],
  ['a wrong rule', ['run', 'Go.', '--deny', 'Bash(rm'], null, 'Write Tool or Tool(specifier)'],
  ['a wrong base', ['run', 'Go.', '--base', 'nope'], null, 'is not a commit here'],
  ['a wrong name', ['run', 'Go.', '--team', '../x'], null, "cannot be a team's name"],
  ['an empty request', ['run', ' '], null, 'The request is empty'],
  ['a request with no quotes', ['run', 'Fix', 'it'], null, 'in quotes'],
  ['a count out of range', ['compare', 'Go.', '--runs', '0'], null, '--runs must be a whole number from 1 to 20'],
  ['no team', ['status'], null, 'No team has run here'],
  [
    'state inside the repository',
    ['run', 'Go.'],
    (w) => Object.assign(w.env, { ROPETEAM_HOME: join(w.repo, 'state') }),
    'inside this repository',
  ],
])('%s exits 2 with one line that has the fix', async (_, args, prepare, fix) => {
  const w = await world();
  prepare?.(w);
  const { stderr, stdout } = await exits(2, w.cli(...args));
  expect(stderr).toMatch(/^ropeteam: .*\n$/);
  expect(stderr).toContain(fix);
  expect([stdout, w.heard]).toEqual(['', []]);
});

test('the report says what changed, what was checked and what it cost', async () => {
  const w = await world({ script: solo(write('new.txt', 'x'), 'My last words.') });
  const { stdout } = await exits(0, w.cli('run', 'Add the new file'));
  for (const part of [
    'Team add-new-file is done',
    'My last words.',
    'A  new.txt',
    'Unchecked',
    'anthropic/claude-sonnet-5-6  2 requests',
    'ropeteam merge',
  ])
    expect(stdout).toContain(part);
  expect(stdout).toContain((await exits(0, w.cli('report'))).stdout);
});

test('doctor says what works, and how to fix the rest', async () => {
  const w = await world();
  expect((await exits(0, w.cli('doctor', '--json'))).json.ok).toBe(true);
  delete w.env.ANTHROPIC_API_KEY;
  expect((await exits(1, w.cli('doctor'))).stdout).toMatch(/FIX +model +No model key found/);
});

test('the demo needs no key, says that its model is scripted, and shows the whole story', async () => {
  const home = scratch();
  const { stdout, stderr } = await exits(
    0,
    startProgram(process.execPath, [BIN, 'demo'], {
      cwd: home,
      env: { PATH: process.env.PATH, HOME: home, TMPDIR: home },
    }),
  );
  for (const part of [
    'is scripted',
    'json → csv',
    'conflicts with work',
    'The check `node --test` failed',
    'api starts task 3',
  ])
    expect(stderr).toContain(part);
  expect(stdout).toContain('Tasks (3 of 3 completed)');
});

test('the layer rule catches an import from above', async () => {
  const src = scratch();
  mkdirSync(join(src, 'store'));
  writeFileSync(join(src, 'store/a.ts'), "import type { A } from '../team/b.ts';\nimport { c } from '../host/c.ts';\n");
  expect((await exits(1, startProgram(process.execPath, ['scripts/layers.js', src]))).stdout).toBe(
    'store/a.ts imports ../team/b.ts, which is above it\n',
  );
});
