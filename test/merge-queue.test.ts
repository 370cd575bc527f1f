import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { complete, ownFile, range, read, rewrite, spawn, task, team, update, write } from './support/steps.ts';
import { exits, until, world } from './support/world.ts';

const crew = (n) => [
  range(n).map((id) => task(`job ${id}`, { owner: `w${id}` })),
  range(n).map((id) => spawn(`w${id}`)),
];
const givingUp = (work) => (id, heard) =>
  heard.fresh.includes('did not land') ? update(id, { status: 'failed' }) : work(id, heard);

/** Notes each tree that it sees. On the first, it waits until every task has been handed in. */
const counted = (check) => `git write-tree >> "$HOME/checked"; until test -e "$HOME/go"; do sleep 0.02; done; ${check}`;
const checked = (w) => w.file('../home/checked').trim().split('\n');

async function runTogether(w, n, check) {
  const running = w.begin('--check', counted(check), '--max-teammates', `${n}`);
  await until(
    async () => w.heard.length > n && (await w.status()).tasks.filter(({ stage }) => stage === 'checking').length === n,
  );
  w.put('../home/go', '');
  return running.ended;
}

test('waiting tasks are checked once together, and each is its own commit', async () => {
  const w = await world({ script: team(crew(8), ownFile) });
  await exits(0, runTogether(w, 8, 'true'));
  expect([checked(w).length, w.commits()]).toEqual([2, 8]);
});

test('G4: a red batch is bisected, so that only the culprit goes back and no tree is checked twice', async () => {
  const w = await world({ script: team(crew(8), givingUp(ownFile)) });
  const { json } = await exits(1, runTogether(w, 8, 'test ! -e out-6.txt'));
  expect(json.tasks.flatMap(({ id, refusals }) => (refusals ? [id] : []))).toEqual(['6']);
  expect([w.commits(), new Set(checked(w)).size]).toEqual([7, checked(w).length]);
});

test('a check that fails and then passes on the same tree is reported as flaky', async () => {
  const w = await world({ script: team(crew(1), ownFile) });
  const { json } = await exits(
    0,
    w.run('--check', 'test ! -e out-1.txt || test -e ~/once || { touch ~/once; false; }'),
  );
  expect(json.risks).toEqual([expect.stringContaining('Flaky')]);
});

/** A good change, a bad one, one of those that pass alone and fail together, and one of those that edit the same line. */
const KINDS = {
  good: (id) => write(`good-${id}`, 'x'),
  bad: (id) => write(`bad-${id}`, 'x'),
  clash: (id) => write(`clash-${id}`, 'x'),
  line: (id) => rewrite('line', `${id}\n`),
};
const isGreen = (files) =>
  !files.some((file) => file.startsWith('bad')) && files.filter((file) => file.startsWith('clash')).length < 2;

test('G2, G4: in any mix of changes the branch is never red, and every good change lands once', async () => {
  const property = fc.asyncProperty(
    fc.array(fc.constantFrom(...Object.keys(KINDS)), { minLength: 4, maxLength: 8 }),
    async (kinds) => {
      const w = await world({
        script: team(
          crew(kinds.length),
          givingUp((id) => [KINDS[kinds[id - 1]](id), complete(id)]),
        ),
        files: { line: '0\n' },
      });
      const { json } = await runTogether(w, kinds.length, '! ls | grep bad && test "$(ls | grep -c clash)" -lt 2');
      for (const tip of w.git('reflog', '--format=%H', 'ropeteam/t').split('\n')) {
        expect(isGreen(w.git('ls-tree', '--name-only', tip).split('\n'))).toBe(true);
        expect(checked(w)).toContain(w.git('rev-parse', `${tip}^{tree}`));
      }
      const landed = json.tasks.filter(({ status }) => status === 'completed');
      const times = (kind, tasks) => tasks.filter(({ id }) => kinds[id - 1] === kind).length;
      const expected = Object.entries({ good: Infinity, bad: 0, clash: 1, line: 1 }).map(([kind, most]) =>
        Math.min(most, times(kind, json.tasks)),
      );
      expect(Object.keys(KINDS).map((kind) => times(kind, landed))).toEqual(expected);
      expect(w.git('rev-list', 'HEAD..ropeteam/t').split('\n').filter(Boolean).sort()).toEqual(
        landed.map(({ commit }) => commit).sort(),
      );
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 5 });
}, 120_000);

test('members who change the same file are both told at their next step, and readers when it lands, at no extra request', async () => {
  const lines = (first, last) => `${first}\n2\n3\n4\n5\n6\n${last}\n`;
  let status = '';
  const script = async ({ who, step }) => {
    if (who === 'team-lead') return [crew(2)][step];
    if (who === 'w1')
      return step === 1
        ? until(() => status).then(() => read('README.md'))
        : [rewrite('list', lines('one', 7)), undefined, complete(1)][step];
    if (step === 0) return until(() => w.of('w1').length === 2).then(() => rewrite('list', lines(1, 'seven')));
    if (step === 2) return complete(2);
    status = (await w.cli('status')).stdout;
    return until(() => w.commits())
      .then(() => until(async () => (await w.status()).tasks[0].commit))
      .then(() => read('README.md'));
  };
  const w = await world({ script, files: { list: lines(1, 7) } });
  await exits(0, w.run());
  expect(w.of('w2')[1].fresh).toContain('w1 is also changing list (lines 1), for task 1');
  expect(w.of('w1')[2].fresh).toContain('w2 is also changing list (lines 7), for task 2');
  expect(w.of('w2')[2].fresh).toContain("w1's task 1 (job 1) has landed, and changes list");
  expect(status).toMatch(/Changing now\n +w1 +list +lines 1 +for task 1 \(job 1\)\n +w2 +list +lines 7/);
  expect([w.heard.length, w.landed('list')]).toEqual([9, lines('one', 'seven').trim()]);
});
