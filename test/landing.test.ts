import { expect, test } from 'vitest';
import {
  bash,
  complete,
  ownFile,
  read,
  rewrite,
  solo,
  spawn,
  task,
  taskIn,
  team,
  update,
  write,
} from './support/steps.ts';
import { exits, until, world } from './support/world.ts';

const one = [task('one'), spawn('a')];
const two = [task('one', { owner: 'a' }), task('two', { owner: 'b' }), spawn('a'), spawn('b')];
const wasRefused = (heard) => heard.fresh.includes('did not land');

test('G4: a claim of green tests is refused while they are red, and only the fix lands', async () => {
  const script = team(one, (id, heard) => [
    rewrite('value', wasRefused(heard) ? 'fixed' : 'bad'),
    complete(id, { result: 'Tests pass.' }),
  ]);
  const w = await world({ script, files: { value: 'good' } });
  await exits(0, w.run('--check', '! grep bad value || { echo SAYS-NO; exit 1; }'));
  expect(w.of('a')[1].fresh).toContain('SAYS-NO');
  expect([w.landed('value'), w.commits()]).toEqual(['fixed', 1]);
});

test('G4: the check runs on the merged result; the fifth refusal fails the task and keeps its work', async () => {
  const w = await world({ script: team([two, task('three', { blockedBy: ['1', '2'] })], ownFile) });
  const { json } = await exits(1, w.run('--check', '! { test -e out-1.txt && test -e out-2.txt; }'));
  const failed = json.tasks.find((t) => t.status === 'failed');
  expect(json.tasks.map((t) => t.status).sort()).toEqual(['completed', 'failed', 'pending']);
  expect(failed.refusals).toBe(5);
  expect(w.git('show', `${json.saved[0]}:out-${failed.id}.txt`)).toBe(failed.id);
  expect(w.told('team-lead')).toContain('has failed, which blocks task 3');
});

test('a failed task can be retried from its saved work', async () => {
  const script = team(one, (id, { step }) =>
    step ? ownFile(id) : [write('half.txt', 'x'), update(id, { status: 'failed', result: 'Stuck.' })],
  );
  const w = await world({ script });
  await exits(1, w.run());
  await exits(0, w.cli('task', 'update', '1', '--status', 'pending'));
  expect((await exits(0, w.resume())).json.saved).toEqual([]);
  expect(w.landedFiles()).toEqual(['README.md', 'half.txt', 'out-1.txt']);
});

test.each([
  ['crashes', 'test ! -e out-1.txt || kill -SEGV $$', 'failed (exit 139)'],
  ['times out', 'test ! -e out-1.txt || sleep 600', 'did not end within'],
  ['cannot start', './missing.sh', 'could not start'],
])('G4: a check that %s refuses', async (_, check, cause) => {
  const w = await world({
    script: team(one, (id, heard) => (wasRefused(heard) ? update(id, { status: 'failed' }) : ownFile(id))),
  });
  await exits(1, w.run('--check', check, '--check-minutes', '0.04'));
  expect(w.told('a')).toContain(cause);
  expect(w.commits()).toBe(0);
});

test('G4: the check sees the exact tree, not what an earlier check left behind', async () => {
  const w = await world({ script: team([task('one'), task('two'), spawn('a')], ownFile) });
  const { json } = await exits(
    0,
    w.run('--check', 'test ! -e junk && grep -qx sample README.md && touch junk && echo x > README.md'),
  );
  expect(json.tasks.map((t) => t.verdict)).toEqual(['passed', 'passed']);
});

