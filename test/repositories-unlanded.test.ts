import { existsSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { outside } from './support/outside.ts';
import { bash, complete, rewrite, spawn, task, taskIn, team, write } from './support/steps.ts';
import { exits, until, world } from './support/world.ts';

const singleTask = [task('one'), spawn('a')];
const listPins = (env) => env.git('for-each-ref', '--format=%(refname)', 'refs/ropeteam-pins');
const listRejections = async (env) =>
  (await env.events()).flatMap(({ type, data }) => (type === 'task.refused' ? [data.cause] : []));

test('G5: git gc keeps a submission that awaits approval, and clean removes the pins', async () => {
  const script = team(singleTask, (id) => [
    write('feature', 'x\n'),
    rewrite('check.sh', 'true # more\n'),
    complete(id),
  ]);
  const env = await world({ script, files: { 'check.sh': 'true\n' } });
  env.put('draft', 'uncommitted\n');
  expect((await exits(4, env.run('--check', 'sh check.sh'))).json.saved).toEqual([]);
  env.git('gc', '-q', '--prune=now');
  await exits(0, env.cli('approve', '1'));
  await exits(0, env.resume());
  expect(env.landed('feature')).toBe('x');
  await exits(0, env.cli('clean'));
  expect(listPins(env)).toBe('');
});

test('G5: git gc keeps a commit that waits for the team branch to be free', async () => {
  const script = team(singleTask, (id) => {
    env.git('worktree', 'add', '-q', '../other', 'ropeteam/t');
    return [write('feature', 'x\n'), complete(id)];
  });
  const env = await world({ script });
  const run = env.begin();
  await until(() => run.output.stderr.includes('Landing waits'));
  env.git('gc', '-q', '--prune=now');
  env.git('worktree', 'remove', '../other');
  await exits(0, run);
  expect(env.landed('feature')).toBe('x');
});

test('G5: an ignored file that an external agent reports as an edit is saved, unlike other build output', async () => {
  const env = await outside(
    ({ step }) => {
      const rawInput = { file_path: env.tree('team-lead', 'edited.o') };
      const update = {
        sessionUpdate: 'tool_call',
        toolCallId: '1',
        title: 'Edit',
        kind: 'edit',
        status: 'completed',
        rawInput,
      };
      return !step && [{ write: ['edited.o', 'x'] }, { update }, { write: ['compiled.o', 'x'] }, { say: 'Done.' }];
    },
    { files: { '.gitignore': '*.o\n' } },
  );
  expect((await exits(0, env.lead())).json.risks[0]).toContain('git ignores them: edited.o (saved in');
});

test('G5: ignored files are announced, reported and saved, but provided ones never enter git', async () => {
  const edits = [
    write('build/planner.js', 'written\n'),
    bash('mkdir -p src/build; cp README.md src/build; echo B=2 >>.env'),
  ];
  const script = (request) =>
    request.who === 'a'
      ? [[edits, write('notes', 'x\n')], complete(1)][request.step]
      : request.step
        ? undefined
        : singleTask;
  const files = {
    '.gitignore': 'build/\n.env\n*.local\n',
    '.worktreeinclude': '.env\n',
    '.env': 'A=1\n',
    Makefile: '',
  };
  const env = await world({ script, files });
  const { json } = await exits(0, env.run('--allow', 'Bash', '--setup', 'echo key >setup.local'));
  expect(env.told('a')).toContain('Git ignores build/planner.js, src/build/README.md, so');
  expect(json.risks).toEqual([expect.stringContaining('git ignores them: build/planner.js, src/build/README.md')]);
  await exits(0, env.cli('clean'));
  expect(existsSync(env.tree('a'))).toBe(false);
  expect(env.saved().map((ref) => env.git('ls-tree', '-r', '--name-only', ref))).toEqual([
    'build/planner.js\nsrc/build/README.md',
  ]);
});

test('G5: an oversized file is announced, reported and never hashed; clean keeps it unless it is a log', async () => {
  const createFiles = bash('head -c 110100480 /dev/zero >model.bin; head -c 11534336 /dev/zero >debug.log');
  const script = (request) =>
    request.who === 'a' ? [createFiles, [write('real', 'x\n'), complete(1)]][request.step] : [singleTask][request.step];
  const env = await world({ script });
  const { json } = await exits(0, env.run('--allow', 'Bash'));
  expect(env.told('a')).toContain('debug.log (11 MB), model.bin (105 MB) is too large for git');
  expect([await listRejections(env), env.landedFiles()]).toEqual([[], ['README.md', 'real']]);
  expect(json.risks).toEqual([
    expect.stringContaining('debug.log'),
    expect.stringMatching(/^Task 1 landed without a's model\.bin \(105 MB\)/),
  ]);
  expect((await env.cli('clean')).stdout).toContain('model.bin (105 MB) is too large to save');
  rmSync(env.tree('a', 'model.bin'));
  await exits(0, env.cli('clean'));
  expect(existsSync(env.tree('a'))).toBe(false);
  const sizes = env.git('cat-file', '--batch-all-objects', '--batch-check=%(objectsize)').split('\n');
  expect(Math.max(...sizes.map(Number))).toBeLessThan(10_000);
});

/** Member b edits first, and submits after the task of member a has landed. */
async function createConflictingTeam(resubmit, files = {}) {
  const plan = [task('first', { owner: 'a' }), task('second', { owner: 'b' }), spawn('a'), spawn('b')];
  const script = async (request) => {
    if (request.who === 'team-lead') return request.step ? undefined : plan;
    if (request.who === 'a') {
      await until(() => env.of('b').length > 1);
      return taskIn(request) && [bash('printf "\\0a" >image; printf "\\0a" >icon; rm notes'), complete(1)];
    }
    if (request.step === 0) return bash('printf "\\0b" >image; printf "\\0b" >icon; echo edited >notes');
    if (request.step > 1) return taskIn(request) && [resubmit(request), complete(2)];
    await until(() => env.commits() > 0);
    return complete(2);
  };
  const env = await world({
    script,
    sandbox: true,
    files: { image: '\0base', icon: '\0base', notes: 'base\n', ...files },
  });
  return env;
}

test('a conflict without markers names its kind, the other task and both versions; an unresolved one is reported', async () => {
  const restoreImage = ({ fresh }) => bash(`${/Your version: `(git show \w+:image)`/.exec(fresh)[1]} >image; rm notes`);
  const env = await createConflictingTeam(restoreImage);
  const { json } = await exits(0, env.run('--allow', 'Bash'));
  const [rejection, ...otherRejections] = await listRejections(env);
  expect(rejection).toMatch(/^It conflicts with work that has landed, in icon, image, notes\.\n/);
  expect(rejection).toContain('- image: binary (or -merge attribute) conflict with task 1 (first) by a.');
  expect(rejection).toContain('- notes: modify/delete conflict with task 1 (first) by a.');
  expect(rejection).not.toContain('markers');
  expect([otherRejections, env.landed('image'), env.landed('icon')]).toEqual([[], '\0b', '\0a']);
  expect(json.risks).toEqual([expect.stringMatching(/^Task 2 left the binary conflict in icon unresolved/)]);
  expect(env.git('show', `${/refs\/\S+(?=\.$)/.exec(json.risks[0])[0]}:icon`)).toBe('\0b');
});

test('a conflict that arises after a rejection for another cause is announced before the work lands', async () => {
  const hook = { type: 'command', command: 'if grep -q edited notes && ! test -e accepted; then exit 2; fi' };
  const settings = JSON.stringify({ hooks: { TaskCompleted: [{ hooks: [hook] }] } });
  const env = await createConflictingTeam(() => write('accepted', ''), { '.claude/settings.json': settings });
  await exits(0, env.run('--allow', 'Bash', '--trust'));
  expect(await listRejections(env)).toEqual([
    expect.stringContaining('hook'),
    expect.stringMatching(/^It has unresolved conflicts.*- image: binary .* with task 1 \(first\) by a/s),
  ]);
});
