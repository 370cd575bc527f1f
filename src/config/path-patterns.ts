import { resolve } from 'node:path';
import { Refusal } from '../host/refusal.ts';
import { withHome } from './files.ts';
import type { Options } from './options.ts';

const MAX_GLOB_COUNT = 512;

/** The options whose entries are path patterns. */
export const PATH_OPTIONS = ['allowRead', 'denyRead', 'denyWrite'] as const;

/** Expands `~` and resolves the relative entries of `PATH_OPTIONS` against `directory`. */
export function resolvePathOptions(options: Options, directory: string): Options {
  const resolved = { ...options };
  for (const key of PATH_OPTIONS)
    if (options[key]) resolved[key] = options[key].map((path) => resolve(directory, withHome(path)));
  return resolved;
}

/** A glob that matches only `path`. */
export const escapeGlob = (path: string) => path.replace(/[\\*?[\]{}()!@+|"^$]/g, '\\$&');

const unescapeGlob = (glob: string) => glob.replace(/\\(.)/gs, '$1');

/** An escaped character, or an innermost brace list such as `{a,b}`. */
const BRACE_LIST = /\\.|\{((?:\\.|[^\\{},])*(?:,(?:\\.|[^\\{},])*)+)\}/gs;
/** An escaped character, a character class such as `[a-z]`, or any other character. */
const TOKEN = /\\.|\[[^\\[\]/]+\]|./gs;

function checkGlobCount(globs: string[]): string[] {
  if (globs.length <= MAX_GLOB_COUNT) return globs;
  throw new Refusal(`its brackets and braces expand to more than ${MAX_GLOB_COUNT} globs`);
}

function expandBraces(pattern: string): string[] {
  const match = pattern.matchAll(BRACE_LIST).find(([, list]) => list !== undefined);
  if (!match) return [pattern];
  const { 0: group, 1: list = '', index } = match;
  const alternatives = [`\\{${list.replace(/(?<!\\),/g, '\\,')}\\}`, ...list.split(/(?<!\\),/)];
  const [prefix, suffix] = [pattern.slice(0, index), pattern.slice(index + group.length)];
  return checkGlobCount(alternatives.flatMap((alternative) => expandBraces(prefix + alternative + suffix)));
}

/** `[user-id]` is no class, because its range `r-i` is reversed. */
const isCharacterClass = (token: string) =>
  /^\[(?![!^]\])/.test(token) &&
  token.length > 2 &&
  token.matchAll(/([^[])-([^\]])/g).every(([, first = '', last = '']) => first <= last);

function translateToken(token: string): string[] {
  if (token === '*' || token === '?') return [token];
  const literal = escapeGlob(unescapeGlob(token));
  return isCharacterClass(token) ? [literal, token.replace(/^\[!/, '[^')] : [literal];
}

/**
 * The globs for a user's path pattern. They contain only `*`, `**`, `?`, character classes and backslash escapes, which
 * picomatch, ripgrep and git's `:(glob)` pathspecs interpret alike. Brackets and braces are ambiguous (`app/[id]`,
 * `*.[ch]`), so each group yields both its literal text and its glob meaning. All other characters are literal.
 */
export function expandPathPattern(pattern: string): string[] {
  const globs = expandBraces(pattern).flatMap((expanded) =>
    (expanded.match(TOKEN) ?? [])
      .map(translateToken)
      .reduce(
        (prefixes, forms) => checkGlobCount(prefixes.flatMap((prefix) => forms.map((form) => prefix + form))),
        [''],
      ),
  );
  return checkGlobCount([...new Set(globs)]);
}

/** Splits a glob of `expandPathPattern` into its leading literal path, unescaped, and the rest, which may be empty. */
export function splitGlob(glob: string): { base: string; rest: string } {
  const segments = glob.split('/');
  const index = segments.findIndex((segment) => /[*?[]/.test(segment.replace(/\\./gs, '')));
  if (index < 0) return { base: unescapeGlob(glob), rest: '' };
  const base = unescapeGlob(segments.slice(0, index).join('/'));
  return { base: base || (glob.startsWith('/') ? '/' : ''), rest: segments.slice(index).join('/') };
}
