import { MOST } from '../config/limits.ts';
import { paragraphs } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import { describeTask } from './assignments.ts';
import { notify } from './mail.ts';
import { setTask, title } from './tasks.ts';
import { LEAD } from './teams.ts';

/** Reminds an idle owner of its open task, and after two reminders tells the lead. Returns whether it told anyone. */
export async function remind(tx: Tx, task: Task): Promise<boolean> {
  if (!task.owner || task.reminders > MOST.reminders) return false;
  await setTask(tx, task.id, { reminders: task.reminders + 1 });
  if (task.reminders < MOST.reminders) {
    const body = paragraphs(
      `You ended your turn with task ${task.id} still open. Finish it and set it to "completed", or set it to "failed" with the reason as its result.`,
      await describeTask(tx, task),
    );
    await notify(tx, task.owner, body, { task: task.id });
    return true;
  }
  if (task.owner === LEAD) return false;
  const stuck = `${task.owner} is idle on ${title(task)} after ${MOST.reminders} reminders. Message it, give the task to another owner, or delete the task.`;
  await notify(tx, LEAD, stuck);
  return true;
}
