import * as z from 'zod';
import { isRecord } from './faults.ts';
import { isKnownTool, restrictingRuleSchema } from './rule-validation.ts';
import { tryRule } from './rules.ts';

/* A role's tool lists. Text that is not plainly a list of rules is an error, because a guess could grant a tool. */

/** Splits `text` at each character that matches `separator` and is outside parentheses. */
function splitOutsideParentheses(text: string, separator: RegExp): string[] {
  const parts = [''];
  let depth = 0;
  for (const character of text) {
    if (character === '(') depth++;
    if (character === ')' && depth) depth--;
    if (!depth && separator.test(character)) parts.push('');
    else parts[parts.length - 1] += character;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

const removeQuotes = (item: string) => item.replace(/^(["'`])(.*)\1$/s, '$2');

/** Text such as `Read, Grep`, `Read Grep`, or a YAML list that YAML rejects. Prose stays one item, which is no rule. */
function splitToolList(text: string): string[] {
  const items = splitOutsideParentheses(text.trim().replace(/^\[|\]$/g, ''), /[,;\n]/);
  return items.flatMap((item) => {
    const unquoted = removeQuotes(item.replace(/^-\s+/, ''));
    const words = splitOutsideParentheses(unquoted, /\s/).map(removeQuotes);
    return words.every((word) => isKnownTool(tryRule(word)?.tool ?? '')) ? words : [unquoted];
  });
}

/** A list is text, a YAML list, or a map of names to booleans. Anything else is returned for the schema to reject. */
function toToolList(value: unknown): unknown {
  if (value === null) return [];
  if (typeof value === 'string') return splitToolList(value);
  if (Array.isArray(value)) return value.flatMap(toToolList);
  const isBooleanMap = isRecord(value) && Object.values(value).every((each) => typeof each === 'boolean');
  return isBooleanMap ? Object.keys(value).filter((name) => value[name]) : value;
}

const SHAPE_ERROR = 'must be a list of tools, such as "Read, Bash(git diff *)"';

/** An unknown name grants nothing, so it is accepted. A leading `-` may be meant as an exclusion. */
const allowedRule = z.string(SHAPE_ERROR).refine((text) => tryRule(text) && !text.startsWith('-'), {
  error: ({ input }) => `${JSON.stringify(input)} is not a tool or a rule`,
});

export const allowedToolsSchema = z.preprocess(toToolList, z.array(allowedRule, SHAPE_ERROR)).optional();

export const disallowedToolsSchema = z
  .preprocess(
    // `Bash: false` in this list could mean either.
    (value) => (isRecord(value) && Object.values(value).includes(false) ? value : toToolList(value)),
    z.array(restrictingRuleSchema, SHAPE_ERROR),
  )
  .optional();
