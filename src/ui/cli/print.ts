import { styleText } from 'node:util';
import { mask } from '../../host/environment.ts';
import { inert } from '../../host/text.ts';

type Style = Parameters<typeof styleText>[0];

function writeLine(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  const safe = mask(inert(text));
  stream.write(`${style ? styleText(style, safe, { stream }) : safe}\n`);
}

/** Results go to standard output. Any text may be an agent's, so none of it can steer the terminal. */
export const print = (text: string, style?: Style) => writeLine(process.stdout, text, style);

/** Progress and errors go to standard error. */
export const note = (text: string, style?: Style) => writeLine(process.stderr, text, style);

/** JSON escapes the low control characters itself, but not these. */
export function printJson(value: unknown, { compact = false } = {}): void {
  const json = JSON.stringify(value, null, compact ? 0 : 2);
  const escaped = json.replace(
    /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  process.stdout.write(`${mask(escaped)}\n`);
}
