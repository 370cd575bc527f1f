import * as z from 'zod';
import { Refusal } from '../host/refusal.ts';
import { isSentence } from './faults.ts';
import { EFFORTS, MODES, TEAMMATE_MODES } from './modes.ts';
import { resolvePathOptions } from './path-patterns.ts';
import { restrictingPathSchema, restrictingRuleSchema } from './rule-validation.ts';
import { tryRule } from './rules.ts';

const text = z.string('must be text').trim().min(1, 'must not be empty');
const amount = z.coerce.number('must be a number').positive('must be above 0');
const whole = amount.int('must be a whole number');
const isOn = z.boolean('must be true or false');
const list = z.array(text, 'must be a list');
const rules = z.array(
  text.refine(tryRule, 'must be Tool or Tool(specifier), such as "Bash(npm run *)"'),
  'must be a list',
);
const restrictingRules = z.array(restrictingRuleSchema, 'must be a list');
const restrictingPaths = z.array(restrictingPathSchema, 'must be a list');
const hosts = z.array(
  text.regex(/^[^/,\s]+$/, 'must be a host, such as example.com or *.example.com'),
  'must be a list',
);
const oneOf = <const Values extends readonly string[]>(...values: Values) =>
  z.enum(values, `must be ${values.join(' or ')}`);

/** A team's options: only those that were chosen. Defaults apply where an option is used. */
export const optionsSchema = z
  .object({
    agent: text,
    model: text,
    teammateAgent: text,
    teammateModel: text,
    effort: oneOf(...EFFORTS),
    base: text,
    /** Empty for no check at all. */
    check: z.string('must be text').trim(),
    checkMinutes: amount.max(10_000, 'must be at most 10000'),
    setup: text,
    gitHooks: oneOf('on', 'off'),
    preset: text,
    goal: text.max(100_000, 'must be shorter'),
    review: isOn,
    reviewer: text,
    reviewerModel: text,
    requirePlan: isOn,
    crossSessionInbound: oneOf('accept', 'hold', 'refuse'),
    delegate: isOn,
    teammateMode: oneOf(...TEAMMATE_MODES),
    /** A person is at the terminal. Only the interactive command sets it. */
    interactive: isOn,
    planApprover: oneOf('lead', 'user'),
    isolation: oneOf('worktree', 'none'),
    permissionMode: oneOf(...MODES),
    allow: rules,
    ask: restrictingRules,
    deny: restrictingRules,
    sandbox: oneOf('auto', 'off', 'required'),
    allowHost: hosts,
    denyHost: hosts,
    /** Path patterns for `expandPathPattern`. A team's are absolute; one inside the checkout also applies to worktrees. */
    allowRead: list,
    denyRead: restrictingPaths,
    denyWrite: restrictingPaths,
    passEnv: list,
    maxUsd: amount,
    maxTokens: whole,
    maxTurns: whole,
    maxMinutes: amount,
    maxTeammates: whole,
    contextTokens: whole.min(4000, 'must be at least 4000'),
  })
  .partial();

export type Options = z.infer<typeof optionsSchema>;

/** Picks the options out of `given`. `nameOf` says what the person calls one, for the message. Paths resolve against the working directory. */
export function parseOptions(given: Record<string, unknown>, nameOf: (key: string) => string): Options {
  const parsed = optionsSchema.safeParse(given, { reportInput: true });
  if (parsed.success) return resolvePathOptions(parsed.data, process.cwd());
  const [issue] = parsed.error.issues;
  const key = String(issue?.path[0]);
  if (isSentence(issue)) throw new Refusal(`${nameOf(key)}: ${issue?.message}`);
  throw new Refusal(
    `${nameOf(key)} ${issue?.message}, not ${JSON.stringify(Array.isArray(given[key]) ? issue?.input : given[key])}.`,
  );
}

/** Later ones win, but lists add up. */
export function mergeOptions(...layers: Options[]): Options {
  const merged: Record<string, unknown> = {};
  for (const [key, value] of layers.flatMap(Object.entries)) {
    const earlier = merged[key];
    if (value !== undefined) merged[key] = Array.isArray(earlier) ? [...new Set([...earlier, ...value])] : value;
  }
  return merged;
}