test('a conflict comes back as markers, and a snapshot that keeps them is refused', async () => {
  const script = async (heard) => {
    const id = heard.who === 'a' ? 1 : 2;
    if (heard.who === 'team-lead') return heard.step ? undefined : two;
    if (heard.fresh.includes('adds conflict markers')) return [write('list', 'both\n'), complete(id)];
    if (wasRefused(heard)) return [read('list'), complete(id)];
    if (heard.step === 0) return rewrite('list', `${id}\n`);
    await until(() => w.of('a').length > 1 && w.of('b').length > 1);
    return complete(id);
  };
  const w = await world({ script, files: { list: 'empty\n' } });
  await exits(0, w.run());
  expect(w.told('a') + w.told('b')).toMatch(/1\t<<<<<<< /);
  expect(w.git('log', '-p', 'ropeteam/t')).not.toContain('<<<<<<<');
  expect(w.landed('list')).toBe('both');
});

test('a task with no change skips the merge, and is flagged', async () => {
  const w = await world({ script: team(one, complete) });
  const { json } = await exits(0, w.run('--check', 'true'));
  expect([json.tasks[0].commit, w.commits()]).toEqual([null, 0]);
  expect(json.risks).toEqual(['Tasks that changed no file: 1']);
});

test('a task’s own check needs its author’s permission, and must pass', async () => {
  const plan = [task('denied', { check: 'curl x' }), task('one', { check: 'test -e extra' }), spawn('a')];
  const w = await world({
    script: team(plan, (id, heard) => [wasRefused(heard) ? write('extra', '') : [], ownFile(id)]),
  });
  const { json } = await exits(0, w.run('--allow', 'Bash(test *)'));
  expect(w.results()[0].text).toContain('--allow "Bash(curl *)"');
  expect(json.tasks).toMatchObject([{ subject: 'one', refusals: 1 }]);
});

test('the usual test command is found, and changed tests are listed', async () => {
  const files = {
    'package.json': '\uFEFF{"scripts":{"test":"true"}}',
    'test/a.js': '1',
    'b.test.js': '1',
    'tests.yml': '1',
  };
  const w = await world({ script: solo([rewrite('test/a.js', '2'), bash('rm b.test.js tests.yml')]), files });
  const { json } = await exits(0, w.run('--allow', 'Bash(rm *)'));
  expect(json.check).toMatchObject({ command: 'npm test', tip: 'green' });
  expect(json.risks).toEqual(['Existing tests that were changed: test/a.js', 'Tests that were deleted: b.test.js']);
});

test.each([
  ['sh check.sh', 'check.sh', 'true\n'],
  ['npm test', 'package.json', '{"scripts":{"test":"true"}}'],
  ['npm test', 'check.sh', 'true\n'],
  ['true', '.claude/settings.json', '{}'],
])('with the check `%s`, a change to %s does not land without the person', async (check, path, content) => {
  const files = { 'check.sh': 'exit 0\n', 'package.json': '{"scripts":{"test":"sh check.sh"}}' };
  const w = await world({
    script: team(one, (id, heard) =>
      wasRefused(heard) ? update(id, { status: 'failed' }) : [rewrite(path, content), complete(id)],
    ),
    files,
  });
  expect((await exits(4, w.run('--check', check))).json.reason).toContain(`own gates, in ${path}`);
  expect(w.commits()).toBe(0);
  await exits(0, w.cli('deny', '1', 'LEAVE-IT'));
  await exits(1, w.resume());
  expect([w.told('a').includes('LEAVE-IT'), w.commits()]).toEqual([true, 0]);
});

test('a member’s own commits are squashed, and a HEAD that left its base waits for the person', async () => {
  const work = (id, heard) => {
    if (heard.step === 0) return [write('x', 'x'), bash('git checkout -q HEAD~1'), complete(id)];
    return [write('y', 'y'), bash('git add -A && git commit -qm mine'), ownFile(id)];
  };
  const w = await world({ script: team(one, work) });
  w.put('second', '2');
  w.commit();
  await exits(4, w.run('--allow', 'Bash(git *)'));
  expect([w.has(w.tree('a', 'x')), w.has(w.tree('a', 'second'))]).toEqual([true, false]);
  await exits(0, w.cli('approve', '1'));
  await exits(0, w.resume());
  expect(w.told('a')).toContain('HEAD has left');
  expect([w.landedFiles(), w.commits()]).toEqual([['README.md', 'out-1.txt', 'second', 'y'], 1]);
  expect(w.git('show', `${w.saved()[0]}:x`)).toBe('x');
});

