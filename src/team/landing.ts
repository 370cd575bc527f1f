import { MOST } from '../config/limits.ts';
import { oneLine, paragraphs } from '../host/text.ts';
import type { Member, Task } from '../store/schema.ts';
import type { Scope, Tx } from '../store/store.ts';
import { type NewApproval, requestApproval } from './approvals.ts';
import { markTipGreen } from './baseline.ts';
import { notify, post } from './mail.ts';
import { getMember, isGone, setMember } from './members.ts';
import { updateRebasedTasks } from './rebased-tasks.ts';
import { completeTask, failTask, reopenTask } from './task-states.ts';
import { isBareSync, runningTasks, setTask, tasksOf, title } from './tasks.ts';
import { getTeam, LEAD, RUNTIME, setTeam } from './teams.ts';
import { ASTRAY, setWorktree, UNCHANGED } from './worktree-records.ts';

/** A task with the snapshot that its owner handed in. */
export type Submission = Task & { owner: string; snapshot: string };

export const isSubmission = (task: Task): task is Submission => !!task.owner && !!task.snapshot;

/** In the order in which they were handed in. */
export async function submissions(scope: Scope): Promise<Submission[]> {
  const tasks = (await runningTasks(scope)).filter(isSubmission);
  return tasks.sort((a, b) => Number(a.submittedAt) - Number(b.submittedAt) || a.id - b.id);
}

/** The task as it is now, unless it was withdrawn or reassigned while the gates ran. */
export function stillSubmitted(scope: Scope, { id, snapshot, submittedAt }: Submission): Promise<Task | undefined> {
  const same = tasksOf(scope).selectAll().where('id', '=', id).where('status', '=', 'in_progress');
  return same.where('snapshot', '=', snapshot).where('submittedAt', '=', submittedAt).executeTakeFirst();
}

/** Sends a task back to its owner with the cause. The fifth time, it fails. */
export async function refuse(
  tx: Tx,
  submission: Submission,
  cause: string,
  sync: Member['sync'] = 'merge',
): Promise<void> {
  const current = await stillSubmitted(tx, submission);
  if (!current) return;
  const { id, owner } = submission;
  await setWorktree(tx, owner, { settled: null });
  // With the person there, the lead gets one go at mending its own changes. After that they wait for the next word.
  const rests =
    current.kind === 'changes' && owner === LEAD && current.refusals > 0 && !!(await getTeam(tx)).options.interactive;
  const task = { ...current, stage: 'working' as const, refusals: current.refusals + (rests ? 0 : 1) };
  await setTask(tx, id, {
    stage: 'working',
    snapshot: null,
    candidate: null,
    result: null,
    refusals: task.refusals,
    reminders: rests ? MOST.reminders + 1 : 0,
    failure: cause,
  });
  tx.emit(
    RUNTIME,
    'task.refused',
    `${title(task)} goes back to ${owner}: ${oneLine(cause.split('\n')[0] ?? '', 200)}`,
    { id, cause },
  );
  if (task.refusals >= MOST.refusals)
    return failTask(tx, task, RUNTIME, `It was refused ${task.refusals} times, last because: ${cause}`);
  if (isBareSync(submission)) {
    // No member has worked on it yet. It goes out as any task does, starting from the user's commits.
    const { guest } = await getMember(tx, owner);
    const pinned = task.pinned && !guest ? 1 : 0;
    return setTask(tx, id, {
      status: 'pending',
      stage: null,
      saved: task.incoming,
      pinned,
      owner: pinned ? owner : null,
    });
  }
  const member = await getMember(tx, owner);
  if (isGone(member)) return reopenTask(tx, task, RUNTIME, `${owner} has left`);
  const body = paragraphs(
    `Your ${title(task)} did not land (refusal ${task.refusals} of ${MOST.refusals}). ${cause}`,
    `${sync ? 'Your worktree now also holds what others have landed. ' : ''}Put it right, then ${member.step ? 'give your answer' : `set task ${id} to "completed"`} again.`,
  );
  await post(tx, { kind: 'task', sender: RUNTIME, recipient: owner, body, task: id, quiet: rests });
  await setMember(tx, owner, { sync });
}

/** Takes a task out of the queue until the person has answered. */
export async function putToPerson(tx: Tx, task: Submission, question: NewApproval): Promise<void> {
  if (!(await stillSubmitted(tx, task))) return;
  if ((await requestApproval(tx, question)).state === 'pending')
    await setTask(tx, task.id, { stage: 'needs approval' });
}

/** Records the commit before the branch moves, so that recovery can tell whether it did. */
export async function recordCandidate(tx: Tx, task: Task, candidate: string, verdict: Task['verdict']): Promise<void> {
  await setTask(tx, task.id, { stage: 'landing', candidate, verdict });
  tx.emit(RUNTIME, 'task.landing', `${title(task)} is landing`, { id: task.id, candidate });
}

export async function recordLanding(tx: Tx, task: Task, how: Pick<Task, 'commit' | 'verdict'>): Promise<void> {
  await completeTask(tx, task, how);
  if (how.commit) await setTeam(tx, { tip: how.commit });
  // An older draft of what has landed would only conflict with it.
  if (task.owner && !task.incoming) await setWorktree(tx, task.owner, { checkpoints: null });
  // From here on, the team's own work is what it has beyond the user's commits.
  if (how.commit && task.incoming) await setTeam(tx, { start: task.incoming, merged: null });
  if (how.commit && task.incoming) await updateRebasedTasks(tx, task.id, how.commit);
  if (how.verdict === 'passed') await markTipGreen(tx);
  if (how.verdict === 'unverified' || how.verdict === 'no new failures') await setTeam(tx, { news: 1 });
  // The lead's turn ended when it handed the task in, and it has more to do.
  if (task.owner === LEAD && ((task.kind === 'work' && !task.incoming) || task.refusals))
    await notify(tx, LEAD, `Your ${title(task)} is complete. Go on, or give the user your whole report.`);
}

/** Where a task goes once its hooks have passed. */
export async function stageAfterHooks(scope: Scope, snapshot: string): Promise<Task['stage']> {
  return (await getTeam(scope)).options.review && snapshot !== UNCHANGED && snapshot !== ASTRAY
    ? 'in review'
    : 'checking';
}
