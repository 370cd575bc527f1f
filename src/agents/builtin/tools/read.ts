import { extname } from 'node:path';
import * as z from 'zod';
import { mask } from '../../../host/environment.ts';
import { Refusal } from '../../../host/refusal.ts';
import type { LineRange } from '../../../models/messages.ts';
import description from './descriptions/read.md';
import { getUnreadRanges } from './file-views.ts';
import { hashOf, loadFile, pathInput, readyPath, shownPath } from './files.ts';
import { imageType, LARGEST_IMAGE } from './images.ts';
import { decodeFile } from './text-file.ts';
import { defineTool } from './tool.ts';

const MOST_LINES = 2000;
const LONGEST_LINE = 2000;
const MOST_CHARACTERS = 60_000;

const UNKNOWN_ENCODING_NOTE =
  '[The file is not UTF-8: \ufffd stands for bytes that cannot be decoded. Do not copy it.]';

/** The numbered lines from `first` on, and the ranges that they do not show in full. */
function formatLines(text: string, first: number, limit: number): { text: string; unread: LineRange[] } {
  if (!text) return { text: '[the file is empty]', unread: [] };
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/);
  if (first > lines.length) throw new Refusal(`The file has only ${lines.length} lines.`);
  const maxLineLength = limit === 1 ? MOST_CHARACTERS - 100 : LONGEST_LINE;
  const shown: string[] = [];
  const completeLines: number[] = [];
  let size = 0;
  for (const line of lines.slice(first - 1, first - 1 + limit)) {
    const isCut = line.length > maxLineLength;
    const cut = isCut ? `${mask(line).slice(0, maxLineLength)}… [line cut]` : line;
    size += cut.length + 8;
    if (size > MOST_CHARACTERS) break;
    if (!isCut) completeLines.push(first + shown.length);
    shown.push(`${first + shown.length}\t${cut}`);
  }
  const next = first + shown.length;
  if (next <= lines.length) shown.push(`[${lines.length} lines in all; go on with offset ${next}]`);
  return { text: shown.join('\n'), unread: getUnreadRanges(completeLines, lines.length) };
}

export const read = defineTool({
  name: 'Read',
  description,
  input: z.object({
    file_path: pathInput,
    offset: z.coerce.number().int().min(0).optional(),
    limit: z.coerce.number().int().positive().optional(),
  }),
  overlaps: () => true,
  most: MOST_CHARACTERS + 200,
  async run({ file_path, offset, limit = MOST_LINES }, context) {
    const path = await readyPath(context, file_path, false);
    const bytes = await loadFile(path);
    if (!bytes) throw new Refusal(`${file_path} does not exist. Find the file with Glob.`);
    const facts = { seen: { path, hash: hashOf(bytes) }, files: [shownPath(context, path)] };
    const mimeType = /^\.(png|jpe?g|gif|webp)$/i.test(extname(path)) && imageType(bytes);
    if (mimeType) {
      if (bytes.length > LARGEST_IMAGE)
        throw new Refusal(`${file_path} is over 3.75 MB. Make a smaller copy, and read that.`);
      return { text: file_path, image: { data: bytes.toString('base64'), mimeType }, ...facts };
    }
    const file = decodeFile(bytes);
    const decoded = file?.text ?? bytes.toString();
    if (decoded.slice(0, 8000).includes('\0'))
      throw new Refusal(`${file_path} is a binary file of ${bytes.length} bytes.`);
    const { text, unread } = formatLines(decoded, offset || 1, limit);
    return { ...facts, text: file ? text : `${text}\n${UNKNOWN_ENCODING_NOTE}`, seen: { ...facts.seen, unread } };
  },
});
