/** Git's C-style path quoting, which carries any file name through line-based input and output. */

const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** Returns the bytes of a quoted path. They need not be valid UTF-8. */
export function unquotePath(quotedPath: string): Buffer {
  if (!quotedPath.startsWith('"')) return Buffer.from(quotedPath);
  const decode = (_: string, code: string) =>
    code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code);
  return Buffer.from(
    Buffer.from(quotedPath.slice(1, -1))
      .toString('latin1')
      .replace(/\\([0-7]{3}|.)/g, decode),
    'latin1',
  );
}

/** Quotes `path` as one line for the `--stdin` option of a git command. */
export const quotePath = (path: string) => `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