test('a worktree’s .git file is never trusted', async () => {
  const w = await world({
    script: team(one, (id) => [bash(`printf 'gitdir: ${w.repo}/.git' | tee .git`), ownFile(id)]),
  });
  await exits(0, w.run('--allow', 'Bash'));
  expect([w.landed('out-1.txt'), w.git('status', '--porcelain'), w.git('branch', '--show-current')]).toEqual([
    '1',
    '',
    'main',
  ]);
});

test('landing waits, and says why, while the team branch is checked out', async () => {
  const w = await world({ script: team(one, (id) => [w.git('checkout', '-q', 'ropeteam/t'), ownFile(id)][1]) });
  const running = w.begin();
  await until(() => running.output.stderr.includes('is checked out in'));
  expect((await w.status()).members[1]).toMatchObject({ state: 'waiting', reason: 'for the gate' });
  w.git('checkout', '-q', 'main');
  await exits(0, running);
  expect(w.commits()).toBe(1);
});

test('a branch that someone else moved is left alone until the person resumes', async () => {
  const move = () =>
    w.git('branch', '-f', 'ropeteam/t', w.git('commit-tree', 'HEAD^{tree}', '-p', 'HEAD', '-m', 'Theirs'));
  const w = await world({ script: team(one, (id) => [move(), ownFile(id)][1]) });
  expect((await exits(4, w.run())).json.reason).toContain('Someone else has moved');
  await exits(0, w.resume());
  expect(w.git('log', '--format=%s', 'HEAD..ropeteam/t')).toBe('one\nTheirs');
});

