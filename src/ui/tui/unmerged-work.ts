import { serial } from '../../host/serial.ts';
import type { TeamStore } from '../../store/store.ts';
import { findMergedTip } from '../../team/merge-state.ts';
import { getTeam } from '../../team/teams.ts';

const MIN_POLL_INTERVAL_MS = 2000;
/** The interval is at least this multiple of the last read's duration, so that a large repository costs little. */
const POLL_INTERVAL_FACTOR = 50;

/** Tracks whether the checkout lacks any of the team's work. Git emits no event for a reset or a switch, so it polls. */
export class UnmergedWorkMonitor {
  hasUnmergedWork = false;
  readonly #store: TeamStore;
  readonly #listener: { changed(): void; failed(error: unknown): void };
  readonly #runSerially = serial();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(store: TeamStore, listener: { changed(): void; failed(error: unknown): void }) {
    this.#store = store;
    this.#listener = listener;
  }

  /** Never rejects. Polling continues for as long as the team has work. */
  update(): Promise<void> {
    return this.#runSerially(async () => {
      clearTimeout(this.#timer);
      const startMs = performance.now();
      const { start, tip } = await getTeam(this.#store);
      const hasWork = !!tip && tip !== start;
      const previous = this.hasUnmergedWork;
      this.hasUnmergedWork = hasWork && !(await findMergedTip(this.#store, process.cwd()));
      if (this.hasUnmergedWork !== previous) this.#listener.changed();
      const intervalMs = Math.max(MIN_POLL_INTERVAL_MS, (performance.now() - startMs) * POLL_INTERVAL_FACTOR);
      if (hasWork && !this.#isClosed) this.#timer = setTimeout(() => void this.update(), intervalMs);
    }).catch(this.#listener.failed);
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }
}
