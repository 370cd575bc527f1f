/** The work that a runner has under way: at most one job for each key. */
export class Jobs {
  readonly #running = new Map<string, AbortController>();
  readonly #all = new Set<Promise<unknown>>();
  readonly #signal: AbortSignal;
  readonly #onEnd: () => void;
  readonly #onError: (error: unknown) => void;

  /** No job starts once `signal` has aborted. A job's error after it was aborted is only the abort, and is not reported. */
  constructor(signal: AbortSignal, onEnd: () => void, onError: (error: unknown) => void) {
    this.#signal = signal;
    this.#onEnd = onEnd;
    this.#onError = onError;
  }

  get isBusy(): boolean {
    return this.#running.size > 0;
  }

  has = (key: string) => this.#running.has(key);

  abort(key: string): void {
    this.#running.get(key)?.abort();
  }

  /** Aborts the jobs of one kind that are no longer wanted. */
  keepOnly(prefix: string, wanted: string[]): void {
    for (const [key, job] of this.#running) if (key.startsWith(prefix) && !wanted.includes(key)) job.abort();
  }

  start(key: string, job: (signal: AbortSignal) => Promise<unknown>): void {
    if (this.#running.has(key) || this.#signal.aborted) return;
    const own = new AbortController();
    this.#running.set(key, own);
    const ended = job(own.signal).catch((error) => own.signal.aborted || Promise.reject(error));
    this.track(ended.finally(() => this.#running.delete(key)));
  }

  /** Work that the run need not wait for in order to end, but that must be over before the runner lets go. */
  track(work: Promise<unknown>): void {
    const tracked = work
      .catch((error) => this.#signal.aborted || this.#onError(error))
      .finally(() => {
        this.#all.delete(tracked);
        this.#onEnd();
      });
    this.#all.add(tracked);
  }

  async abortAll(): Promise<void> {
    for (const job of this.#running.values()) job.abort();
    while (this.#all.size) await Promise.all(this.#all);
  }
}
