import { limitsOf } from '../../config/limits.ts';
import type { Options } from '../../config/options.ts';
import { count, oneLine } from '../../host/text.ts';
import { dollars } from '../../team/budget.ts';
import type { Overview } from '../../team/overview.ts';
import type { Status } from '../../team/status.ts';
import { dotted, excerpt, fit, hanging, safe } from './lines.ts';
import { modeName } from './modes.ts';
import type { Session } from './session.ts';
import { progressOf } from './tasks.ts';
import { accent, bad, dim, good, plain, warning } from './theme.ts';

/** The share of the budget from which the spend stands out. */
const NEARLY_SPENT = 0.8;
const SUMMARY_LINES = 8;

function spendOf(options: Options, overview?: Overview): string {
  const usd = overview ? overview.status.usage.usd : 0;
  const limit = limitsOf(options).usd;
  if (usd === null) return dim('cost unknown');
  return (usd >= limit * NEARLY_SPENT ? warning : dim)(`${dollars(usd)} of ${dollars(limit)}`);
}

function goalOf({ text, state }: NonNullable<Status['goal']>): string {
  const label = state === 'open' ? accent('goal:') : (state === 'met' ? good : bad)(`goal ${state}:`);
  return `${label} ${safe(oneLine(text, 300))}`;
}

/** The last line: mode, progress, spend and goal. */
export function drawStatus(options: Options, overview: Overview | undefined, width: number): string {
  const mode = modeName(options);
  const { status, requests = [] } = overview ?? {};
  const line = dotted(
    (mode === 'default' ? dim : accent)(`${mode} mode`),
    requests.length && warning(`${count(requests.length, 'request')} waiting`),
    status?.tasks.length && dim(progressOf(status.tasks)),
    status?.check?.tip === 'red' && bad('check fails'),
    overview?.team.pool && dim(status?.machine ? `on ${safe(status.machine)}` : 'queued'),
    spendOf(options, overview),
    status?.goal && goalOf(status.goal),
  );
  return fit(`  ${line}`, width);
}

/** Why the team is not going, and what is there to take. A team that is done is just waiting for the person. */
export function drawBanner(session: Session, mergeProgress: string | undefined, width: number): string[] {
  const { overview, isStarting, unmergedWork } = session;
  const { outcome, reason, branch } = overview.status;
  const lines: string[] = [];
  if (!isStarting && !overview.isRunning && outcome !== 'done') {
    const colour = outcome === 'unfinished' ? bad : warning;
    const text = `${reason ?? 'Paused.'} ${overview.team.workflow ? 'Type' : 'Send a message or'} /resume to go on.`;
    lines.push(
      ...hanging(
        colour('‖ '),
        excerpt(text, width - 2, 4, () => colour),
      ),
    );
  }
  // A lead gives its last word in the conversation. A script has only this.
  if (!isStarting && overview.team.workflow && outcome === 'done') {
    const text = `Done.\n${overview.team.summary ?? ''}`.trim();
    lines.push(
      ...hanging(
        good('✓ '),
        excerpt(text, width - 2, SUMMARY_LINES, () => plain),
      ),
    );
  }
  if (mergeProgress) lines.push(fit(accent(`· ${safe(mergeProgress)}`), width));
  else if (unmergedWork.hasUnmergedWork)
    lines.push(fit(dotted(good('✓ Work has landed'), '/merge takes it', '/diff shows it', dim(`${branch}`)), width));
  return lines;
}