test('a response with a failed Write does not submit, and its owner is told the cause', async () => {
  const w = await world({ script: team(one, (id) => [write('README.md', 'unread'), ownFile(id)]) });
  await exits(0, w.run());
  expect(w.told('a')).toMatch(/not submitted.*Write failed \(README.md exists, and you have not read it/);
});

test('with no isolation members share the folder, and a stale write is refused', async () => {
  const script = async (heard) => {
    if (heard.who === 'team-lead') return heard.step ? undefined : two;
    if (heard.who === 'a')
      return taskIn(heard) && until(() => w.of('b').length > 1).then(() => [rewrite('README.md', 'a\n'), complete(1)]);
    if (heard.step !== 1) return [read('README.md'), undefined, complete(2)][heard.step];
    await until(() => w.file('README.md') === 'a\n');
    return write('README.md', 'b\n');
  };
  const w = await world({ script, repository: false });
  const { json, stderr } = await exits(0, w.run('--check', 'test -e README.md'));
  expect(w.results('b')[1].text).toContain('has changed since you read it');
  expect([json.branch, w.file('README.md')]).toEqual([null, 'a\n']);
  expect(stderr).toContain('it is not a git repository');
  expect((await exits(2, w.cli('merge'))).stderr).toContain('has no branch');
});

test('a change to the gates lands once the person approves that very change', async () => {
  const w = await world({ script: solo(rewrite('check.sh', 'true\n')), files: { 'check.sh': 'exit 0\n' } });
  await exits(4, w.run('--check', 'sh check.sh'));
  expect((await w.cli('approvals')).stdout).toMatch(/\| -exit 0\n +\| \+true/);
  await exits(0, w.cli('approve', '1'));
  await exits(0, w.resume());
  expect(w.landed('check.sh')).toBe('true');
});

test('G4: ignored output of an earlier check cannot make a broken tree pass', async () => {
  const script = team(one, (id, heard) =>
    wasRefused(heard) ? update(id, { status: 'failed' }) : [bash('rm source'), complete(id)],
  );
  const w = await world({ script, files: { source: 'x', '.gitignore': 'built' } });
  await exits(1, w.run('--allow', 'Bash(rm *)', '--check', 'cp source built; test -e built'));
  expect(w.commits()).toBe(0);
});

test.each(['', '&& git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x'])(
  'a nested repository is sent back, so that its files land (%s)',
  async (commit) => {
    const script = team(one, (id, heard) => [
      bash(wasRefused(heard) ? 'rm -rf app/.git' : `mkdir app && cd app && touch f && git init -q ${commit}`),
      complete(id),
    ]);
    const w = await world({ script });
    await exits(0, w.run('--allow', 'Bash'));
    expect(w.landedFiles()).toEqual(['README.md', 'app/f']);
  },
);

/** A check that waits for the test, on any tree but the first. */
const SLOW =
  'test ! -e out-1.txt || { touch ../../../../checking; until test -e ../../../../go; do sleep 0.02; done; test ! -e ../../../../red; }';

test.each(['before', 'after'])(
  'an edit that is undone on the lead’s word, %s the gate answers, does not stay landed',
  async (when) => {
    const script = async (heard) => {
      if (heard.who === 'team-lead') return heard.step ? undefined : one;
      if (heard.step === 0) return [rewrite('README.md', 'wrong\n'), ownFile(1)];
      if (!heard.fresh.includes('UNDO')) return undefined;
      if (when === 'after') await until(async () => w.put('../go', '') ?? (await w.status()).tasks[0].commit);
      return write('README.md', 'sample\n');
    };
    const w = await world({ script });
    const running = w.begin('--check', SLOW);
    await until(() => w.has('../checking'));
    await w.cli('send', 'a', 'UNDO');
    await until(() => running.output.stderr.includes('a: ok'));
    w.put('../go', '');
    await exits(0, running);
    expect([w.landed('README.md'), w.landed('out-1.txt')]).toEqual(['sample', '1']);
  },
);

test('G5: work that is refused after its owner was stopped is kept for the next one', async () => {
  const w = await world({ script: team(one, ownFile) });
  const running = w.begin('--check', SLOW);
  await until(() => w.has('../checking'));
  await exits(0, w.cli('stop', '--member', 'a'));
  await until(() => !w.has(w.tree('a')));
  for (const file of ['../red', '../go']) w.put(file, '');
  const { json } = await exits(1, running);
  expect([json.tasks[0].status, w.git('show', `${json.saved[0]}:out-1.txt`)]).toEqual(['pending', '1']);
});

test('G5: a member that claims a failed task gets its saved work beside its own edits', async () => {
  const script = (heard) => {
    if (heard.who === 'a') return [write('half', 'x'), update(1, { status: 'failed' })];
    if (heard.fresh.includes('has failed'))
      return until(() => w.saved().length).then(() => [
        write('fix', 'x'),
        update(1, { status: 'pending', owner: 'team-lead' }),
      ]);
    return heard.step === 0
      ? one
      : heard.fresh.includes('is updated')
        ? [update(1, { status: 'in_progress' }), complete(1)]
        : undefined;
  };
  const w = await world({ script });
  await exits(0, w.run());
  expect(w.landedFiles()).toEqual(['README.md', 'fix', 'half']);
});

test('the lead reports anew after its refused changes have landed, and talk alone resubmits nothing', async () => {
  const script = solo(
    write('bad', 'x'),
    'FIRST REPORT',
    'Hm.',
    ['Let me fix that.', bash('mv bad good'), complete(1)],
    'WHOLE REPORT',
  );
  const w = await world({ script });
  const { json } = await exits(0, w.run('--check', 'test ! -e bad', '--allow', 'Bash'));
  expect([json.summary, json.tasks[0].refusals]).toEqual(['WHOLE REPORT', 1]);
});

test('with no isolation, what a command broke is noticed before the run ends', async () => {
  const w = await world({ script: solo(bash('rm README.md')), repository: false });
  expect((await exits(1, w.run('--allow', 'Bash', '--check', 'test -e README.md'))).json.check.tip).toBe('red');
});
