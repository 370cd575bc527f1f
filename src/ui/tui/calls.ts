import { describeUse } from '../../actions/authority.ts';
import { oneLine } from '../../host/text.ts';
import type { ToolCall, ToolResult } from '../../models/messages.ts';
import { diffColour, excerpt, fit, hanging, safe } from './lines.ts';
import { bad, bold, dim, good } from './theme.ts';

const RESULT_LINES = 4;
const DIFF_LINES = 10;
const CONTEXT_LINES = 2;

/** The result of any other tool is for the model, and shows only if it is an error or the view is expanded. */
const SHOWS_RESULT = /^(Bash|mcp__.*)$/;

/** An edit as a diff: the lines that both texts start or end with are its context. */
function editDiff(before: string, after: string): string {
  const [old, fresh] = [before.split('\n'), after.split('\n')];
  const shorter = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < shorter && old[start] === fresh[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  const marked = (mark: string, lines: string[]) => lines.map((line) => `${mark} ${line}`);
  return [
    ...marked(' ', old.slice(0, start).slice(-CONTEXT_LINES)),
    ...marked('-', old.slice(start, old.length - end)),
    ...marked('+', fresh.slice(start, fresh.length - end)),
    ...marked(' ', old.slice(old.length - end).slice(0, CONTEXT_LINES)),
  ].join('\n');
}

function changeOf({ name, arguments: { old_string, new_string, content } }: ToolCall): string | undefined {
  if (typeof old_string === 'string' && typeof new_string === 'string') return editDiff(old_string, new_string);
  if (name === 'Write' && typeof content === 'string') return content.trimEnd().replace(/^/gm, '+ ');
  return undefined;
}

/** Paths read as they do in the repository, wherever the worktree is. */
function heading({ name, arguments: input }: ToolCall, shorten: (text: string) => string): string {
  const texts = Object.entries(input).map(([key, value]) => [key, typeof value === 'string' ? shorten(value) : value]);
  const tool = oneLine(name);
  const subject = describeUse({ tool: name, input: Object.fromEntries(texts) }).slice(tool.length);
  const more = name === 'Agent' ? input.prompt : (input.message ?? input.status);
  return bold(tool) + safe(subject) + (typeof more === 'string' ? dim(`  ${safe(oneLine(more, 300))}`) : '');
}

export interface CallStyle {
  isExpanded: boolean;
  shorten(text: string): string;
}

/** One line for the call, then its diff or the start of its output. */
export function drawCall(call: ToolCall, result: ToolResult | undefined, style: CallStyle, width: number): string[] {
  const mark = result ? (result.isError ? bad('✗') : good('✓')) : dim('○');
  const most = (lines: number) => (style.isExpanded ? Infinity : lines);
  const change = result?.isError ? undefined : changeOf(call);
  const showsResult =
    result?.text.trim() && !change && (result.isError || style.isExpanded || SHOWS_RESULT.test(call.name));
  const colour = result?.isError ? bad : dim;
  const body = change
    ? excerpt(change, width - 4, most(DIFF_LINES), diffColour)
    : showsResult
      ? excerpt(style.shorten(result?.text ?? ''), width - 4, most(RESULT_LINES), () => colour)
      : [];
  return [fit(`${mark} ${heading(call, style.shorten)}`, width), ...hanging('    ', body)];
}
