import { limitsOf } from '../config/limits.ts';
import type { Ending, Wanted } from '../team/advance.ts';
import { HEARTBEAT_MS } from '../team/hold.ts';
import type { Team } from '../team/teams.ts';

/** A team's running time, over all its runs. The clock is monotonic, so a sleeping laptop spends none. */
export function teamClock(team: Team) {
  const began = performance.now();
  const activeMs = () => team.activeMs + performance.now() - began;
  const minutes = ({ members, team: { options } }: Wanted) =>
    limitsOf(
      options,
      members.some((member) => !member.priced),
    ).minutes;
  const leftMs = (wanted: Wanted) => minutes(wanted) * 60_000 - activeMs();
  return {
    activeMs,
    /** How long the runner may sleep. */
    nextLookMs: (wanted: Wanted) => Math.min(HEARTBEAT_MS, leftMs(wanted) + 1),
    ending(wanted: Wanted): Ending | undefined {
      if (leftMs(wanted) > 0) return undefined;
      return {
        outcome: 'limit',
        reason: `The team has run for its ${minutes(wanted)} minutes. Go on with a higher --max-minutes.`,
      };
    },
  };
}
