import { useState } from 'preact/hooks';
import type { Grouping } from '../../../team/stats.ts';
import { useLive, type View } from './live.ts';
import { Bar, Empty, Waiting } from './parts.tsx';
import { compact, duration, money } from './words.ts';

type Row = View<'stats'>[number];

interface Chart {
  title: string;
  /** Null is unknown, or nothing to measure, and gets no bar. */
  value(row: Row): number | null;
  show(value: number, row: Row): string;
  tone: string;
  /** The value of a full bar, where that is not the largest. */
  full?: number;
}

const MOST_GROUPS = 12;
const GROUPINGS: Grouping[] = ['repository', 'person', 'agent', 'model', 'preset', 'workflow', 'team'];
const SPANS = { '1d': 'the last day', '7d': 'the last week', '30d': 'the last 30 days', '': 'all time' };

const seconds = (value: number) => duration(value * 1000);
const cost = (usd: number, row: Row) => money(usd) + (row.unreportedRequests ? '+' : '');
const percent = (share: number) => `${Math.round(share * 100)}%`;
const tokens = ({ inputTokens, outputTokens }: Row) => inputTokens && inputTokens + Number(outputTokens);

const CHARTS: Chart[] = [
  { title: 'Tasks landed', value: (row) => row.landed, show: compact, tone: 'good' },
  { title: 'Passed their gates first time', value: (row) => row.firstTimeShare, show: percent, tone: 'good', full: 1 },
  { title: 'Review send-backs', value: (row) => row.sendBacks, show: compact, tone: 'warn' },
  { title: 'Median time to land', value: (row) => row.medianLandSeconds, show: seconds, tone: 'busy' },
  { title: 'Median time to merge', value: (row) => row.medianMergeSeconds, show: seconds, tone: 'busy' },
  { title: 'Waiting for a person', value: (row) => row.waitingSeconds, show: seconds, tone: 'warn' },
  { title: 'Tokens', value: tokens, show: compact, tone: 'busy' },
  { title: 'Cost per landed task', value: (row) => row.usdPerLanded, show: cost, tone: 'busy' },
  { title: 'Commits later reverted', value: (row) => row.reverted, show: compact, tone: 'bad' },
];

function Bars({ title, value, show, tone, full, rows }: Chart & { rows: Row[] }) {
  const most = full ?? Math.max(...rows.map((row) => value(row) ?? 0));
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      {rows.map((row) => {
        const figure = value(row);
        return (
          <div key={row.group}>
            <p class="spread">
              <span class="dim">{row.group}</span>
              <span class="whole">{figure === null ? 'no figure' : show(figure, row)}</span>
            </p>
            <Bar share={(figure ?? 0) / most} tone={tone} />
          </div>
        );
      })}
    </section>
  );
}

export function Figures() {
  const [by, setBy] = useState('repository');
  const [since, setSince] = useState('30d');
  // The figures ask git about every repository, which is too much to do after every event.
  const live = useLive<View<'stats'>>(`/stats?by=${by}${since && `&since=${since}`}`, 'once');
  const rows = live.data;
  return (
    <>
      <h1>Figures</h1>
      <div class="row">
        <label class="choice">
          By
          <select value={by} onChange={({ currentTarget }) => setBy(currentTarget.value)}>
            {GROUPINGS.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <label class="choice">
          Over
          <select value={since} onChange={({ currentTarget }) => setSince(currentTarget.value)}>
            {Object.entries(SPANS).map(([span, text]) => (
              <option key={span} value={span}>
                {text}
              </option>
            ))}
          </select>
        </label>
      </div>
      {!rows && <Waiting {...live} />}
      {rows?.length === 0 && <Empty>No team has started in that time.</Empty>}
      {!!rows?.length && (
        <div class="grid">
          {CHARTS.map((chart) => (
            <Bars key={chart.title} {...chart} rows={rows.slice(0, MOST_GROUPS)} />
          ))}
        </div>
      )}
      {rows && rows.length > MOST_GROUPS && (
        <p class="dim">
          These are the {MOST_GROUPS} of {rows.length} that landed most. “ropeteam stats” lists them all.
        </p>
      )}
    </>
  );
}
