import { mask } from '../../host/environment.ts';
import { explain } from '../../host/refusal.ts';
import { oneLine } from '../../host/text.ts';
import type { TurnEnd } from '../agent.ts';
import type { OutsideSeat } from '../outside.ts';

/** ACP's error codes. */
const AUTH_REQUIRED = -32000;
const QUOTA_EXCEEDED = -32003;

const NO_LOGIN =
  /\b401\b|unauthori[sz]ed|authenticat|not (logged|signed) in|\/login|api[ _-]?key.{0,30}(missing|invalid|not valid)|(invalid|incorrect|missing|no).{0,10}api[ _-]?key/i;
const USED_UP = /usage limit|quota|credit balance/i;
const PASSING = /\b(429|50[0234]|529)\b|rate.?limit|too many requests|overloaded/i;
const UNKNOWN_RESET_MS = 15 * 60_000;

/** How one prompt ended. */
export type Outcome =
  | { kind: 'ended' }
  /** Urgent mail broke it off. */
  | { kind: 'interrupted' }
  /** The agent stopped short by itself, or did nothing but compact. It is told to go on. */
  | { kind: 'unfinished' }
  /** The process died or hung. */
  | { kind: 'lost'; why: string }
  | { kind: 'paused'; words: string; waitMs?: number }
  /** The member's turn is over. */
  | { kind: 'over'; end: TurnEnd };

export const failure = (reason: string, error?: string): Outcome => ({
  kind: 'over',
  end: { kind: 'failed', reason, error },
});

/** An error in the agent's own words, some of which ACP puts in its `data`. */
export function wordsOf(error: unknown): string {
  const { details, message } = Object(Object(error).data);
  const parts = [explain(error), details, message].filter((part) => typeof part === 'string');
  return oneLine(mask([...new Set(parts)].join(': ').replace(/^Internal error: /, '')), 700);
}

/** What an agent's error means for the team. Only a failed login stops the members of other agents too. */
export function outcomeOf(
  { member: { agent }, vendor }: OutsideSeat,
  error: unknown,
  doing: 'start' | 'answer',
): Outcome {
  const { code, data } = Object(error);
  const { resetsAt } = Object(data);
  const words = wordsOf(error);
  const isUsedUp = code === QUOTA_EXCEEDED || USED_UP.test(words);
  if (code === AUTH_REQUIRED || (!isUsedUp && NO_LOGIN.test(words))) {
    const reason = `${agent} is not signed in (${words}). To mend that, ${vendor.login ?? 'sign in with its own command'}.`;
    return {
      kind: 'over',
      end: { kind: 'halt', error: 'authentication_failed', ending: { outcome: 'unfinished', reason } },
    };
  }
  if (doing === 'start') return failure(`${agent} does not start: ${words}`);
  if (isUsedUp) return { kind: 'paused', words, waitMs: Date.parse(resetsAt) - Date.now() || UNKNOWN_RESET_MS };
  if (PASSING.test(`${code} ${words}`)) return { kind: 'paused', words };
  return failure(
    `${agent} reports an error (${words}). Check that it works by itself with this model.`,
    'invalid_request',
  );
}
