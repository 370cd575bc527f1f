import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isAlive, recordOf, sendSignal } from '../../src/host/liveness.ts';

function quietly(read, otherwise) {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

function descendants(pid) {
  const children = quietly(() => readdirSync(`/proc/${pid}/task`), []).flatMap(
    (thread) => quietly(() => readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').match(/\d+/g), []) ?? [],
  );
  return children.map(Number).flatMap((child) => [child, ...descendants(child)]);
}

/** Those that have lost their parent are still found by their folder. */
const workingIn = (folder) =>
  readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid) && quietly(() => readlinkSync(`/proc/${pid}/cwd`).startsWith(folder), false))
    .map(Number);

/** One line for each process whose working directory is in `directory`. */
export function describeProcesses(directory: string): string {
  const readProc = (pid: number, file: string) => quietly(() => readFileSync(`/proc/${pid}/${file}`, 'utf8'), '');
  const describeProcess = (pid: number) =>
    `${readProc(pid, 'stat').split(' ', 4).join(' ')}: ${readProc(pid, 'cmdline').replaceAll('\0', ' ').slice(0, 300)}`;
  return workingIn(directory).map(describeProcess).join('\n');
}

/** Resolves when an entry of `directory` that matches `pattern` changes, or the command ends. */
function waitForChange(directory: string, pattern: RegExp, running) {
  const { promise, resolve } = Promise.withResolvers<void>();
  const watcher = watch(directory, (_, name) => pattern.test(name ?? '') && resolve());
  return Promise.race([promise, running.ended]).finally(() => watcher.close());
}

/** Each resolves at an instant of its own kind. */
const MOMENTS = {
  starting: ({ random }) => sleep(100 + random(400)),
  /** As the lead's plan is being carried out, which takes only a few hundredths of a second. */
  async planning({ random, running, isOver }) {
    while (!/adds task|(?<!lead) joins|starts task/.test(running.output.stderr) && !isOver()) await sleep(1);
    await sleep(random(8));
  },
  /** A little after the next few things that the team reports. */
  async working({ random, running, isOver }) {
    const lines = 1 + random(12);
    while (running.output.stderr.split('\n').length <= lines && !isOver()) await sleep(2);
    await sleep(random(40));
  },
  /** As the model is asked, or just after it has answered. */
  async asking({ random, w, isOver }) {
    const requests = w.heard.length + 1 + random(3);
    while (w.heard.length < requests && !isOver()) await sleep(1);
    await sleep(random(25));
  },
  /** As git locks the team's branch, or has just moved it. */
  landing({ random, w, running }) {
    const folder = join(w.repo, '.git/refs/heads/ropeteam');
    mkdirSync(folder, { recursive: true });
    return waitForChange(folder, random(2) ? /^t$/ : /^t\.lock$/, running);
  },
  /** As `merge` prepares the new files. */
  async staging({ random, w, running }) {
    await waitForChange(join(w.repo, '.git'), /^ropeteam-merge$/, running);
    await sleep(random(60));
  },
  /** As `merge` replaces the first file of the checkout. */
  replacing: ({ w, running }) => waitForChange(w.repo, /\.txt$/, running),
  /** As `merge` takes the lock on the index or on HEAD. */
  locking: ({ random, w, running }) =>
    waitForChange(join(w.repo, '.git'), random(2) ? /^index\.lock$/ : /HEAD\.lock$/, running),
  /** A little after a short command has opened the store. */
  async opened({ random, running, isOver }) {
    const files = () =>
      readdirSync(`/proc/${running.pid}/fd`).map((fd) => readlinkSync(`/proc/${running.pid}/fd/${fd}`));
    while (!quietly(files, []).some((file) => file.endsWith('.db-wal')) && !isOver()) await sleep(1);
    await sleep(random(90));
  },
};

/**
 * Kills a command at a moment: alone, or with `withGit` along with its git processes, which then leave their locks.
 * Returns nothing if it ended first; else the command lines of its processes, and a look at which are left.
 */
export async function killAt(moment, { w, random, running, withGit }) {
  let hasEnded = false;
  void running.ended.then(() => {
    hasEnded = true;
  });
  await Promise.race([MOMENTS[moment]({ w, random, running, isOver: () => hasEnded }), running.ended]);
  if (hasEnded || !existsSync(`/proc/${running.pid}`)) return undefined;
  sendSignal(running.pid, 'SIGSTOP');
  const family = descendants(running.pid).map(recordOf);
  const commandLines = family.map(({ pid }) => quietly(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'), ''));
  sendSignal(running.pid, 'SIGKILL');
  // The watchers that end a dead runner's commands are spared, or the test would be doing their work.
  const gits = family.filter((record, at) => commandLines[at].startsWith('git\0') && isAlive(record));
  if (withGit) for (const { pid } of gits) sendSignal(pid, 'SIGKILL');
  if ((await running.ended).code !== null) return undefined;
  const left = () => [
    ...family.filter(isAlive).map(({ pid }) => pid),
    ...workingIn(join(w.env.ROPETEAM_HOME, 'trees')),
  ];
  return { commandLines, left };
}
