import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { parseInput } from '../actions/input.ts';
import { limitsOf, MOST } from '../config/limits.ts';
import { mask } from '../host/environment.ts';
import { explain, Refusal } from '../host/refusal.ts';
import { unlessAborted } from '../host/serial.ts';
import { clip, digest, oneLine } from '../host/text.ts';
import type { Site } from '../runner/site.ts';
import type { Task } from '../store/schema.ts';
import { findApproval, requestApproval } from '../team/approvals.ts';
import { ensureStep, findSharedStep, findStep, SCRIPT } from '../team/steps.ts';
import { completeTask } from '../team/task-states.ts';
import { setTask } from '../team/tasks.ts';
import type { Activity } from './activity.ts';
import { agentInput, answerOf, runAgentStep } from './agent-step.ts';
import type * as api from './api.d.ts';
import { FailureTracker } from './failures.ts';

const LONGEST_RESULT = 10_000_000;
const GRACE_MS = 3000;

/** Stored keys are made of these, so its values never change. */
export const hashOf = (value: unknown) => digest(JSON.stringify(value)).slice(0, 32);

/** The durable calls of one run of a script. Each has a key, and a key that has its result is never worked on again. */
export class Steps {
  readonly #site: Site;
  readonly #activity: Activity;
  readonly #limit: ReturnType<typeof pLimit>;
  readonly #calls = new Map<string, Promise<unknown>>();
  readonly #inEffect = new AsyncLocalStorage<string>();
  readonly #repeats = new Map<string, number>();
  /** How often earlier runs logged each line that this one has yet to come past. */
  readonly #logged: Map<string, number>;
  /** Keeps what a rehearsal has made up from ever being shared with a real run. */
  readonly #stem: string;
  #hasChanged: boolean;
  readonly failures = new FailureTracker();
  /** What the script last asked for or was given, and so where it is. */
  latest: string | undefined;

  constructor(site: Site, activity: Activity, hasChanged: boolean, logged: Map<string, number>) {
    this.#logged = logged;
    this.#site = site;
    this.#activity = activity;
    this.#hasChanged = hasChanged;
    this.#stem = site.team.workflow?.scripted ? 'rehearsed ' : '';
    this.#limit = pLimit(limitsOf(site.team.options).teammates);
  }

  say(type: string, text: string): void {
    const { store, signal, track } = this.#site;
    const line = oneLine(mask(`${text}`), 2000);
    const earlier = this.#logged.get(line);
    if (earlier) this.#logged.set(line, earlier - 1);
    else if (!signal.aborted) track(store.write(async (tx) => tx.emit(SCRIPT, type, line)));
  }

  /** Every call has been answered, those that the script did not wait for too. */
  settled = () => Promise.allSettled(this.#calls.values());

  /** Calls that say the same are told apart by their order. */
  #keyFor(content: unknown): string {
    const hash = hashOf(content);
    const n = (this.#repeats.get(hash) ?? 0) + 1;
    this.#repeats.set(hash, n);
    return `${hash} ${n}`;
  }

  #once<T>(key: string, label: string, work: () => Promise<T>): Promise<T> {
    this.latest = label;
    const known = this.#calls.get(key) as Promise<T> | undefined;
    if (known) return known;
    const call = work().finally(() => {
      this.latest = label;
    });
    this.#calls.set(key, call);
    // A step that threw may be tried again.
    call.catch(() => this.#calls.delete(key));
    return call;
  }

  /** Once the run is over, a script that goes on is simply never answered. */
  async #whileRunning<T>(work: () => Promise<T>): Promise<T> {
    return this.#site.signal.aborted ? new Promise(() => {}) : work();
  }

