import { flagOf } from './flags.ts';
import { limitsOf } from './limits.ts';
import { lowestMode } from './modes.ts';
import type { Options } from './options.ts';

/** The options that only ever allow more. */
export const GRANTS = ['allow', 'allowHost', 'allowRead', 'passEnv'] as const;

/** From the strictest to the loosest. */
const SANDBOXES = ['required', 'auto', 'off'] as const;
const INBOUND = ['refuse', 'hold', undefined, 'accept'] as const;

const stricter = <T>(order: readonly T[], one: T, other: T) =>
  order.indexOf(one) < order.indexOf(other) ? one : other;

/** `wanted`, less all that would allow or spend more than a worker's own options do; and the flags that were cut. */
export function underCeiling(wanted: Options, ceiling: Options): { options: Options; cut: string[] } {
  // The job chooses its models, and only the caps on tokens and time bound one that has no price.
  const limits = limitsOf(ceiling, true);
  const most = {
    maxUsd: limits.usd,
    maxTokens: limits.tokens,
    maxMinutes: limits.minutes,
    maxTurns: limits.turns,
    maxTeammates: limits.teammates,
  };
  const lowered = [
    ...Object.entries(most).map(([key, limit]) => {
      const asked: number | undefined = Object(wanted)[key] ?? Object(ceiling)[key];
      return [key, asked && Math.min(asked, limit)];
    }),
    ...GRANTS.map((key) => [key, wanted[key]?.filter((each) => ceiling[key]?.includes(each))]),
  ];
  const mode = ceiling.permissionMode ?? 'default';
  const options: Options = {
    ...wanted,
    ...Object.fromEntries(lowered),
    // Once its plan is approved, a team in plan mode works as it does by default, so `dontAsk` has to stay. The
    // lead is held to a plan all the same.
    permissionMode: mode === 'dontAsk' ? mode : lowestMode(mode, wanted.permissionMode),
    sandbox: stricter(SANDBOXES, wanted.sandbox ?? 'auto', ceiling.sandbox ?? 'auto'),
    crossSessionInbound: stricter(INBOUND, wanted.crossSessionInbound, ceiling.crossSessionInbound),
    isolation: 'worktree',
  };
  const cut = Object.entries(wanted).filter(
    ([key, value]) =>
      value !== undefined &&
      !(key === 'permissionMode' && value === 'plan') &&
      `${value}` !== `${Object(options)[key]}`,
  );
  return { options, cut: cut.map(([key]) => flagOf(key)) };
}
