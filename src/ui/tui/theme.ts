import { styleText } from 'node:util';
import type { EditorTheme, MarkdownTheme } from '@earendil-works/pi-tui';

/** Only the terminal's own palette is used, and no background, so light and dark themes both work. */

export type Paint = (text: string) => string;

/** Node decides this from NO_COLOR, FORCE_COLOR and the terminal. */
const hasColour = styleText('red', '.', { stream: process.stdout }) !== '.';

export const plain: Paint = (text) => text;

export const paint = (style: Parameters<typeof styleText>[0] | undefined): Paint =>
  hasColour && style ? (text) => text && styleText(style, text, { validateStream: false }) : plain;

export const bold = paint('bold');
export const dim = paint('dim');
export const accent = paint('cyan');
export const good = paint('green');
export const bad = paint('red');
export const warning = paint('yellow');
export const sender = paint('magenta');

export const MARKDOWN: MarkdownTheme = {
  heading: bold,
  link: accent,
  linkUrl: dim,
  code: hasColour ? accent : (text) => `\`${text}\``,
  codeBlock: plain,
  codeBlockBorder: dim,
  quote: dim,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic: paint('italic'),
  strikethrough: paint('strikethrough'),
  underline: paint('underline'),
};

export const EDITOR: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: accent, selectedText: accent, description: dim, scrollInfo: dim, noMatch: dim },
};
