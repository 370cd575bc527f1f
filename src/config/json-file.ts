import type * as z from 'zod';
import { Refusal } from '../host/refusal.ts';
import { isSentence, plainFaults } from './faults.ts';
import { readText } from './files.ts';

type Path = readonly PropertyKey[];

export interface JsonFile {
  path: string;
  value: unknown;
  /** The value by a schema. A fault is refused with its line. */
  parse<T>(schema: z.ZodType<T>, value?: unknown, at?: Path): Promise<T>;
  fault(at: Path, message: string): Promise<Refusal>;
}

/** Only a fault needs positions, so only a fault loads the parser that has them. */
const positions = () => import('jsonc-parser');

async function syntaxFault(text: string): Promise<{ offset: number; cause: string }> {
  const { parse, printParseErrorCode } = await positions();
  const errors: import('jsonc-parser').ParseError[] = [];
  parse(text, errors, { disallowComments: true });
  if (!errors[0]) return { offset: 0, cause: 'syntax' };
  const { offset, error } = errors[0];
  const [before, rest] = [text.slice(0, offset).trimEnd(), text.slice(offset)];
  if (before.endsWith(',') && /^[\]}]/.test(rest))
    return { offset: before.length, cause: 'a comma after the last item' };
  if (/^(\/[/*]|#)/.test(rest)) return { offset, cause: 'a comment' };
  if (/^['‘’“”]/.test(rest)) return { offset, cause: `the quote ${rest[0]} where " belongs` };
  return {
    offset,
    cause: printParseErrorCode(error)
      .replace(/(?<=.)[A-Z]/g, ' $&')
      .toLowerCase(),
  };
}

export async function readJsonFile(path: string): Promise<JsonFile | undefined> {
  const text = await readText(path);
  if (!text?.trim()) return undefined;
  const refusal = (offset: number, message: string) =>
    new Refusal(`${path}:${text.slice(0, offset).split('\n').length}: ${message}`);

  async function fault(at: Path, message: string): Promise<Refusal> {
    const { findNodeAtLocation, parseTree } = await positions();
    let node = parseTree(text ?? '');
    for (const key of at)
      node = (node && findNodeAtLocation(node, [typeof key === 'number' ? key : String(key)])) ?? node;
    return refusal(node?.offset ?? 0, message);
  }

  let whole: unknown;
  try {
    whole = JSON.parse(text);
  } catch {
    const { offset, cause } = await syntaxFault(text);
    throw refusal(offset, `this is not JSON (${cause}). Mend the file, and save it as UTF-8.`);
  }
  return {
    path,
    value: whole,
    fault,
    async parse(schema, value = whole, at = []) {
      const parsed = schema.safeParse(value, { error: plainFaults });
      if (parsed.success) return parsed.data;
      const [issue] = parsed.error.issues;
      const where = [...at, ...(issue?.path ?? [])];
      if (isSentence(issue)) throw await fault(where, `${issue?.message}`);
      throw await fault(where, `${where.join('.') || 'the file'} ${issue?.message}. Mend it, or take it out.`);
    },
  };
}
