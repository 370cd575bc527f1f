/** Parses the output of `git merge-tree --write-tree --messages -z`. */

/** One side's version of a conflicted path. */
export interface ConflictSide {
  blob: string;
  mode: string;
}

export interface Conflict {
  path: string;
  /** Such as "content", "binary", "modify/delete" or "rename/rename". */
  kind: string;
  /** All paths that git names for this conflict, such as the source of a rename. */
  relatedPaths: string[];
  /** Missing if that side has no file at `path`. */
  ours?: ConflictSide;
  theirs?: ConflictSide;
}

interface ConflictMessage {
  paths: string[];
  kind: string;
}

const KIND_NAMES: Record<string, string> = {
  contents: 'content',
  'distinct modes': 'file type',
  'directory rename suggested': 'directory rename',
};

/** Each message is a path count, that many paths, a stable type and a text. */
function parseMessages(fields: string[]): ConflictMessage[] {
  const messages: ConflictMessage[] = [];
  for (let index = 0; /^\d+$/.test(fields[index] ?? ''); ) {
    const typeIndex = index + 1 + Number(fields[index]);
    const type = /^CONFLICT ?\((.*)\)/.exec(fields[typeIndex] ?? '')?.[1];
    if (type) messages.push({ paths: fields.slice(index + 1, typeIndex), kind: KIND_NAMES[type] ?? type });
    index = typeIndex + 2;
  }
  return messages;
}

/** Returns undefined if `output` does not start with a tree id. */
export function parseMergeOutput(output: string): { tree: string; details: Conflict[] } | undefined {
  const [head = '', ...fields] = output.split('\0');
  // A merge driver's standard output precedes the tree id.
  const tree = /(?:[0-9a-f]{64}|[0-9a-f]{40})$/.exec(head)?.[0];
  if (!tree) return undefined;
  const entryCount = fields.indexOf('');
  const messages = parseMessages(fields.slice(entryCount + 1));
  const conflicts = new Map<string, Conflict>();
  const getConflict = (path: string) => {
    const related = messages.filter(({ paths }) => paths.includes(path));
    // Git also reports "contents" for a binary file, and for a conflicting edit of a renamed one.
    const kind = related.find((message) => message.kind !== 'content')?.kind ?? 'content';
    const relatedPaths = [...new Set([path, ...related.flatMap(({ paths }) => paths)])];
    const conflict = conflicts.get(path) ?? { path, kind, relatedPaths };
    conflicts.set(path, conflict);
    return conflict;
  };
  for (const entry of fields.slice(0, entryCount)) {
    const [, mode = '', blob = '', stage, path = ''] = /^(\d+) (\w+) (\d)\t(.*)$/s.exec(entry) ?? [];
    const conflict = getConflict(path);
    if (stage !== '1') conflict[stage === '2' ? 'ours' : 'theirs'] = { blob, mode };
  }
  // Some directory rename conflicts have no index entry.
  for (const { paths } of messages) if (paths[0] && !paths.some((path) => conflicts.has(path))) getConflict(paths[0]);
  return { tree, details: [...conflicts.values()] };
}
