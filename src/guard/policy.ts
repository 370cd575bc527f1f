import type { Mode } from '../config/modes.ts';
import type { Restrictions } from '../config/restrictions.ts';
import type { Rule } from '../config/rules.ts';
import { matchesTool } from './rules.ts';

/** What one member may do at this moment. */
export interface Policy extends Restrictions {
  allow: Rule[];
  ask: Rule[];
  deny: Rule[];
  /** Its role's `tools`, if that has any. */
  only?: Rule[];
  mode: Mode;
  /** The member's worktree. */
  folder: string;
  /** The user's checkout. It is the same as `folder` where members share it. */
  root: string;
  /** The state folder, and within it the team's worktrees and the member's scratch space. */
  home: string;
  trees: string;
  scratch: string;
  readable: string[];
  /** Why it cannot change files, if it cannot. A `role` keeps its shell; a `delegate` has none. */
  lock?: 'role' | 'plan' | 'delegate';
  isSandboxed: boolean;
  /** Managed settings accept no allow rule but their own. */
  hasManagedRulesOnly?: boolean;
}

export type Decision =
  /** `by` is the authority, where that is worth logging. */
  | { kind: 'allow'; by?: string }
  | { kind: 'deny'; reason: string }
  /** `rule` is one that would allow it. With `always`, no mode, hook or model may answer for the person. */
  | { kind: 'ask'; reason: string; rule?: string; always?: boolean };

export const ALLOW: Decision = { kind: 'allow' };
export const deny = (reason: string): Decision => ({ kind: 'deny', reason });

export function strictest(decisions: Decision[]): Decision {
  const rank = (d: Decision) => (d.kind === 'deny' ? 4 : d.kind === 'ask' ? (d.always ? 3 : 2) : d.by ? 1 : 0);
  return decisions.reduce((worst, next) => (rank(next) > rank(worst) ? next : worst), ALLOW);
}

export const about = (rules: Rule[], ...tools: string[]) =>
  rules.filter((rule) => tools.some((tool) => matchesTool(rule.tool, tool)));

/** What the deny and ask rules for these tools say. A rule with no specifier matches every call. */
export function restriction(
  policy: Pick<Policy, 'deny' | 'ask'>,
  tools: string[],
  matches: (specifier: string) => boolean,
): Decision {
  const find = (rules: Rule[]) => about(rules, ...tools).find(({ specifier }) => !specifier || matches(specifier));
  const denial = find(policy.deny);
  if (denial) return deny(`The rule ${denial.text} denies this. Do not look for another way to do it.`);
  const question = find(policy.ask);
  return question ? { kind: 'ask', reason: `The rule ${question.text} asks the user first.`, always: true } : ALLOW;
}

export function allowance(
  policy: Policy,
  tools: string[],
  matches: (specifier: string) => boolean,
): Decision | undefined {
  const rule = about(policy.allow, ...tools).find(({ specifier }) => !specifier || matches(specifier));
  return rule && { kind: 'allow', by: `the rule ${rule.text}` };
}

/** Whether the `tools` of the member's role include this call. A role that names none has all. */
export const roleHas = ({ only }: Policy, tool: string, matches: (specifier: string) => boolean) =>
  !only || about(only, tool).some(({ specifier }) => !specifier || matches(specifier));

export const LOCKED = {
  role: 'You are read-only. Report what should change instead.',
  plan: 'You are read-only until your plan is approved. Send it with ExitPlanMode.',
  delegate: 'You delegate: create a task for this, and let a teammate do it.',
};
