// Makes docs/terminal.svg: the real UI on the demo's team, cell by cell as a terminal holds it. The model is scripted.
import { writeFileSync } from 'node:fs';
import { demoScript, REQUEST } from '../src/ui/cli/demo/script.ts';
import { KEYS } from '../test/support/pty.ts';
import { stage } from '../test/support/stage.ts';

const SIZE = { cols: 120, rows: 38 };
const [CELL, LINE, MARGIN] = [8.4, 19, 18];
const [BACKGROUND, FOREGROUND] = ['#16181d', '#d8dce4'];
const PALETTE = ['#16181d', '#f07178', '#8fd18a', '#e6c073', '#73b2f5', '#c99bf0', '#5fc9d6', '#d8dce4'];

/** @typedef {import('@xterm/headless').IBufferLine} Line */

const escaped = (/** @type {string} */ text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const left = (/** @type {number} */ column) => Number((MARGIN + column * CELL).toFixed(1));

/**
 * Each word is placed by itself, so the columns line up in any monospaced font.
 * @param {Line} line
 * @param {number} row
 */
function drawLine(line, row) {
  /** @type {{ column: number, text: string, colour: string, style: string }[]} */
  const words = [];
  for (let column = 0; column < line.length; column++) {
    const cell = line.getCell(column);
    const text = cell?.getChars().trim();
    if (!cell || !text) continue;
    const colour = PALETTE[cell.getFgColor()] ?? FOREGROUND;
    const style = (cell.isBold() ? ' font-weight="bold"' : '') + (cell.isDim() ? ' opacity=".55"' : '');
    const last = words.at(-1);
    const goesOn = last?.colour === colour && last.style === style && last.column + last.text.length === column;
    if (goesOn && /^([!-~]+|─+)$/.test(last.text + text)) last.text += text;
    else words.push({ column, text, colour, style });
  }
  const y = MARGIN + row * LINE + 14;
  const draw = (/** @type {(typeof words)[number]} */ { column, text, colour, style }) =>
    text.startsWith('─')
      ? `<path d="M${left(column)} ${y - 4.5}H${left(column + text.length)}" stroke="${colour}"${style}/>`
      : `<text x="${left(column)}" y="${y}" fill="${colour}"${style}>${escaped(text)}</text>`;
  return words.map(draw).join('');
}

const demo = demoScript(700);
const install = { name: 'Bash', input: { command: 'npm install csv-stringify' } };
const world = await stage(
  (heard, response) => (heard.who === 'csv' && heard.fresh.includes('(refusal 2 ') ? [install] : demo(heard, response)),
  'export',
);

try {
  const flags = ['--team', 'export', '--model', 'anthropic/claude-haiku-4-5', '--check', 'node --test'];
  const ui = world.open([REQUEST, ...flags, '--sandbox', 'off'], SIZE);
  await ui.sees('Message team-lead');
  ui.type(KEYS.ctrl('t'));
  const screen = await ui.sees('❯ 1. Allow once');
  if (screen.includes(world.env.HOME)) throw new Error(`The screen shows a path of this machine:\n${screen}`);
  const { active } = ui.terminal.buffer;
  const lines = Array.from({ length: SIZE.rows }, (_, row) => active.getLine(row)).filter((line) => line !== undefined);
  const [width, height] = [left(SIZE.cols) + MARGIN, SIZE.rows * LINE + 2 * MARGIN];
  const svg = [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" font-size="14" font-family="ui-monospace, Menlo, 'DejaVu Sans Mono', monospace">`,
    "<title>ropeteam in a terminal: the lead's conversation, the tasks, a teammate's request, and the members</title>",
    `<rect width="100%" height="100%" rx="10" fill="${BACKGROUND}"/>`,
    ...lines.map(drawLine).filter(Boolean),
    '</svg>\n',
  ];
  writeFileSync(new URL('../docs/terminal.svg', import.meta.url), svg.join('\n'));
  console.log(screen);
} finally {
  await world.close();
}