  /** A run that is ending waits a little for the effect, since one whose result is not stored is repeated. */
  #withGrace<T>(effect: Promise<T>): Promise<T> {
    const { signal, track } = this.#site;
    const over = Promise.allSettled([effect]);
    track(unlessAborted(over, signal).catch(() => Promise.race([over, sleep(GRACE_MS)])));
    return effect;
  }

  #finished(key: string, label: string, shared?: boolean): Promise<Task | undefined> {
    const { store, team } = this.#site;
    return this.#activity.during(async () => {
      const task = (shared && (await findSharedStep(store, team, key))) || (await findStep(store, key));
      if (task?.status === 'completed' || task?.status === 'failed') return task;
      if (this.#hasChanged)
        this.say('hint', `the script has changed; its finished steps are kept, and it goes on at "${label}"`);
      this.#hasChanged = false;
      return undefined;
    });
  }

  agent: typeof api.agent = async (prompt, options) => {
    const input = parseInput(agentInput, { ...options, prompt });
    const { key: given, schema: shape, agent, model, role, land, check, shared } = input;
    const key = `${this.#stem}agent ${given ?? this.#keyFor([input.prompt, shape, agent, model, role, land, check])}`;
    const label = oneLine(input.label ?? given ?? input.prompt, 60);
    const task = await this.#once(key, label, async () => {
      const found = await this.#finished(key, label, shared);
      if (found && (found.description !== input.prompt || (found.shape ?? undefined) !== shape))
        this.say('hint', `step "${label}" now asks something else, and keeps its answer; a new key would ask again`);
      return found ?? this.#limit(() => this.#whileRunning(() => runAgentStep(this.#site, this.#activity, key, input)));
    });
    return this.failures.trackAnswer(task, answerOf(task), !!land);
  };

  step: typeof api.step = async (given, effect, { shared } = {}) => {
    if (typeof given !== 'string' || !given || given.length > MOST.subject || typeof effect !== 'function')
      throw new Refusal(`step takes a key of up to ${MOST.subject} characters, and then a function.`);
    const { store, team, signal } = this.#site;
    const key = `${this.#stem}step ${given}`;
    const perform = async () => {
      const task = await store.write((tx) =>
        ensureStep(tx, { kind: 'checklist', key, subject: given, description: '' }),
      );
      const idempotencyKey = hashOf([team.repository, key, shared || [team.name, team.createdAt]]);
      const runEffect = async () => this.#inEffect.run(given, () => effect({ idempotencyKey, signal }));
      const value = await runEffect().catch(async (error) => {
        // The report names this failure even if the script catches it. Completing the step later clears it.
        const failure = oneLine(mask(explain(error)), 2000);
        if (!signal.aborted) await store.write((tx) => setTask(tx, task.id, { failure }));
        throw error;
      });
      const result = JSON.stringify(value) ?? null;
      if (result && result.length > LONGEST_RESULT)
        throw new Refusal(`Its result has more than ${LONGEST_RESULT} characters. Write it to a file instead.`);
      await store.write(async (tx) => {
        await setTask(tx, task.id, { result });
        await completeTask(tx, task, { commit: null, verdict: null });
      });
      return result;
    };
    const result = await this.#once(key, given, async () => {
      const found = await this.#finished(key, given, shared);
      return found?.status === 'completed'
        ? found.result
        : this.#whileRunning(() => this.#withGrace(this.#activity.during(perform)));
    });
    return result === null ? undefined : JSON.parse(result);
  };

  approve: typeof api.approve = async (question, { key: given, detail = '' } = {}) => {
    if (typeof question !== 'string' || !question.trim()) throw new Refusal('approve takes a question.');
    const { store, canAsk } = this.#site;
    const within = this.#inEffect.getStore();
    const key = `decision ${given ?? this.#keyFor([question, detail])}`;
    const title = oneLine(question, 200);
    const request = {
      kind: 'decision',
      key,
      member: SCRIPT,
      title,
      detail: clip(detail || question, MOST.text),
    } as const;
    return this.#once(key, title, async () => {
      const asked = await this.#whileRunning(() =>
        this.#activity.during(() => store.write((tx) => requestApproval(tx, request))),
      );
      // The run cannot end to wait for the answer while the step is under way.
      if (within && !canAsk && asked.state === 'pending')
        throw new Refusal(`approve is called inside step "${within}". Call it before the step, or run with --detach.`);
      await this.#activity.until('approval', asked.id);
      const answer = await this.#activity.during(() => findApproval(store, key));
      return { approved: answer?.state === 'approved', note: answer?.note ?? null };
    });
  };
}
