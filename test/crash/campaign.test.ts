import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { digest, table } from '../../src/host/text.ts';
import { print } from '../../src/ui/cli/print.ts';
import { exits, KEY, world } from '../support/world.ts';
import { editCheckout } from './checkout.ts';
import { type Attempt, describeJob } from './diagnostics.ts';
import { expectAlways, expectFinished, expectWorkKept, phasesOf, readStore } from './guarantees.ts';
import { checkOf, formatNotes, getNotesPath, IDS, jobScript } from './job.ts';
import { killAt } from './killing.ts';
import { startObserver } from './observer.ts';

const KILLS = Number(process.env.KILLS ?? 40);
const SEED = Number(process.env.SEED ?? 1);
const FIRST_JOB = Number(process.env.FIRST_JOB ?? 0);
/** A job that takes longer has hung. */
const JOB_TIMEOUT_MS = 600_000;
/** After this many, a job is left to finish. */
const KILLS_A_JOB = 20;
const MOMENTS = ['starting', 'working', 'working', 'working', 'asking', 'asking', 'landing'];
const MERGE_MOMENTS = ['opened', 'staging', 'locking', 'replacing'];

/** Whole numbers below a bound. The seed fixes what is aimed at; the machine's timing decides the very instant. */
function randomFrom(seed) {
  let drawn = 0;
  return (bound) => Number.parseInt(digest(`${seed} ${drawn++}`).slice(0, 8), 16) % bound;
}

/** Every other job starts from uncommitted work, every third has a hook, and two in five have the sandbox on. */
async function startingWorld(number) {
  const [startsDirty, hasHook, isSandboxed] = [number % 2 === 1, number % 3 === 2, [0, 3].includes(number % 5)];
  const observer = await startObserver();
  const notes = Object.fromEntries(IDS.map((id) => [getNotesPath(id), formatNotes('start', 'start')]));
  const w = await world({
    script: jobScript(observer),
    files: { 'shared.txt': 'start\n', ...notes },
    sandbox: isSandboxed,
  });
  w.put('stashed.txt', 'x');
  w.git('stash', '-q', '--include-untracked');
  if (startsDirty) w.put('README.md', 'edited\n');
  const hooks = { TaskCompleted: [{ hooks: [{ type: 'command', command: 'sleep 0.02' }] }] };
  if (hasHook) w.put(join(w.env.HOME, '.claude/settings.json'), JSON.stringify({ hooks }));
  return { ...w, observer, startsDirty, hasHook, isSandboxed };
}

const checkoutOf = (w) => [
  w.git('--no-optional-locks', 'status', '--porcelain', '--branch', '--show-stash'),
  ...['README.md', 'shared.txt', '.git/config', '.git/index', '.git/refs/stash'].map(w.file),
];

