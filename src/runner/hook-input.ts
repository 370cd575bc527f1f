import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { HookEvent } from '../config/hooks.ts';
import type { Policy } from '../guard/policy.ts';
import { privateFolder, scratchFolder } from '../host/paths.ts';
import { callsOf, type Message, textOf } from '../models/messages.ts';
import type { Member } from '../store/schema.ts';
import { loadTranscript } from '../team/transcripts.ts';
import type { Site } from './site.ts';

/** A line of a Claude Code transcript, which hooks read for the last things said. */
function transcriptLine(message: Message): string {
  const role = message.role === 'assistant' ? 'assistant' : 'user';
  let content: unknown = message.role === 'assistant' ? [] : message.text;
  if (message.role === 'tool') content = [{ type: 'tool_result', tool_use_id: message.callId, content: message.text }];
  if (message.role === 'assistant') {
    const calls = callsOf(message).map(({ id, name, arguments: input }) => ({ type: 'tool_use', id, name, input }));
    content = [{ type: 'text', text: textOf(message) }, ...calls];
  }
  return `${JSON.stringify({ type: role, message: { role, content } })}\n`;
}

/** As in Claude Code, the paths in a file tool's input are absolute. An MCP tool's input is its own. */
function resolveInputPaths({ tool_name, tool_input }: Record<string, unknown>, directory: string) {
  if (!/^(Read|Write|Edit|Glob|Grep)$/.test(String(tool_name))) return {};
  const entries = Object.entries(Object(tool_input)).map(([key, value]) => [
    key,
    /^(file_)?path$/.test(key) && typeof value === 'string' ? resolve(directory, value) : value,
  ]);
  return { tool_input: Object.fromEntries(entries) };
}

/** Claude Code's input for a hook. */
export async function hookInput(
  { store }: Site,
  member: Member,
  policy: Policy,
  event: HookEvent,
  fields: Record<string, unknown>,
): Promise<string> {
  const path = join(privateFolder(scratchFolder(store.home, store.team)), `${member.name}.jsonl`);
  // Writing it all out for every tool call would cost more than most hooks do.
  const messages =
    'tool_name' in fields ? [] : (await loadTranscript(store, member.name)).map((entry) => entry.message);
  await writeFile(path, messages.map(transcriptLine).join(''), { mode: 0o600, flag: messages.length ? 'w' : 'a' });
  const lastReply = messages.findLast((message) => message.role === 'assistant');
  return JSON.stringify({
    session_id: store.team,
    transcript_path: path,
    cwd: policy.folder,
    hook_event_name: event,
    permission_mode: policy.lock === 'plan' ? 'plan' : policy.mode,
    model: member.model.replace(/^[^/]*\//, ''),
    ...(member.kind !== 'lead' && { agent_id: member.name, agent_type: member.role ?? member.name }),
    ...(event.includes('Stop') && { last_assistant_message: lastReply && textOf(lastReply) }),
    ...fields,
    ...resolveInputPaths(fields, policy.folder),
  });
}
