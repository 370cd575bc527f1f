import type { Options } from './options.ts';

/** The bounds that no option changes. docs/limits.md lists them. */
export const MOST = {
  /** Characters in a request, a message, a spawn prompt, or a task's description or result. */
  text: 100_000,
  subject: 500,
  tasks: 50_000,
  blockers: 1000,
  /** Characters in a tool's result. */
  toolOutput: 30_000,
  refusals: 5,
  reminders: 2,
  sendBacks: 8,
  mailWakes: 30,
  /** Members over a team's life, for each teammate that it may have at once. */
  spawnsPerSeat: 25,
};

export interface Limits {
  usd: number;
  tokens: number;
  minutes: number;
  turns: number;
  teammates: number;
}

/** Dollars cannot bound a member with no price, so a team with one gets caps on tokens and time. */
export function limitsOf(options: Options, hasUnpriced = false): Limits {
  return {
    usd: options.maxUsd ?? 20,
    tokens: options.maxTokens ?? (hasUnpriced ? 20_000_000 : Infinity),
    minutes: options.maxMinutes ?? (hasUnpriced ? 120 : Infinity),
    turns: options.maxTurns ?? 200,
    teammates: options.maxTeammates ?? 8,
  };
}
