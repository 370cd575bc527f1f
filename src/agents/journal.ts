import { describeUse } from '../actions/authority.ts';
import { MOST } from '../config/limits.ts';
import type { ToolUse } from '../guard/permissions.ts';
import { mask } from '../host/environment.ts';
import { clip } from '../host/text.ts';
import type { Block, Message } from '../models/messages.ts';
import type { Tx } from '../store/store.ts';
import { setMember, treeOwner } from '../team/members.ts';
import { noteReads } from '../team/touches.ts';
import { appendTranscript } from '../team/transcripts.ts';
import type { Seat } from './agent.ts';

/** Writes what an outside agent is told, says and does into its transcript. People read that; no model does. */

export async function append(tx: Tx, member: string, message: Message): Promise<void> {
  const entries = tx.db
    .selectFrom('transcripts')
    .select('seq')
    .where('team', '=', tx.team)
    .where('member', '=', member);
  const last = await entries.orderBy('seq', 'desc').limit(1).executeTakeFirst();
  await appendTranscript(tx, member, [
    { seq: (last?.seq ?? 0) + 1, message: JSON.parse(mask(JSON.stringify(message))) },
  ]);
}

/** Stores its words, with the call that follows them if there is one. */
export async function recordReply(
  tx: Tx,
  { member, drafts, workspace }: Seat,
  words: string,
  call?: ToolUse & { id: string },
): Promise<void> {
  const { name, kind } = member;
  const text = mask(clip(words.trim(), MOST.text));
  const content: Block[] = text ? [{ type: 'text', text }] : [];
  if (call) content.push({ type: 'toolCall', id: call.id, name: call.tool, arguments: call.input });
  if (content.length) await append(tx, name, { role: 'assistant', content });
  await drafts.clear(tx, name);
  // What the lead says while it works is no report.
  await setMember(tx, name, { lastText: (kind === 'lead' && call ? '' : text) || null, activeAt: tx.now });
  if (!call) return tx.touch();
  const path = call.input.file_path;
  const file_path = typeof path === 'string' ? path.replace(`${workspace.folder}/`, '') : undefined;
  if (call.tool === 'Read' && file_path && !member.purpose) await noteReads(tx, treeOwner(member), [file_path]);
  const shown = describeUse({ tool: call.tool, input: { ...call.input, file_path } });
  tx.emit(name, 'step.call', mask(`${name}: ${shown}`), { tool: call.tool });
}

export async function recordResult(
  tx: Tx,
  { member }: Seat,
  call: { id: string; tool: string },
  output: string,
  isError = false,
): Promise<void> {
  const text = clip(output, MOST.toolOutput);
  await append(tx, member.name, { role: 'tool', callId: call.id, name: call.tool, text, isError });
  tx.emit(member.name, 'step.results', `${member.name} has its results`, { errors: isError ? 1 : 0 });
}
