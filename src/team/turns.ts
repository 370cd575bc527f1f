import { MOST } from '../config/limits.ts';
import { count, oneLine } from '../host/text.ts';
import type { Member, Task } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import { withdrawApprovals } from './approvals.ts';
import { stopMember } from './departures.ts';
import { stageAfterHooks } from './landing.ts';
import { notify, post } from './mail.ts';
import { getMember, setMember } from './members.ts';
import { reviewOmissions } from './omissions.ts';
import { startTask, submitTask } from './task-states.ts';
import { insertTask, isAtGate, releaseHolds, setTask, tasksInWorktree } from './tasks.ts';
import { LEAD, RUNTIME, setTeam } from './teams.ts';
import { type Snapshot, setWorktree } from './worktree-records.ts';

/** Edits that were made outside any task become one, so that they pass the same gates. */
async function taskForChanges(tx: Tx, { name, lastText }: Member): Promise<Task> {
  const firstLine = lastText?.split('\n').find((line) => /\w/.test(line)) ?? '';
  const task = await insertTask(tx, {
    kind: 'changes',
    subject: oneLine(firstLine.replace(/^#+/, ''), 72) || `Changes by ${name}`,
    description: `The changes that ${name} made outside any task.`,
    author: name,
    owner: name,
  });
  await startTask(tx, task, name);
  return task;
}

/** Whether the end of this member's turn hands anything to the gates, if its worktree has changed. */
export function handsIn(tasks: Task[]): boolean {
  return (
    tasks.some((task) => task.stage === 'submitted') || !tasks.some((task) => task.kind === 'work' && !isAtGate(task))
  );
}

export interface TurnClosing {
  /** The worktree as the turn left it, if anything is to be handed in. */
  snapshot?: Snapshot;
  hasCompletionHooks?: boolean;
  hasIdleHooks?: boolean;
}

/** Returns whether the member's last words became a task's result. */
async function handIn(tx: Tx, member: Member, tasks: Task[], snapshot: Snapshot, hasHooks = false): Promise<boolean> {
  const submitted = tasks.filter((task) => task.stage === 'submitted');
  // Edits after handing in replace what was handed in, and void whatever the gates had said of it.
  const revised = tasks.filter((task) => task.snapshot && snapshot.isNew);
  const mended = tasks.filter((task) => task.kind === 'changes' && task.stage === 'working' && snapshot.wasTouched);
  const unasked = [...revised, ...mended];
  if (!submitted.length && snapshot.isNew && !tasks.some((task) => task.kind !== 'checklist')) {
    unasked.push(await taskForChanges(tx, member));
  }
  for (const task of unasked) {
    await withdrawApprovals(tx, { task: task.id });
    await submitTask(tx, task, member.name);
  }
  for (const task of [...submitted, ...unasked]) {
    const stage = hasHooks ? 'hooks' : await stageAfterHooks(tx, snapshot.commit);
    await setTask(tx, task.id, { stage, snapshot: snapshot.commit, result: task.result ?? member.lastText });
    if (snapshot.tree) await setWorktree(tx, member.name, { settled: snapshot.tree });
  }
  for (const task of [...submitted, ...unasked]) await reviewOmissions(tx, task.id, snapshot);
  return submitted.some((task) => !task.result);
}

/** The gates may have answered since the snapshot was taken. Then the member stays `working`, and its turn ends anew. */
const isOutdated = ({ isRevision, isNew }: Snapshot, tasks: Task[]) =>
  !!isRevision && isNew && (!tasks.some((task) => task.snapshot) || tasks.some((task) => task.stage === 'landing'));

export async function endTurn(tx: Tx, name: string, closing: TurnClosing = {}): Promise<void> {
  const member = await getMember(tx, name);
  const tasks = await tasksInWorktree(tx, name);
  const { snapshot } = closing;
  if (member.state !== 'working' || (snapshot && isOutdated(snapshot, tasks))) return;
  const text = member.lastText;
  const becameResult =
    snapshot &&
    !member.shelve &&
    handsIn(tasks) &&
    (await handIn(tx, member, tasks, snapshot, closing.hasCompletionHooks));
  await setMember(tx, name, {
    state: 'idle',
    lastText: null,
    hooksDue: closing.hasIdleHooks ? 1 : 0,
    activeAt: tx.now,
  });
  await releaseHolds(tx, name);
  tx.emit(name, 'turn.ended', text ? `${name}: ${oneLine(text, 200)}` : `${name} is idle`, {
    hasText: !!text && !member.step,
  });

  if (member.kind === 'subagent')
    return stopMember(tx, member, { by: name, why: 'it has reported', report: text ?? '' });
  if (member.step) return;
  if (member.kind === 'lead') return text && !becameResult ? setTeam(tx, { summary: text }) : undefined;
  if (text && !becameResult) await post(tx, { kind: 'report', sender: name, recipient: LEAD, body: text, quiet: true });
  if (member.shutdown === 'agreed') await stopMember(tx, member, { by: name, why: 'it agreed to shut down' });
  await setTeam(tx, { news: 1 });
}

/** A member has used up its requests for one assignment. It keeps its task and its work. */
export async function capMember(tx: Tx, name: string): Promise<void> {
  const member = await getMember(tx, name);
  if (member.state !== 'working') return;
  const why = `it reached its limit of ${count(member.turns, 'model request')}`;
  if (member.kind === 'subagent' || member.step) return stopMember(tx, member, { by: name, why, failed: true });
  await setMember(tx, name, { state: 'capped' });
  await releaseHolds(tx, name);
  tx.emit(name, 'member.capped', `${name} is paused: ${why}`);
  await notify(
    tx,
    LEAD,
    `${name} is paused: ${why}. If it is making progress, message it to let it go on; otherwise stop it.`,
  );
}

/** Acts on what the hooks said as a member went idle. Returns whether it was sent back, which happens a bounded number of times. */
export async function sendBack(tx: Tx, name: string, feedback: string | undefined): Promise<boolean> {
  const member = await getMember(tx, name);
  const goesBack = !!feedback && member.sendBacks < MOST.sendBacks;
  await setMember(tx, name, { hooksDue: 0, sendBacks: goesBack ? member.sendBacks + 1 : 0 });
  if (goesBack) await notify(tx, name, `A hook sends you back: ${feedback}`);
  else if (feedback && member.kind === 'teammate') {
    await notify(
      tx,
      LEAD,
      `A hook has sent ${name} back ${MOST.sendBacks} times and still objects, so it is left idle: ${feedback}`,
    );
  }
  if (!feedback) tx.emit(RUNTIME, 'hook.passed', `the hooks let ${name} go idle`);
  else
    tx.emit(
      RUNTIME,
      'hook.refused',
      `a hook ${goesBack ? 'sends back' : 'still objects to'} ${name}: ${oneLine(feedback)}`,
      { name, gaveUp: !goesBack },
    );
  return goesBack;
}
