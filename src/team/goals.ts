import { Refusal } from '../host/refusal.ts';
import { oneLine, paragraphs } from '../host/text.ts';
import type { Tx } from '../store/store.ts';
import { notify } from './mail.ts';
import { countTasks } from './tasks.ts';
import { type Goal, getTeam, LEAD, RUNTIME, setTeam, USER } from './teams.ts';

const MOST_ROUNDS = 25;
const MOST_WITHOUT_CHANGE = 3;

export interface GoalVerdict {
  verdict: 'met' | 'not yet' | 'impossible';
  reason: string;
}

const saveGoal = (tx: Tx, goal: Goal | null) => setTeam(tx, { goal: goal && JSON.stringify(goal) });
const opened = (text: string): Goal => ({ text, state: 'open', reason: null, rounds: 0, unchanged: 0, mark: null });

/** With `isRequest`, the goal is the user's request itself, which the lead already has. */
export async function setGoal(tx: Tx, text: string, { isRequest = false } = {}): Promise<void> {
  if ((await getTeam(tx)).workflow)
    throw new Refusal(`Team ${tx.team} is a workflow, so its script says when it is done. Change the script instead.`);
  await saveGoal(tx, opened(text));
  tx.emit(USER, 'goal.set', `the goal is: ${oneLine(text)}`, { text });
  if (!isRequest)
    await notify(
      tx,
      LEAD,
      `The user has set a goal. The run goes on until an independent evaluator finds it met:\n${text}`,
    );
}

export async function clearGoal(tx: Tx): Promise<void> {
  await saveGoal(tx, null);
  tx.emit(USER, 'goal.cleared', 'the goal is cleared');
  await notify(tx, LEAD, 'The user has cleared the goal.', { quiet: true });
}

/** A resume gives a goal that was given up a fresh set of rounds. One that was met stays met. */
export async function reopenGoal(tx: Tx): Promise<void> {
  const { goal } = await getTeam(tx);
  if (goal?.state === 'stalled' || goal?.state === 'impossible') await saveGoal(tx, opened(goal.text));
}

/** `text` is the goal that was judged. If it has been changed or cleared since, the verdict is void. */
export async function recordVerdict(tx: Tx, text: string, { verdict, reason }: GoalVerdict): Promise<void> {
  const { goal, tip } = await getTeam(tx);
  if (goal?.state !== 'open' || goal.text !== text) return;
  const mark = tip ?? `${(await countTasks(tx)).completed}`;
  const unchanged = mark === goal.mark ? goal.unchanged + 1 : 0;
  const rounds = goal.rounds + 1;
  const isStalled = unchanged >= MOST_WITHOUT_CHANGE || rounds >= MOST_ROUNDS;
  const state = verdict !== 'not yet' ? verdict : isStalled ? 'stalled' : 'open';
  await saveGoal(tx, { text, state, reason, rounds, unchanged, mark });
  tx.emit(
    RUNTIME,
    `goal.${state}`,
    `the goal is ${state === 'open' ? 'not met yet' : state}${reason && `: ${oneLine(reason, 200)}`}`,
    { rounds, reason },
  );
  if (state === 'open') await notify(tx, LEAD, paragraphs(`The goal is not met yet: ${reason}`, `The goal: ${text}`));
}
