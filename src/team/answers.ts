import { mergeOptions } from '../config/options.ts';
import { Refusal } from '../host/refusal.ts';
import { oneLine, paragraphs, some } from '../host/text.ts';
import type { Approval } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import { approvalsOf, pendingApprovals, requestApproval, withdrawApprovals } from './approvals.ts';
import { requeueBaselineTasks } from './baseline.ts';
import { notify, post } from './mail.ts';
import { getMember, isAwaitingPlan, isGone, setMember } from './members.ts';
import { settleHeld } from './outside-mail.ts';
import { getTask, setTask } from './tasks.ts';
import { getTeam, LEAD, RUNTIME, setTeam, USER } from './teams.ts';

export interface Answer {
  id: number;
  approve: boolean;
  note?: string;
  /** Also allow the like of it for the rest of this team's life. */
  always?: boolean;
}

/** Each version of a plan is a request of its own, so no answer can cover a later one. */
export async function sendPlan(tx: Tx, name: string, key: string, plan: string): Promise<Approval> {
  if (!isAwaitingPlan(await getMember(tx, name))) throw new Refusal('You need no approval. Go ahead.');
  await withdrawApprovals(tx, { member: name, kind: 'plan' });
  const decider = name === LEAD || (await getTeam(tx)).options.planApprover === 'user' ? USER : LEAD;
  const approval = await requestApproval(tx, {
    kind: 'plan',
    key,
    member: name,
    decider,
    title: `approve the plan "${oneLine(plan, 80)}"`,
    detail: plan,
  });
  await setMember(tx, name, { plan: 'sent' });
  if (decider === USER) return approval;
  const how = `Answer ${name} with SendMessage: {"type":"plan_approval_response"} with that id, "approve" true or false, and your "feedback".`;
  await notify(tx, LEAD, paragraphs(`${name} asks you to approve its plan. request_id: ${approval.id}`, how));
  await post(tx, { kind: 'message', sender: name, recipient: LEAD, body: plan });
  return approval;
}

async function decidePlan(tx: Tx, actor: string, { member }: Approval, { approve, note }: Answer): Promise<void> {
  // Whatever an agent managed to write before approval is set aside, rather than landed.
  await setMember(tx, member, approve ? { plan: 'approved', sync: 'task' } : { plan: 'required' });
  const verdict = approve
    ? 'approves your plan. You can now edit: carry it out.'
    : 'rejects your plan. You are still read-only: send a better one with ExitPlanMode.';
  await post(tx, {
    kind: 'task',
    sender: RUNTIME,
    recipient: member,
    body: paragraphs(`${actor} ${verdict}`, note && `Feedback: ${note}`),
  });
}

async function followUp(tx: Tx, actor: string, approval: Approval, answer: Answer): Promise<void> {
  const { kind, member, task, rule } = approval;
  const { approve, note, always } = answer;
  if (kind === 'plan') return decidePlan(tx, actor, approval, answer);
  // The script that asked reads the answer from the request itself.
  if (kind === 'decision' && !always) return;
  if (kind === 'mail') return settleHeld(tx, approval, approve ? undefined : paragraphs('the user refused it', note));
  if (kind === 'question') {
    const body = note ?? (approve ? 'Yes.' : 'I will not answer that. Use your own judgement.');
    await post(tx, {
      kind: 'message',
      sender: USER,
      recipient: member,
      body: `You asked: ${oneLine(approval.detail, 300)}\n\n${body}`,
    });
    return;
  }
  // The gates look at the task again, and find this answer.
  if (task && (await getTask(tx, task)).stage === 'needs approval')
    await setTask(tx, task, { stage: kind === 'review' ? 'in review' : 'checking' });
  if (kind === 'gate' && !task) await requeueBaselineTasks(tx);
  // A task stays at the gates when its owner leaves.
  if (approve && note && !isGone(await getMember(tx, member)))
    await post(tx, { kind: 'message', sender: USER, recipient: member, body: note, quiet: true });
  if (!approve || !always) return;
  if (!rule) throw new Refusal(`No rule covers the like of request ${approval.id}. Approve it once instead.`);
  await setTeam(tx, { options: JSON.stringify(mergeOptions((await getTeam(tx)).options, { allow: [rule] })) });
}

/** The first answer wins. Only the person grants permissions; the lead may answer the plans that are put to it. */
export async function answerApproval(tx: Tx, actor: string, answer: Answer): Promise<Approval> {
  const { id, approve, note, always } = answer;
  const approval = await approvalsOf(tx).where('id', '=', id).executeTakeFirst();
  if (!approval || (actor !== USER && approval.decider !== actor)) {
    const open = (await pendingApprovals(tx)).flatMap((each) =>
      actor === USER || each.decider === actor ? [each.id] : [],
    );
    throw new Refusal(
      `There is no request ${id} for you to answer. ${open.length ? `Waiting: ${some(open)}.` : 'None is waiting.'}`,
    );
  }
  if (approval.state !== 'pending') {
    throw new Refusal(
      `Request ${id} is already ${approval.state}${approval.answeredBy ? `, by ${approval.answeredBy}` : ''}.`,
    );
  }
  const state = approve ? 'approved' : 'denied';
  await tx.db
    .updateTable('approvals')
    .set({ state, note, answeredBy: actor, answeredAt: tx.now })
    .where('team', '=', tx.team)
    .where('id', '=', id)
    .execute();
  await followUp(tx, actor, approval, answer);
  const text = `${actor} ${approve ? 'approves' : 'denies'} request ${id} of ${approval.member} (${approval.title})`;
  const rule = approve && always ? approval.rule : undefined;
  tx.emit(
    actor,
    `approval.${state}`,
    text + (rule ? `, and allows ${rule}` : '') + (note ? `: ${oneLine(note)}` : ''),
    { id, kind: approval.kind, note, rule, waitedMs: tx.now - approval.askedAt },
  );
  return approval;
}
