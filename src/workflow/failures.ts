import { count, some } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { Scope } from '../store/store.ts';
import { SCRIPT } from '../team/steps.ts';
import { tasksOf } from '../team/tasks.ts';
import type { Workflow } from '../team/teams.ts';
import type { Answer } from './api.d.ts';

type StepRecord = Pick<Task, 'id' | 'kind' | 'status' | 'commit' | 'refusals' | 'createdAt' | 'finishedAt'>;

const formatTaskIds = (steps: StepRecord[]) => `task ${some(steps.map(({ id }) => `${id}`))}`;

/** Only a step that the script requested after `failure` can be a reaction to it. */
const isCreatedAfter = (step: StepRecord, failure: StepRecord) => step.createdAt >= (failure.finishedAt ?? 0);

/**
 * A failed agent step is a value, which a script can ignore as it can a rejected promise. This records, for one run of
 * a script, which failures it has read.
 */
export class FailureTracker {
  readonly #isReadByTaskId = new Map<number, boolean>();
  /** The store does not show this for a shared step that another team completed. */
  #hasCompletedAgentStep = false;

  /** Returns `answer`, observed if it is a failure. `value` tells a read-only step's caller enough, and no other. */
  trackAnswer<T>(task: Task, answer: Answer<T>, mayLand: boolean): Answer<T> {
    if (task.status === 'completed') this.#hasCompletedAgentStep = true;
    if (task.status !== 'failed') return answer;
    if (!this.#isReadByTaskId.has(task.id)) this.#isReadByTaskId.set(task.id, false);
    const revealingKeys: PropertyKey[] = ['status', 'reason', mayLand ? 'commit' : 'value'];
    return new Proxy(answer, {
      get: (target, key) => {
        if (revealingKeys.includes(key)) this.#isReadByTaskId.set(task.id, true);
        return Reflect.get(target, key);
      },
    });
  }

  /** After the script has returned: why its failed steps keep the run from ending `done`, if they do. */
  async describeUnhandled(scope: Scope, format: Workflow['format']): Promise<string | undefined> {
    const steps: StepRecord[] = await tasksOf(scope)
      .select(['id', 'kind', 'status', 'commit', 'refusals', 'createdAt', 'finishedAt'])
      .where('author', '=', SCRIPT)
      .orderBy('id')
      .execute();
    const failed = steps.filter(({ kind, status }) => kind === 'work' && status === 'failed');
    if (!failed.length) return undefined;
    const completed = steps.filter(({ status }) => status === 'completed');
    const unread = failed.filter(({ id }) => this.#isReadByTaskId.get(id) === false);

    const hasAgentResult = this.#hasCompletedAgentStep || completed.some(({ kind }) => kind === 'work');
    const lastCompleted = completed.at(-1);
    const hasFallbackStep =
      !unread.length && lastCompleted && failed.every((step) => isCreatedAfter(lastCompleted, step));
    if (!hasAgentResult && !hasFallbackStep) return `every agent step failed (${formatTaskIds(failed)})`;
    if (unread.length)
      return `the script never read the status of ${count(unread.length, 'failed step')} (${formatTaskIds(unread)})`;
    if (format !== 'claude') return undefined;

    // In this format a failure is `null`, which does not tell the script that changes were rejected.
    const lastLanded = completed.findLast(({ commit }) => commit);
    const rejected = failed.filter(
      (step) => step.refusals && this.#isReadByTaskId.has(step.id) && !(lastLanded && isCreatedAfter(lastLanded, step)),
    );
    if (!rejected.length) return undefined;
    return `the changes of ${count(rejected.length, 'step')} were rejected (${formatTaskIds(rejected)})`;
  }
}
