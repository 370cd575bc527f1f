import { randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { mask } from '../../../host/environment.ts';
import { privateFolder, scratchFolder } from '../../../host/paths.ts';
import { type Launch, startChild } from '../../../host/processes.ts';
import { explain, Refusal } from '../../../host/refusal.ts';
import { inert, oneLine } from '../../../host/text.ts';
import { notify } from '../../../team/mail.ts';
import { treeOwner } from '../../../team/members.ts';
import type { Seat } from '../../agent.ts';

const MOST_AT_ONCE = 16;
const LARGEST_LOG = 16 * 2 ** 20;

/** A member's background commands. They end when it leaves or the run does. */
export class Shells {
  readonly #seat: Seat;
  readonly #running = new Map<string, { stop: AbortController; ended: Promise<unknown> }>();
  readonly #known = new Set<unknown>();

  constructor(seat: Seat) {
    this.#seat = seat;
  }

  has = (id: unknown): id is string => this.#known.has(id);

  /** `onEnd` is called when the command is gone. */
  start(command: string, { argv, ...place }: Launch, onEnd: () => void): { id: string; log: string } {
    if (this.#running.size >= MOST_AT_ONCE) {
      onEnd();
      throw new Refusal(`You have ${MOST_AT_ONCE} background commands, which is the limit. End one with TaskStop.`);
    }
    const { store, member } = this.#seat;
    const id = `shell-${randomBytes(3).toString('hex')}`;
    const log = join(privateFolder(join(scratchFolder(store.home, store.team), treeOwner(member))), `${id}.log`);
    const stop = new AbortController();
    const child = startChild(argv, { ...place, signal: stop.signal });
    child.stdin.end();
    child.stderr.resume();

    const file = createWriteStream(log, { mode: 0o600, flags: 'wx' });
    let trouble = '';
    file.on('error', (error) => {
      trouble = ` Its log is incomplete: ${explain(error)}`;
    });
    let size = 0;
    const lines = createInterface({ input: child.stdout });
    lines.on('line', (line) => {
      if (size > LARGEST_LOG) return;
      size += line.length + 1;
      file.write(`${mask(inert(line))}\n${size > LARGEST_LOG ? '[the rest is left out]\n' : ''}`);
    });

    const ended = child.ended.then(String, explain).then(async (code) => {
      file.end();
      onEnd();
      this.#running.delete(id);
      if (stop.signal.aborted) return;
      const text = `Your background command ${id} (${oneLine(command, 60)}) has ended with exit ${code}. Its output is in ${log}.${trouble}`;
      await store.write((tx) => notify(tx, member.name, text, { quiet: true }));
    });
    this.#known.add(id);
    this.#running.set(id, { stop, ended: Promise.allSettled([ended]) });
    return { id, log };
  }

  async stop(id: string): Promise<string> {
    const shell = this.#running.get(id);
    shell?.stop.abort();
    await shell?.ended;
    return `${id} has ended.`;
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#running.keys()].map((id) => this.stop(id)));
  }
}
