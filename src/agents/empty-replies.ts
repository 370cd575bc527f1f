import { callsOf, type Message, type Reply, textOf } from '../models/messages.ts';
import type { Mail } from '../store/schema.ts';
import type { Scope } from '../store/store.ts';
import { asNotice } from '../team/inbox.ts';
import { USER } from '../team/teams.ts';

export const MAX_EMPTY_REPLIES = 3;

export const EMPTY_REPLY_NOTICE = asNotice('Your reply was empty. Call a tool, or answer in text.');

const isEmptyReply = (reply: Reply) => !callsOf(reply).length && !textOf(reply);

/**
 * Whether `reply` is empty where an answer is required: the member has done nothing yet, or `mail` has a message from
 * the user. Any other empty reply just ends the turn.
 */
export function isMissingAnswer(reply: Reply, earlier: Message[], mail: Mail[]): boolean {
  if (!isEmptyReply(reply) || reply.cutOff) return false;
  const hasWorked = earlier.some(
    (message) => message.role === 'summary' || (message.role === 'assistant' && !isEmptyReply(message)),
  );
  return !hasWorked || mail.some(({ sender }) => sender === USER);
}

/** Whether an external agent has ever written text or called a tool. Its empty replies are not recorded. */
export async function hasRecordedReply({ db, team }: Scope, member: string): Promise<boolean> {
  const replies = db
    .selectFrom('transcripts')
    .select('seq')
    .where((eb) => eb.and({ team, member, role: 'assistant' }));
  return !!(await replies.limit(1).executeTakeFirst());
}

export const describeEmptyReplies = (modelName: string) =>
  `${modelName} gave ${MAX_EMPTY_REPLIES} empty replies in a row, with no text and no tool call. Check the model and its server, or choose another with --model.`;
