import { stringify } from 'csv-stringify/sync';
import { oneLine, table } from '../../host/text.ts';
import { dollars } from '../../team/budget.ts';
import { type StatsRow, statsOf } from '../../team/stats.ts';
import { usersStore } from './opening.ts';
import { note, print, printJson } from './print.ts';
import { tokens } from './views.ts';

interface Flags {
  since?: string;
  by?: string;
  json?: boolean;
  csv?: boolean;
}

function span(seconds: number | null): string {
  if (seconds === null) return '-';
  if (seconds < 120) return `${seconds.toFixed(seconds && seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const money = (usd: number | null, { unreportedRequests }: StatsRow) =>
  usd === null ? 'unknown' : dollars(usd) + (unreportedRequests ? '+' : '');

const COLUMNS: Record<string, (row: StatsRow) => string> = {
  teams: (row) => `${row.teams}`,
  landed: (row) => `${row.landed}`,
  'first time': ({ firstTimeShare: share }) => (share === null ? '-' : `${Math.round(share * 100)}%`),
  'sent back': (row) => `${row.sendBacks}`,
  'to land': (row) => span(row.medianLandSeconds),
  'to merge': (row) => span(row.medianMergeSeconds),
  reverted: (row) => `${row.reverted ?? 'unknown'}`,
  tokens: (row) => tokens(row.inputTokens === null ? null : row.inputTokens + Number(row.outputTokens)),
  cost: (row) => money(row.usd, row),
  'per task': (row) => (row.landed ? money(row.usdPerLanded, row) : '-'),
  waiting: (row) => span(row.waitingSeconds),
};

export async function stats({ since, by = 'repository', json, csv }: Flags): Promise<void> {
  const found = await statsOf(await usersStore(), { since, by });
  if (json) return printJson(found);
  if (!found.length)
    return note(`No team has started ${since ? 'in that time' : 'yet'}. Start one with: ropeteam run "…"`);
  // Cleaned first, or a control character could hide a formula from the escaping.
  const rows = found.map((row) => ({ ...row, group: oneLine(row.group, 4096) }));
  if (csv) return print(stringify(rows, { header: true, escape_formulas: true, eof: false }));
  const cells = rows.map((row) => [row.group, ...Object.values(COLUMNS).map((cell) => cell(row))]);
  print(table([[by, ...Object.keys(COLUMNS)], ...cells]));
}