/** One job from its start to its clean-up. Returns the phases of each kill. */
async function killThroughout(number, w, attempts: Attempt[]) {
  const random = randomFrom(`${SEED} ${number}`);
  const checkout = checkoutOf(w);
  const kills = [];
  let store = readStore(w);

  function startCommand(args: string[], kill: Pick<Attempt, 'moment' | 'withGit'> = {}) {
    const running = w.start(...args);
    const attempt = { args, ...kill, result: 'running', output: running.output };
    attempts.push(attempt);
    void running.ended.then(({ code }) => {
      attempt.result = code === null ? 'killed' : `exit code ${code}`;
    });
    return running;
  }

  /** Returns whether the kill came before the command's end. */
  async function strike(args: string[], moment, getPhases = () => phasesOf(store), withGit = random(4) === 0) {
    const running = startCommand(args, { moment, withGit });
    const killed = await killAt(moment, { w, random, running, withGit });
    if (killed) {
      expect(killed.commandLines.join(), 'G11').not.toContain(KEY);
      await expect.poll(killed.left, { message: 'G10: no process outlives its runner' }).toEqual([]);
    } else await exits(0, running);
    const earlier = store;
    store = readStore(w);
    if (store) expectAlways(w, store, earlier);
    else expect(earlier, 'G1').toBeUndefined();
    if (killed) kills.push(getPhases());
    return !!killed;
  }

  async function cleanDespiteKills(phase: string) {
    for (let tries = 0; tries < 3; tries++) if (!(await strike(['clean', 't'], 'opened', () => [phase]))) return;
    await exits(0, startCommand(['clean', 't']));
  }

  async function mergeDespiteKills() {
    const { expectEditsKept, expectMerged, hasReplacedFiles } = editCheckout(w, w.startsDirty);
    const getPhases = () => [hasReplacedFiles() ? 'merge, after it has replaced a file' : 'merge, before that'];
    // A merge as uncommitted changes takes no lock.
    for (const moment of MERGE_MOMENTS.filter((moment) => moment !== 'locking' || !w.startsDirty)) {
      await strike(['merge', 't'], moment, getPhases, random(4) !== 0);
      expectEditsKept();
    }
    await exits(0, startCommand(['merge', 't']));
    expectMerged();
  }

  const flags = ['--check', checkOf(w.observer), '--allow', 'Bash', '--deny', 'Bash(touch *)', '--max-usd', '1000'];
  const runArgs = ['run', 'Go.', '--team', 't', '--model', 'anthropic/claude-haiku-4-5', ...flags];
  if (w.isSandboxed) runArgs.push('--allow-host', `localhost:${w.observer.port}`);
  const go = () => (store ? ['resume', 't'] : runArgs);
  const cleansAfter = number % 4 === 1 ? 4 + random(6) : undefined;
  const isPlanning = () => !store || phasesOf(store).includes('planning');
  const moment = () => (isPlanning() && random(4) ? 'planning' : MOMENTS[random(MOMENTS.length)]);
  while (kills.length < KILLS_A_JOB && (await strike(go(), moment()))) {
    expect(checkoutOf(w), 'G5').toEqual(checkout);
    if (kills.length !== cleansAfter || !store) continue;
    await cleanDespiteKills('clean-up of unlanded work');
    expectWorkKept(w);
  }
  await exits(0, startCommand(go()));
  const requests = w.heard.length;
  await exits(0, startCommand(go()));
  expect(w.heard.length, 'G7').toBe(requests);
  store = readStore(w);
  expectAlways(w, store);
  expectFinished(w, store);
  expect(checkoutOf(w), 'G5').toEqual(checkout);

  await mergeDespiteKills();
  await cleanDespiteKills('clean-up');
  expect([existsSync(w.tree('')), w.git('worktree', 'list').split('\n').length], 'clean').toEqual([false, 1]);
  w.git('fsck', '--no-dangling');
  return kills;
}

async function runJob(number: number) {
  const w = await startingWorld(number);
  const attempts: Attempt[] = [];
  const timeout = sleep(JOB_TIMEOUT_MS, undefined, { ref: false }).then(() => {
    throw new Error(`The job has not finished within ${JOB_TIMEOUT_MS} ms.`);
  });
  try {
    return await Promise.race([killThroughout(number, w, attempts), timeout]);
  } catch (error) {
    const { startsDirty, hasHook, isSandboxed } = w;
    const title = `Job ${number} of seed ${SEED} ${JSON.stringify({ startsDirty, hasHook, isSandboxed })}`;
    const rerun = `SEED=${SEED} FIRST_JOB=${number} npm run test:crash`;
    throw Object.assign(error, { message: `${title}: ${error.message}\nRerun: ${rerun}\n${describeJob(w, attempts)}` });
  }
}

test(`G1 to G11 hold through ${KILLS} kills`, async () => {
  const [kills, faults] = [[], []];
  let jobs = 0;
  async function lane() {
    while (kills.length < KILLS && faults.length < 10) {
      await runJob(FIRST_JOB + jobs++).then(
        (more) => kills.push(...more),
        (error) => faults.push(error),
      );
    }
  }
  await Promise.all([lane(), lane()]);
  const phases = [...Map.groupBy(kills.flat(), String)].map(([phase, all]) => [phase, `${all.length}`]);
  print(`${kills.length} kills in ${jobs} jobs, ${faults.length} faults. They fell during:\n${table(phases, '  ')}`);
  if (faults.length) throw new AggregateError(faults);
  expect(kills.length).toBeGreaterThanOrEqual(KILLS);
});
