import { Refusal } from '../host/refusal.ts';
import type * as api from './api.d.ts';
import type { Steps } from './steps.ts';

/** What a script imports. A process runs one script. */

let running: { steps: Steps; args: unknown } | undefined;

export function serveCalls(steps: Steps, given: unknown): void {
  running = { steps, args: given };
}

function current() {
  if (!running) throw new Refusal('This works only in a workflow. Start the script with: ropeteam workflow run FILE');
  return running;
}

export const args: typeof api.args = <T>() => current().args as T;
export const agent: typeof api.agent = (prompt, options) => current().steps.agent(prompt, options);
export const step: typeof api.step = (key, effect, options) => current().steps.step(key, effect, options);
export const approve: typeof api.approve = (question, options) => current().steps.approve(question, options);
export const phase: typeof api.phase = (title) => current().steps.say('workflow.phase', `phase: ${title}`);
export const log: typeof api.log = (text) => current().steps.say('workflow.log', text);

// `map` keeps each job's place, which its type does not say.
export const parallel = ((jobs: readonly unknown[]) =>
  Promise.all(jobs.map(async (job) => (typeof job === 'function' ? job() : job)))) as typeof api.parallel;

export const pipeline: typeof api.pipeline = <Item, Result>(
  items: readonly Item[],
  ...stages: ((previous: unknown, item: Item, index: number) => unknown)[]
) =>
  Promise.all(
    items.map(async (item, index) => {
      let value: unknown = item;
      for (const stage of stages) if (value !== null) value = await stage(value, item, index);
      return value as Result | null;
    }),
  );
