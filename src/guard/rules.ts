import { homedir } from 'node:os';
import { join } from 'node:path';
import { domainToASCII } from 'node:url';
import picomatch from 'picomatch';
import { escapeGlob, expandPathPattern } from '../config/path-patterns.ts';
import { isMisplacedAbsolutePath, matchesWildcards, normalizeMcpName } from '../config/rules.ts';

/** A closing ` *` or `:*` also matches no arguments, and never part of a word. */
export function matchesCommand(specifier: string, words: readonly string[]): boolean {
  const line = words.join(' ');
  const pattern = specifier
    .replace(/(["'])(.*?)\1/g, '$2')
    .replace(/\s+/g, ' ')
    .trim();
  const prefix = /^(.*)(?: |:)\*$/s.exec(pattern)?.[1]?.trimEnd();
  if (prefix === undefined) return matchesWildcards(pattern, line);
  return [prefix, `${prefix} *`, pattern].some((form) => matchesWildcards(form, line));
}

/**
 * The absolute globs that a path rule stands for, as in a .gitignore at `root`. `//` starts at the top of the file
 * system and `~/` at home. A bare name matches at any depth, and so does any relative pattern if `isBroad`.
 */
export function pathGlobs(specifier: string, root: string, isBroad: boolean): string[] {
  const pattern = specifier.replace(/(?<!\/)\/+$/, '');
  let anchored: string;
  if (pattern.startsWith('//')) anchored = pattern.slice(1);
  else if (isBroad && isMisplacedAbsolutePath(pattern, root)) anchored = pattern;
  else if (pattern === '~' || pattern.startsWith('~/')) anchored = join(escapeGlob(homedir()), pattern.slice(2));
  else if (/^\.{0,2}\//.test(pattern) || (pattern.includes('/') && !isBroad))
    anchored = join(escapeGlob(root), pattern);
  else anchored = join(escapeGlob(root), '**', pattern);
  return expandPathPattern(anchored).flatMap((glob) => [glob, join(glob, '**')]);
}

const LONGEST_NAME = 256;
const LONGEST_PATH = 4096;

const ends = (text: string, most: number) =>
  text.length > most ? text.slice(0, most / 2) + text.slice(-most / 2) : text;

/**
 * Any word of a command may be taken for a path, and a glob's time grows with a power of the length. So what is too
 * long for a file system loses its middle.
 */
const shortened = (path: string) =>
  path.length > LONGEST_NAME
    ? ends(
        path.replace(/[^/]+/g, (name) => ends(name, LONGEST_NAME)),
        LONGEST_PATH,
      )
    : path;

const matchers = new Map<string, (path: string) => boolean>();

export function matchesPath(specifier: string, root: string, isBroad: boolean, path: string): boolean {
  const key = JSON.stringify([specifier, root, isBroad]);
  // A file system that ignores case would otherwise open `.ENV` past a rule on `.env`.
  const matcher =
    matchers.get(key) ??
    picomatch(pathGlobs(specifier, root, isBroad), { dot: true, nocase: isBroad, noextglob: true });
  matchers.set(key, matcher);
  return matcher(shortened(path));
}

export function matchesDomain(specifier: string, host: string): boolean {
  const domain = /^domain\s*:\s*(.+?)\.?$/i.exec(specifier)?.[1];
  return !!domain && matchesWildcards(domainToASCII(domain) || domain.toLowerCase(), host.replace(/\.$/, ''));
}

/** `rulePattern` is a rule's tool. `mcp__server` stands for all of that server's tools. */
export function matchesTool(rulePattern: string, tool: string): boolean {
  const [pattern, name] = [normalizeMcpName(rulePattern), normalizeMcpName(tool.toLowerCase())];
  return matchesWildcards(pattern, name) || (pattern.startsWith('mcp__') && name.startsWith(`${pattern}__`));
}
