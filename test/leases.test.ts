import { expect, test } from 'vitest';
import { thisProcess } from '../src/host/liveness.ts';
import { ahead, endClaim, grant, LEASE_MS, liveClaims, requestLease, TAKE_UP_MS, takeUp } from '../src/team/leases.ts';
import { board } from './support/board.ts';
import { bash, call, range, spawn } from './support/steps.ts';
import { BIN, exits, isRunning, until, world } from './support/world.ts';

const lease = (action, name = 'gpu') => call('Lease', { action, name });
const use = (w, script) => w.start('lease', 'run', 'gpu', '--', 'sh', '-c', script);
const gpu = async (w) => (await w.cli('lease', 'list', '--json')).json[0];
const HOLD = 'echo $$ >> pids; until test -e go; do sleep 0.02; done';

test('G9: commands take turns in the order they asked, with rising fencing numbers and their own exit codes', async () => {
  const w = await world();
  const runs = [use(w, HOLD)];
  await until(() => w.has('pids'));
  for (const n of range(3)) {
    runs.push(use(w, `echo ${n}:$ROPETEAM_FENCE >> order; exit ${n}`));
    await until(() => runs[n].output.stderr.includes('Waiting for gpu'));
  }
  expect(w.has('order')).toBe(false);
  w.put('go', '');
  expect((await Promise.all(runs.map((run) => run.ended))).map(({ code }) => code)).toEqual([0, 1, 2, 3]);
  expect(w.file('order')).toBe('1:2\n2:3\n3:4\n');
  expect((await w.cli('lease', 'log')).stdout).toMatch(
    /asks for gpu[\s\S]*is granted gpu[\s\S]*starts using gpu[\s\S]*is done with gpu: exit 3/,
  );
});

test('G9: a killed holder takes its command along before the lease is handed on', async () => {
  const w = await world();
  const holder = use(w, `sleep 600 & echo $! >> pids; ${HOLD}`);
  await until(() => w.has('pids') && w.file('pids').split('\n').length === 3);
  process.kill(holder.pid, 'SIGKILL');
  await exits(0, use(w, '! ps -o state= -p "$(paste -sd, pids)" | grep -v Z'));
});

test('a resource can take several holders, wait for its probe, and be taken back', async () => {
  const w = await world();
  await exits(0, w.cli('lease', 'set', 'gpu', '--holders', '2', '--probe', 'test -e free || { echo BUSY; false; }'));
  const runs = range(3).map(() => use(w, HOLD));
  await until(async () => (await w.cli('lease', 'list')).stdout.includes('BUSY'));
  await until(() => runs.some(({ output }) => /Waiting for gpu: its probe.*BUSY/.test(output.stderr)));
  expect(w.has('pids')).toBe(false);
  w.put('../home/free', '');
  await until(
    async () => w.has('pids') && w.file('pids').split('\n').length === 3 && (await gpu(w)).waiting.length === 1,
  );
  await exits(0, w.cli('lease', 'revoke', 'gpu'));
  await until(() => w.file('pids').split('\n').length === 4);
  w.put('go', '');
  expect((await Promise.all(runs.map((run) => run.ended))).map(({ code }) => code).sort()).toEqual([0, 143, 143]);
});

test('a command that asks for the lease that it runs under is refused, rather than left waiting for itself', async () => {
  const w = await world();
  const { stderr } = await exits(2, use(w, `"${process.execPath}" "${BIN}" lease run gpu -- true`));
  expect([stderr, (await gpu(w)).waiting]).toEqual([expect.stringContaining('would wait for itself'), []]);
});

test('G9: doubt means waiting, a grant lapses, and a stale holder cannot release a newer lease', async () => {
  const { store } = await board();
  const at = (ms, change) => store.write((tx) => change({ ...tx, now: tx.now + ms }));
  const hold = (name, record) =>
    at(0, async (tx) => takeUp(tx, await grant(tx, await requestLease(tx, name, 't', 'a', { processes: [record] }))));
  const states = (ms, name) => at(ms, async (tx) => (await liveClaims(tx, name)).map((claim) => claim.state));
  await hold('here', thisProcess());
  expect(await states(LEASE_MS * 9, 'here')).toEqual(['held']);

  const stale = await hold('far', { host: 'elsewhere', pid: 1, started: '' });
  const next = await at(0, (tx) => requestLease(tx, 'far', 't', 'b', { processes: [thisProcess()] }));
  expect([await at(LEASE_MS / 2, (tx) => ahead(tx, next)), await at(LEASE_MS, (tx) => ahead(tx, next))]).toEqual([
    1, 0,
  ]);
  await at(0, (tx) => grant(tx, next));
  await at(0, (tx) => endClaim(tx, stale, 'released'));
  expect([await states(0, 'far'), await states(TAKE_UP_MS + 1000, 'far')]).toEqual([['granted'], []]);
});

test('a member queues behind a script, keeps working, and is woken for its turn', async () => {
  const script = ({ step, fresh }) =>
    step === 0
      ? [lease('acquire'), lease('list')]
      : fresh.includes('your turn for gpu')
        ? [lease('acquire'), lease('release')]
        : undefined;
  const w = await world({ script });
  use(w, HOLD);
  await until(() => w.has('pids'));
  const running = w.begin();
  await until(async () => w.heard.length === 2 && (await w.status()).members[0].reason === 'for the lease on gpu');
  w.put('go', '');
  await exits(0, running);
  expect(w.results().map(({ text }) => text)).toEqual([
    expect.stringContaining('queued behind 1'),
    expect.stringContaining('waiting: t/team-lead'),
    'You hold gpu, with the fencing number 2.',
    'gpu is released.',
  ]);
});

test('G9: an idle holder’s commands are stopped before its teammate gets the lease, and each has its own ports', async () => {
  const script = async ({ who, step, fresh }) => {
    if (who === 'team-lead') return [[spawn('a'), spawn('b')]][step];
    if (who === 'a')
      return [
        [
          lease('acquire'),
          bash('echo $$ $ROPETEAM_PORTS | tee ../../../../job; sleep 600', { run_in_background: true }),
        ],
      ][step];
    if (step === 0) return until(() => w.has('../job') && w.file('../job')).then(() => lease('acquire'));
    if (fresh.includes('your turn for gpu'))
      return [lease('acquire'), bash(`echo ${isRunning(w.file('../job').split(' ')[0])} $ROPETEAM_PORTS`)];
  };
  const w = await world({ script });
  await exits(0, w.run('--allow', 'Bash'));
  const [wasRunning, ports] = w.results('b').at(-1).text.split(' ');
  expect([wasRunning, (await gpu(w)).holders]).toEqual(['false', []]);
  expect(new Set([ports, w.file('../job').trim().split(' ')[1]].flatMap((each) => each.split('-'))).size).toBe(4);
});
