import { Refusal } from '../host/refusal.ts';
import { isRecord, meantKey } from './faults.ts';

const LARGEST_HEAD = 100_000;

export interface Document {
  fields: Record<string, unknown>;
  body: string;
  /** The front matter's text, and whether it is valid YAML. If not, lines with no known key are not in `fields`. */
  head: string;
  isYaml: boolean;
}

async function strictly(text: string): Promise<Record<string, unknown> | undefined> {
  // A bundled CommonJS module has only its default export.
  const { default: yaml } = await import('yaml');
  const document = yaml.parseDocument(text, { logLevel: 'error' });
  const aliases: unknown[] = [];
  // `*Read` is an alias to YAML, and a pattern to whoever wrote it.
  yaml.visit(document, { Alias: (_, alias) => void aliases.push(alias) });
  const value: unknown = document.errors.length || aliases.length ? undefined : document.toJS();
  return isRecord(value) ? value : undefined;
}

/**
 * Many real files are not YAML, mostly for a colon in the description. So each known key is read by itself, as YAML
 * if it can be and as plain text if not, and the lines up to the next known key belong to it.
 */
async function leniently(head: string, keys: readonly string[]): Promise<[string, unknown][]> {
  const starts = [...head.matchAll(/^ ?["']?([\w-]+(?: \w+)?)["']? *:/gm)].flatMap(
    ({ 0: label, 1: given = '', index }) => {
      const key = meantKey(keys, given);
      return key ? [{ key, index, from: index + label.length }] : [];
    },
  );
  const fields: [string, unknown][] = [];
  for (const [n, { key, from }] of starts.entries()) {
    const rest = head.slice(from, starts[n + 1]?.index);
    const own = key === 'description' ? rest : (rest.split(/^(?=[^\s#-])/m)[0] ?? '');
    const parsed = await strictly(`value: ${own}`);
    fields.push([key, parsed && Object.keys(parsed).length === 1 ? parsed.value : own.trim()]);
    // One of them is there twice, which the caller refuses.
    if (n >= keys.length) break;
  }
  return fields;
}

/** A Markdown file's front matter and body. `keys` are the ones that matter, in any spelling. */
export async function parseDocument(text: string, keys: readonly string[]): Promise<Document> {
  const lines = text.trimStart().split('\n');
  const isFence = (line: string) => /^-{3,}$/.test(line.trimEnd());
  const end = lines.findIndex((line, index) => index > 0 && isFence(line));
  if (!isFence(lines[0] ?? '') || end < 0) throw new Refusal('it has no front matter between two lines of ---');
  const head = lines.slice(1, end).join('\n');
  if (head.length > LARGEST_HEAD) throw new Refusal(`its front matter has more than ${LARGEST_HEAD} characters`);
  const strict = await strictly(head);
  const fields = new Map<string, unknown>();
  for (const [given, value] of strict ? Object.entries(strict) : await leniently(head, keys)) {
    const key = meantKey(keys, given) ?? given;
    if (fields.has(key)) throw new Refusal(`its front matter has "${key}" twice`);
    fields.set(key, value);
  }
  return {
    head,
    isYaml: !!strict,
    fields: Object.fromEntries(fields),
    body: lines
      .slice(end + 1)
      .join('\n')
      .trim(),
  };
}
