import { isDeepStrictEqual } from 'node:util';
import { oneLine, some } from '../../host/text.ts';
import { callsOf, type Message, type ToolCall, type ToolResult } from '../../models/messages.ts';
import type { Tx } from '../../store/store.ts';
import { asNotice } from '../../team/inbox.ts';
import { getMember, isAwaitingPlan } from '../../team/members.ts';
import { setTask, tasksInWorktree } from '../../team/tasks.ts';
import { handsIn } from '../../team/turns.ts';
import type { Seat } from '../agent.ts';

/**
 * A response in which an Edit or a Write failed does not submit work, since the model has not yet seen the failure.
 * Everything here is derived from the transcript, so it also holds after a crash between two calls.
 */

interface FinishedCall {
  call: ToolCall;
  result: ToolResult;
}

export const isCompletionCall = ({ name, arguments: input }: ToolCall) =>
  name === 'TaskUpdate' && input.status === 'completed';

/** The finished calls of the reply at `index`. Results follow their reply in the order of its calls. */
function listFinishedCalls(messages: Message[], index: number): FinishedCall[] {
  const reply = messages[index];
  return (reply?.role === 'assistant' ? callsOf(reply) : []).flatMap((call, offset) => {
    const result = messages[index + 1 + offset];
    return result?.role === 'tool' ? [{ call, result }] : [];
  });
}

/** Also matches editing tools that a model assumes and that do not exist here, such as `MultiEdit` and `write_file`. */
const EDIT_TOOL_NAME = /^((multi|notebook)?edit|write)(_?file)?$/i;

const isFailedEdit = ({ call, result }: FinishedCall) => !!result.isError && EDIT_TOOL_NAME.test(call.name);

/**
 * Describes the failed edits of the last response, or returns undefined if there are none. A call for which a
 * submission was already rejected does not count again: the model has seen that failure.
 */
export function describeFailedEdits(messages: Message[]): string | undefined {
  const replyIndex = messages.findLastIndex((message) => message.role === 'assistant');
  const failures = listFinishedCalls(messages, replyIndex).filter(isFailedEdit);
  if (!failures.length) return undefined;
  const reported = messages
    .slice(0, replyIndex)
    .map((_, index) => listFinishedCalls(messages, index))
    .filter((calls) => calls.some(({ call, result }) => isCompletionCall(call) || result.endsTurn))
    .flatMap((calls) => calls.filter(isFailedEdit));
  const causes = failures
    .filter(({ call }) => !reported.some((earlier) => isDeepStrictEqual(earlier.call.arguments, call.arguments)))
    .map(({ call, result }) => `${call.name} failed (${oneLine(result.text, 300)})`);
  if (!causes.length) return undefined;
  return `Your work is not submitted, because in the same response ${some(causes, 5)}. Make the missing change, or decide that it is not needed, and then submit again.`;
}

export interface SubmissionRejection {
  /** Tells the member the cause. The caller stores it in the same transaction as `withdrawSubmissions`. */
  notice: Message;
  /** Set if the turn can neither continue, since a hook has stopped it, nor end, since that would submit. */
  failure?: string;
}

/** Returns a rejection if the last response has a failed edit and would end the turn with a submission. */
export async function createSubmissionRejection(
  { store, workspace, member: { name } }: Seat,
  messages: Message[],
): Promise<SubmissionRejection | undefined> {
  const results = messages
    .slice(messages.findLastIndex((message) => message.role === 'assistant') + 1)
    .filter((message) => message.role === 'tool');
  const cause = results.some((result) => result.endsTurn) && describeFailedEdits(messages);
  if (!cause) return undefined;
  const [member, tasks] = [await getMember(store, name), await tasksInWorktree(store, name)];
  if (member.kind === 'subagent' || member.readOnly || member.shelve || isAwaitingPlan(member)) return undefined;
  // The end of a workflow step's turn submits its task.
  if (!member.step && !handsIn(tasks)) return undefined;
  const notice = { role: 'user', text: asNotice(cause) } as const;
  const stopped = results.find((result) => result.isStoppedByHook);
  if (!stopped) return { notice };
  if (tasks.some(({ stage }) => stage === 'submitted')) return { notice: { ...notice, endsTurn: true } };
  if (!(await workspace.snapshot()).isNew) return undefined;
  const failure = `A hook stopped ${name} in a response in which an edit failed, so its other changes are not submitted. ${oneLine(stopped.text, 300)}`;
  return { notice, failure };
}

/** Reverts the submissions of this turn. No gate has seen them, since the snapshot is taken when the turn ends. */
export async function withdrawSubmissions(tx: Tx, name: string): Promise<void> {
  for (const { id, stage } of await tasksInWorktree(tx, name)) {
    if (stage !== 'submitted') continue;
    await setTask(tx, id, { stage: 'working' });
    tx.emit(name, 'task.edited', `task ${id} is not submitted, because an edit in the same response failed`, {
      id,
      fields: ['stage'],
    });
  }
}
