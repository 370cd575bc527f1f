import { type Component, Markdown, truncateToWidth, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { mask } from '../../host/environment.ts';
import { count, inert } from '../../host/text.ts';
import { accent, bad, bold, dim, good, MARKDOWN, type Paint, plain } from './theme.ts';

/** Text as lines of the screen. Whatever an agent may have written passes `safe` before it is painted. */

const MOST_MARKS = 1000;

export type Draw = (width: number) => readonly string[];

export const safe = (text: string) => mask(inert(text)).replaceAll('\t', '  ');

export const fit = (line: string, width: number) =>
  visibleWidth(line) <= width ? line : truncateToWidth(line, Math.max(0, width), '…');

export const padded = (line: string, width: number) => {
  const fitted = fit(line, width);
  return fitted + ' '.repeat(Math.max(0, width - visibleWidth(fitted)));
};

export const widest = (texts: string[]) => texts.reduce((most, text) => Math.max(most, visibleWidth(text)), 0);

export const wrap = (text: string, width: number, colour: Paint = plain) =>
  wrapTextWithAnsi(safe(text), Math.max(1, width)).map(colour);

/** The parser takes quadratic time over a paragraph's emphasis marks, and recurses as deep as quotes and lists nest. */
const isTooTangled = (text: string) =>
  /^(?:[ \t]*(?:>|[-+*] |\d+[.)] )){20}/m.test(text) ||
  text.split('\n\n').some((paragraph) => paragraph.replace(/[^*_~]/g, '').length > MOST_MARKS);

export function markdown(text: string, width: number): string[] {
  const source = safe(text);
  if (isTooTangled(source)) return wrap(source, width);
  // Between two dollar signs, a programmer's text is a shell's and no formula.
  const parsed = new Markdown(source, 0, 0, MARKDOWN, undefined, { renderLatex: false });
  return parsed.render(Math.max(1, width)).map((line) => line.trimEnd());
}

/** Puts `mark` before the first line, and indents the others to match. */
export function hanging(mark: string, lines: readonly string[]): string[] {
  const indent = ' '.repeat(visibleWidth(mark));
  return lines.map((line, index) => (index ? indent : mark) + line);
}

/** At most `most` lines, the last of which says how many are missing. */
export function folded(lines: readonly string[], most: number, total = lines.length): readonly string[] {
  if (total <= most && lines.length <= most) return lines;
  const missing = Math.max(total, lines.length) - most + 1;
  return [...lines.slice(0, most - 1), dim(`… ${count(missing, 'more line')} (ctrl+o)`)];
}

/** Wraps no more of a long text than is shown. */
export function excerpt(text: string, width: number, most: number, colourOf: (line: string) => Paint) {
  const all = text.trimEnd().split('\n');
  const shown = all.slice(0, most).flatMap((line) => wrap(line.slice(0, (most + 1) * width), width, colourOf(line)));
  return folded(shown, most, shown.length + Math.max(0, all.length - most));
}

export function diffColour(line: string): Paint {
  if (/^(diff |index |--- |\+\+\+ )/.test(line)) return bold;
  return { '@': accent, '+': good, '-': bad }[line.charAt(0)] ?? plain;
}

export const dotted = (...parts: (string | false | 0 | null | undefined)[]) => parts.filter(Boolean).join(dim(' · '));

/** A horizontal line with words set into it. The right ones give way where there is no room for both. */
export function rule(width: number, left = '', right = '', colour: Paint = dim): string {
  const start = left && `${colour('──')} ${left} `;
  const end = right && ` ${right} ${colour('──')}`;
  const room = width - visibleWidth(start) - visibleWidth(end);
  if (room < 0 && right) return rule(width, left, '', colour);
  return fit(start + colour('─'.repeat(Math.max(0, room))) + end, width);
}

/** Draws again only at a new width. */
export function remembered(draw: Draw): Draw {
  let last: { width: number; lines: readonly string[] } | undefined;
  return (width) => {
    if (last?.width !== width) last = { width, lines: draw(width) };
    return last.lines;
  };
}

export const component = (render: Draw): Component => ({ render, invalidate() {} });
