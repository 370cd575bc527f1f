import { callsOf, type ToolCall, type ToolResult } from '../../models/messages.ts';
import { type Letter, lettersIn, type PastEvent, type PastMessage } from '../../team/history.ts';
import { LEAD, RUNTIME, USER } from '../../team/teams.ts';
import { isNotable, styleOf } from '../cli/progress.ts';
import { type CallStyle, drawCall } from './calls.ts';
import { type Draw, excerpt, folded, hanging, markdown, rule, safe, wrap } from './lines.ts';
import { accent, bold, dim, paint, sender } from './theme.ts';

/** One thing in a conversation. Blocks with the same key look the same. */
export interface Block {
  key: string;
  at: number;
  /** Neighbours of one group have no blank line between them. */
  group?: 'calls' | 'news';
  draw: Draw;
}

const PROMPT_LINES = 20;
const MAIL_LINES = 6;
const NOTICE_LINES = 5;

/** The screen shows these in another way: as mail, as a request, in the panel or in the banner. */
const SHOWN_ELSEWHERE =
  /^(turn\.|run\.|task\.(submitted|checking)|approval\.(asked|withdrawn)|team\.(revised|stopping)|member\.(compact|joined))/;
/** The lead's own calls stand for these. */
const LEADS_CALLS = /^(task\.created|mail\.sent)/;

export const drawSpeech = (text: string, width: number) => hanging('● ', markdown(text, width - 2));

export function drawLetter({ sender: from, body }: Letter, isExpanded: boolean, width: number): readonly string[] {
  const most = (lines: number) => (isExpanded ? Infinity : lines);
  if (from === USER)
    return hanging(
      accent('❯ '),
      excerpt(body, width - 2, most(PROMPT_LINES), () => bold),
    );
  if (from !== RUNTIME)
    return [sender(`@ ${safe(from)}`), ...hanging('  ', folded(markdown(body, width - 2), most(MAIL_LINES)))];
  const text = isExpanded ? body : body.replace(/\n\s*\n/g, '\n');
  return hanging(
    dim('» '),
    excerpt(text, width - 2, most(NOTICE_LINES), () => dim),
  );
}

/** An outside agent's results come in any order, and some servers number their calls anew in every reply. */
function resultsOf(past: PastMessage[]): Map<ToolCall, ToolResult> {
  const open: ToolCall[] = [];
  const results = new Map<ToolCall, ToolResult>();
  for (const { message } of past) {
    if (message.role === 'assistant') open.push(...callsOf(message).reverse());
    if (message.role !== 'tool') continue;
    const at = open.findLastIndex(({ id }) => id === message.callId);
    for (const call of at < 0 ? [] : open.splice(at, 1)) results.set(call, message);
  }
  return results;
}

export function messageBlocks(past: PastMessage[], style: CallStyle): Block[] {
  const results = resultsOf(past);
  return past.flatMap(({ position, at, message }): Block[] => {
    if (message.role === 'tool') return [];
    if (message.role === 'summary')
      return [{ key: `${position}`, at, draw: (width) => [rule(width, dim('context compacted'))] }];
    if (message.role !== 'assistant') {
      // A conversation opens with a notice that tells the member who it is.
      const isIntroduction = (letter: Letter, n: number) => position === 1 && n === 0 && letter.sender === RUNTIME;
      return lettersIn(message.text)
        .filter((letter, n) => style.isExpanded || !isIntroduction(letter, n))
        .map((letter, n) => ({
          key: `${position}.${n}`,
          at,
          group: letter.sender === RUNTIME ? 'news' : undefined,
          draw: (width) => drawLetter(letter, style.isExpanded, width),
        }));
    }
    return message.content.flatMap((part, n): Block[] => {
      const key = `${position}.${n}`;
      if (part.type === 'text')
        return part.text.trim() ? [{ key, at, draw: (width) => drawSpeech(part.text, width) }] : [];
      if (part.type === 'thinking') {
        const draw: Draw = (width) => hanging('  ', wrap(part.thinking, width - 2, dim));
        return style.isExpanded && part.thinking.trim() ? [{ key, at, draw }] : [];
      }
      const result = results.get(part);
      return [{ key: `${key}.${!!result}`, at, group: 'calls', draw: (width) => drawCall(part, result, style, width) }];
    });
  });
}

function isNews(event: PastEvent): boolean {
  const { actor, type, data } = event;
  if (!isNotable(event) || SHOWN_ELSEWHERE.test(type)) return false;
  return !(actor === LEAD && LEADS_CALLS.test(type)) && !(type === 'mail.sent' && data.recipient === LEAD);
}

/** What the rest of the team does, for the lead's conversation. */
export function eventBlocks(events: PastEvent[]): Block[] {
  return events.filter(isNews).map((event) => {
    const style = styleOf(event);
    return {
      key: `event ${event.position}`,
      at: event.at,
      group: 'news',
      draw: (width) => hanging(dim('· '), wrap(event.text, width - 2, style ? paint(style) : dim)),
    };
  });
}
