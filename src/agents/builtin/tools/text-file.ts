import { isUtf8 } from 'node:buffer';

/** A file's text as the model sees it, with what is needed to write the same bytes back. */
export interface TextFile {
  /** Without a byte-order mark, and with LF for each CRLF. */
  text: string;
  /** The original form of each LF in `text`. */
  lineEndings: string[];
  encoding: 'utf-8' | 'utf-16le' | 'utf-16be';
  hasByteOrderMark: boolean;
}

const BYTE_ORDER_MARK = '\ufeff';

export const EMPTY_FILE: TextFile = { text: '', lineEndings: [], encoding: 'utf-8', hasByteOrderMark: false };

/** Decodes UTF-8, or UTF-16 with a byte-order mark. Returns undefined for other bytes: no charset is guessed. */
export function decodeFile(bytes: Buffer): TextFile | undefined {
  const prefix = bytes.toString('hex', 0, 2);
  const encoding = prefix === 'fffe' ? 'utf-16le' : prefix === 'feff' ? 'utf-16be' : 'utf-8';
  if (encoding === 'utf-8' ? !isUtf8(bytes) : bytes.length % 2) return undefined;
  const decoded =
    encoding === 'utf-8'
      ? bytes.toString()
      : (encoding === 'utf-16be' ? Buffer.from(bytes).swap16() : bytes).toString('utf16le');
  if (!decoded.isWellFormed()) return undefined;
  const hasByteOrderMark = decoded.startsWith(BYTE_ORDER_MARK);
  const text = decoded.slice(hasByteOrderMark ? 1 : 0).replaceAll('\r\n', '\n');
  return { text, lineEndings: decoded.match(/\r?\n/g) ?? [], encoding, hasByteOrderMark };
}

export function encodeFile({ text, lineEndings, encoding, hasByteOrderMark }: TextFile): Buffer {
  let index = 0;
  const body = lineEndings.includes('\r\n') ? text.replace(/\n/g, () => lineEndings[index++] ?? '\n') : text;
  const content = hasByteOrderMark && !body.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK + body : body;
  const bytes = Buffer.from(content, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

/** `input` in the form of `file.text`. In a file without CRLF, a carriage return is ordinary content. */
export const normalizeInput = (file: TextFile, input: string) =>
  file.lineEndings.includes('\r\n') ? input.replaceAll('\r\n', '\n') : input;

const listTerminatedLines = (text: string) => text.split('\n').slice(0, -1);

/** For each terminated line of `newText`, the index of the line of `oldText` whose ending it takes. */
function alignLines(oldText: string, newText: string): number[] {
  const [oldLines, newLines] = [listTerminatedLines(oldText), listTerminatedLines(newText)];
  return newLines.map((line, index) => {
    const candidates = [index, index + oldLines.length - newLines.length];
    return candidates.find((candidate) => oldLines[candidate] === line) ?? Math.min(index, oldLines.length);
  });
}

/** Replaces every `oldText`, which is not empty, with `newText`. Unchanged lines keep their endings. */
export function replaceText(file: TextFile, oldText: string, newText: string): TextFile {
  const parts = file.text.split(oldText);
  const alignment = alignLines(oldText, newText);
  const oldLineCount = listTerminatedLines(oldText).length;
  const fallback = file.lineEndings.at(-1) ?? '\n';
  let offset = 0;
  const lineEndings = parts.flatMap((part, index) => {
    const matchOffset = offset + listTerminatedLines(part).length;
    const kept = file.lineEndings.slice(offset, matchOffset);
    offset = matchOffset + oldLineCount;
    if (index === parts.length - 1) return kept;
    return kept.concat(alignment.map((line) => file.lineEndings[matchOffset + line] ?? fallback));
  });
  return { ...file, text: parts.join(newText), lineEndings };
}

export const replaceAllText = (file: TextFile, text: string): TextFile =>
  file.text ? replaceText(file, file.text, text) : { ...file, text };

/** Whether `replaceAllText` could change the ending of an unchanged line: endings are mixed, and the line is not aligned. */
export function mayChangeLineEndings(file: TextFile, newText: string): boolean {
  if (new Set(file.lineEndings).size < 2) return false;
  const [oldLines, newLines] = [listTerminatedLines(file.text), listTerminatedLines(newText)];
  const alignment = alignLines(file.text, newText).map((oldIndex, index) =>
    oldLines[oldIndex] === newLines[index] ? oldIndex : -1,
  );
  const alignedIndexes = new Set(alignment);
  const unalignedLines = new Set(oldLines.filter((_, index) => !alignedIndexes.has(index)));
  return newLines.some((line, index) => alignment[index] === -1 && unalignedLines.has(line));
}
