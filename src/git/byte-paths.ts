import { isUtf8 } from 'node:buffer';
import { join } from 'node:path';
import type { Change } from './commits.ts';
import { git, type Where } from './git.ts';
import { unquotePath } from './quoted-paths.ts';

/** Lossless paths. In a path that is not valid UTF-8, each non-ASCII byte is a lone surrogate, as in PEP 383. */

const SURROGATE_OFFSET = 0xdc00;
const ESCAPED_BYTE = /([\udc80-\udcff])/u;

export function decodePath(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return String.fromCharCode(...[...bytes].map((byte) => (byte < 0x80 ? byte : SURROGATE_OFFSET + byte)));
}

/** Joins `segments` into a path for a `node:fs` call. */
export function encodePath(...segments: string[]): Buffer {
  const parts = join(...segments).split(ESCAPED_BYTE);
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - SURROGATE_OFFSET) : Buffer.from(part))),
  );
}

/** Quotes `path` as one line for the `--stdin` option of a git command. */
export const quoteBytePath = (path: string) =>
  `"${[...encodePath(path)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('')}"`;

async function readLines(where: Where, args: string[]): Promise<string[]> {
  return (await git(where, ['-c', 'core.quotePath=true', ...args])).split('\n').filter(Boolean);
}

/** Runs a git command that prints one path per line. */
export async function listBytePaths(where: Where, args: string[]): Promise<string[]> {
  return (await readLines(where, args)).map((line) => decodePath(unquotePath(line)));
}

export type PathChange = Pick<Change, 'status' | 'path' | 'isRepository'>;

/** Like `changesBetween`, with lossless paths. */
export async function listPathChanges(where: Where, from: string, to: string): Promise<PathChange[]> {
  return (await readLines(where, ['diff-tree', '-r', '--no-renames', from, to])).map((line) => {
    const [fields = '', quotedPath = ''] = line.split('\t');
    const [, mode, , , status = ''] = fields.split(' ');
    return { status, path: decodePath(unquotePath(quotedPath)), isRepository: mode === '160000' };
  });
}
