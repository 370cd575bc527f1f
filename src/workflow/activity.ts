import type { TeamStore } from '../store/store.ts';
import { pendingApprovals } from '../team/approvals.ts';
import { tasksOf } from '../team/tasks.ts';

const NEWS = /^(task\.(completed|failed|reopened|deleted)|approval\.(approved|denied)|member\.cleared)/;

/** Knows whether a script is doing anything or only waits, and wakes its waiting steps with one look for all. */
export class Activity {
  readonly #store: TeamStore;
  readonly #onRest: () => void;
  readonly #waiting = { task: new Map<number, () => void>(), approval: new Map<number, () => void>() };
  #active = 0;
  #isLooking = false;
  #isStale = false;

  constructor(store: TeamStore, signal: AbortSignal, runner: { wake(): void; halt(error: unknown): void }) {
    this.#store = store;
    this.#onRest = runner.wake;
    this.look = () => {
      this.#isStale = true;
      if (!this.#isLooking && !signal.aborted) this.during(() => this.#look()).catch(runner.halt);
    };
    signal.addEventListener(
      'abort',
      store.subscribe((types) => (types?.some((type) => NEWS.test(type)) ?? true) && this.look()),
    );
  }

  private readonly look: () => void;

  get isActive(): boolean {
    return this.#active > 0;
  }

  get isWaiting(): boolean {
    return this.#waiting.task.size + this.#waiting.approval.size > 0;
  }

  /** The script counts as active until it has had its chance to act on the result. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#active++;
    try {
      return await work();
    } finally {
      setImmediate(() => --this.#active || this.#onRest());
    }
  }

  /** Resolves once nobody is working on the task any more, or the request has its answer. */
  until(kind: 'task' | 'approval', id: number): Promise<void> {
    return new Promise((resolve) => {
      this.#waiting[kind].set(id, resolve);
      this.look();
    });
  }

  async #look(): Promise<void> {
    const { task, approval } = this.#waiting;
    const release = (waiting: typeof task, asked: number[], open: { id: number }[]) => {
      for (const id of new Set(asked).difference(new Set(open.map((each) => each.id)))) {
        waiting.get(id)?.();
        waiting.delete(id);
      }
    };
    this.#isLooking = true;
    while (this.#isStale) {
      await new Promise(setImmediate);
      this.#isStale = false;
      const [tasks, requests] = [[...task.keys()], [...approval.keys()]];
      const open = tasksOf(this.#store)
        .select('id')
        .where('id', 'in', tasks)
        .where((eb) => eb.or([eb('status', '=', 'in_progress'), eb('leftWith', 'is not', null)]));
      if (tasks.length) release(task, tasks, await open.execute());
      if (requests.length) release(approval, requests, await pendingApprovals(this.#store));
    }
    this.#isLooking = false;
  }
}
