import * as z from 'zod';
import { isRecord, wellSpelled } from './faults.ts';
import { normalizeKey } from './key-names.ts';
import { WIDE_MODE_NAME } from './modes.ts';

const MAX_SHORT_NAME_LENGTH = 6;

/** Whether at most `maxEdits` insertions, deletions, substitutions or transpositions turn `a` into `b`. */
function isWithinEditDistance(a: string, b: string, maxEdits: number): boolean {
  if (a === b) return true;
  if (Math.abs(a.length - b.length) > maxEdits) return false;
  if (a[0] === b[0]) return isWithinEditDistance(a.slice(1), b.slice(1), maxEdits);
  const remainders = [
    [a.slice(1), b],
    [a, b.slice(1)],
    [a.slice(1), b.slice(1)],
    ...(a[0] === b[1] && a[1] === b[0] ? [[a.slice(2), b.slice(2)]] : []),
  ];
  return maxEdits > 0 && remainders.some(([x = '', y = '']) => isWithinEditDistance(x, y, maxEdits - 1));
}

/** The entry of `names` that `input` equals or is a typo of, ignoring letter case, dashes and underscores. */
export function findSimilarName(names: readonly string[], input: string): string | undefined {
  const isWithin = (name: string, maxEdits: number) =>
    isWithinEditDistance(normalizeKey(name), normalizeKey(input), maxEdits);
  return (
    names.find((name) => isWithin(name, 0)) ??
    names.find((name) => isWithin(name, name.length > MAX_SHORT_NAME_LENGTH ? 2 : 1))
  );
}

/** An unknown key with such a name is meant to restrict something. */
export const RESTRICTING_NAME = /^(den(y|ied)|block|disallow|forbid)/i;

/**
 * Like `wellSpelled`, and also refuses an unknown key that resembles one of `restrictingKeys` or matches `pattern`,
 * because ignoring it would drop a restriction. `restrictingKeys` are full paths, such as `permissions.deny`, so a
 * key at the wrong level is reported too. Other unknown keys are accepted: they belong to Claude Code.
 */
export function rejectMisspelledKeys<Schema extends z.ZodObject>(
  schema: Schema,
  restrictingKeys: readonly string[],
  pattern?: RegExp,
) {
  const getLeaf = (path: string) => path.slice(path.lastIndexOf('.') + 1);
  const leaves = restrictingKeys.map(getLeaf);
  return z.preprocess((value, context) => {
    for (const [key, entry] of isRecord(value) ? Object.entries(value) : []) {
      if (Object.keys(schema.shape).some((known) => normalizeKey(known) === normalizeKey(key))) continue;
      const leaf = findSimilarName(leaves, getLeaf(key));
      const expected = restrictingKeys.find((path) => getLeaf(path) === leaf);
      const isEmptyList = Array.isArray(entry) && !entry.length;
      if (!expected && (isEmptyList || !pattern?.test(key))) continue;
      if (leaf === 'defaultMode' && WIDE_MODE_NAME.test(`${entry}`)) continue;
      const message = `is not a known key, so it would restrict nothing${expected ? ` (expected ${expected})` : ''}`;
      context.addIssue({ code: 'custom', path: [key], message });
    }
    return value;
  }, wellSpelled(schema));
}
