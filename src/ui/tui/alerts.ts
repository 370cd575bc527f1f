import type { Terminal } from '@earendil-works/pi-tui';
import { oneLine } from '../../host/text.ts';
import type { Overview } from '../../team/overview.ts';
import { safe } from './lines.ts';

function newsOf(earlier: Overview, { requests, status, team, isRunning }: Overview): string | undefined {
  const request = requests.find(({ id }) => !earlier.requests.some((known) => known.id === id));
  if (request) return `${request.member} asks: ${request.title}`;
  // A short run can begin and end between two looks.
  const hasEnded = !isRunning && (earlier.isRunning || earlier.team.fence < team.fence);
  if (!hasEnded) return undefined;
  // A pause has no reason, and is the person's own doing.
  return status.outcome === 'done' ? 'the team is done' : (status.reason ?? undefined);
}

/** Calls the person back with the bell, and with a desktop notification in terminals that know OSC 9. */
export function alert(terminal: Terminal, earlier: Overview, now: Overview): void {
  const news = newsOf(earlier, now);
  if (news) terminal.write(`\x1b]9;ropeteam ${now.team.name}: ${safe(oneLine(news))}\x1b\\\x07`);
}
