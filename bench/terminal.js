// Times the real command in a real pseudo-terminal, up to the frame that the terminal shows. It needs Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { cpus, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { table } from '../src/host/text.ts';
import { openStore } from '../src/store/store.ts';
import { appendTranscript } from '../src/team/transcripts.ts';
import { print } from '../src/ui/cli/print.ts';
import { KEYS } from '../test/support/pty.ts';
import { stage } from '../test/support/stage.ts';
import { beginStream } from '../test/support/streaming.ts';

const SIZE = { cols: 120, rows: 40 };
const TEAM = ['--team', 'bench', '--model', 'anthropic/claude-haiku-4-5', '--check', '', '--sandbox', 'off'];
const MEMBERS = 16;
const MESSAGES = 10_000;
const RUNS = 15;
const KEY_PRESSES = 300;
const WORD_MS = 20;
const IDLE_MS = 20_000;
const PROSE = 'The **rope** runs through `belay()` first, and then:\n\n- a knot\n- a second knot\n\n'.split(/(?<= )/);

const rows = [];

function report(what, unit, target, samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share) => Number(sorted[Math.ceil(share * sorted.length) - 1].toFixed(unit === 'ms' ? 1 : 2));
  rows.push({ what, unit, target, median: at(0.5), p95: at(0.95), worst: at(1), samples: sorted.length });
}

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** From starting the process until `sight` is on the screen. */
async function timeOpening(world, args, sight) {
  const samples = [];
  // The first run bundles the program and fills Node's compile cache.
  for (let run = 0; run <= RUNS; run++) {
    let ui;
    const ms = await timed(() => {
      ui = world.open(args, SIZE);
      return ui.sees(sight);
    });
    if (run) samples.push(ms);
    ui.type(KEYS.ctrl('d'));
    await ui.ended;
  }
  return samples;
}

/** A third each of replies in Markdown, calls with a diff, and their results. */
function message(n) {
  const text = `Message ${n}. ${PROSE.join('')}`;
  const edit = { file_path: 'src/text.js', old_string: `one\n${n}`, new_string: `one\ntwo\n${n}` };
  if (n % 3 === 1) return { role: 'assistant', content: [{ type: 'text', text }] };
  if (n % 3 === 2)
    return { role: 'assistant', content: [{ type: 'toolCall', id: `${n}`, name: 'Edit', arguments: edit }] };
  return { role: 'tool', callId: `${n - 1}`, name: 'Edit', text: 'Edited.' };
}

/** Over all of its threads. */
function cpuMs(pid) {
  const nanoseconds = (thread) => Number(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8').split(' ')[0]);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + nanoseconds(thread), 0) / 1e6;
}

async function idleShare(ui) {
  await sleep(2000);
  const before = cpuMs(ui.seen.pid);
  const ms = await timed(() => sleep(IDLE_MS));
  return ((cpuMs(ui.seen.pid) - before) / ms) * 100;
}

async function atRest() {
  const question = { name: 'AskUserQuestion', input: { questions: [{ question: 'Which rope?' }] } };
  const world = await stage(({ fresh }) => [fresh.includes('Ask me') ? question : 'Done.'], 'bench');
  try {
    await world.cli('run', 'Say done', ...TEAM);
    report('prompt drawn', 'ms', 300, await timeOpening(world, [], 'What should the team do?'));

    const store = await openStore(world.env.ROPETEAM_HOME);
    const entries = Array.from({ length: MESSAGES }, (_, n) => ({ seq: n + 3, message: message(n + 1) }));
    await store.team('bench').write((tx) => appendTranscript(tx, 'team-lead', entries));
    await store.close();
    const last = `Message ${MESSAGES}.`;
    report(`attach to ${MESSAGES} messages`, 'ms', 500, await timeOpening(world, ['attach'], last));

    const ui = world.open(['attach'], SIZE);
    await ui.sees(last);
    report('idle, team done', '% of a core', 1, [await idleShare(ui)]);
    ui.say('Ask me something');
    await ui.sees('Which rope?');
    report('idle, a request waiting', '% of a core', 1, [await idleShare(ui)]);
  } finally {
    await world.close();
  }
}

async function whileStreaming() {
  const names = Array.from({ length: MEMBERS - 1 }, (_, n) => `mate${n}`);
  const streaming = new Set();
  const world = await stage(({ who, step }, response) => {
    if (who === 'team-lead' && step === 0)
      return names.map((name) => ({ name: 'Agent', input: { name, prompt: 'Talk.' } }));
    const stream = beginStream(response);
    let words = 0;
    const timer = setInterval(() => stream.write(PROSE[words++ % PROSE.length]), WORD_MS);
    streaming.add(who);
    response.on('close', () => {
      clearInterval(timer);
      streaming.delete(who);
    });
  }, 'bench');
  try {
    const ui = world.open(['Talk for ever', ...TEAM, '--max-teammates', `${MEMBERS}`, '--max-usd', '1000'], SIZE);
    await ui.sees((screen) => streaming.size === MEMBERS && screen.includes('a second knot'));
    const samples = [];
    let typed = '';
    for (let n = 0; n < KEY_PRESSES; n++) {
      const key = typed.length < 60 ? 'abcdefg'[n % 7] : KEYS.ctrl('u');
      typed = typed.length < 60 ? typed + key : '';
      samples.push(
        await timed(() => {
          ui.type(key);
          return ui.sees(typed ? `❯ ${typed}` : 'Message team-lead');
        }),
      );
      await sleep(30 + Math.random() * 60);
    }
    if (streaming.size !== MEMBERS) throw new Error(`Only ${streaming.size} members streamed to the end.`);
    report(`key echoed, ${MEMBERS} streaming`, 'ms', 30, samples);
  } finally {
    await world.close();
  }
}

const load = () => loadavg()[0].toFixed(1);
const loadBefore = load();
await atRest();
await whileStreaming();
print(table([Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(String))]));
print(
  `Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}, load ${loadBefore} before and ${load()} after`,
);
process.exit(rows.every(({ median, target }) => median < target) ? 0 : 1);
