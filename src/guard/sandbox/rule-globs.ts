import { expandPathPattern } from '../../config/path-patterns.ts';
import type { Rule } from '../../config/rules.ts';
import { about } from '../policy.ts';
import { pathGlobs } from '../rules.ts';

/** A match of a directory covers its contents, so a trailing `/**` adds nothing. */
const trimGlobs = (globs: string[]) => [...new Set(globs.map((glob) => glob.replace(/(\/\*\*)+$/, '') || '/'))];

/** The absolute globs of an option such as `denyRead`. */
export const getOptionGlobs = (patterns: string[] = []) => trimGlobs(patterns.flatMap(expandPathPattern));

export const getRuleGlobs = (rules: Rule[], root: string, isBroad: boolean) =>
  trimGlobs(rules.flatMap(({ specifier = '**' }) => pathGlobs(specifier, root, isBroad)));

export const getUnreadableGlobs = (deny: Rule[], root: string) => getRuleGlobs(about(deny, 'Read'), root, true);

/** A rule with no path bans a tool, not a file. */
export const selectEditRules = (deny: Rule[]) => about(deny, 'Edit', 'Write').filter(({ specifier }) => specifier);
