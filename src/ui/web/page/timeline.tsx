import type { Lane } from '../timeline.ts';
import { useLive, type View } from './live.ts';
import { Empty, Some, Waiting } from './parts.tsx';
import { clock, count, duration } from './words.ts';

const KINDS = {
  working: ['busy', 'in a turn'],
  gate: ['quiet', 'at the gates'],
  answer: ['warn', 'waiting for an answer'],
} as const;

function Row({ member, stretches, landings, place }: Lane & { place(time: number): number }) {
  const totals = Object.entries(KINDS).flatMap(([kind, [, label]]) => {
    const ms = stretches.reduce((sum, each) => sum + (each.kind === kind ? each.to - each.from : 0), 0);
    return ms ? `${duration(ms)} ${label}` : [];
  });
  return (
    <div>
      <p>
        <b>{member}</b> <span class="dim">{[...totals, count(landings.length, 'landing')].join(' · ')}</span>
      </p>
      <div class="lane">
        {stretches.map(({ kind, from, to }) => (
          <span
            key={`${kind} ${from}`}
            class={`${KINDS[kind][0]} ${kind}`}
            title={`${KINDS[kind][1]} from ${clock(from)}, for ${duration(to - from)}`}
            style={{ left: `${place(from)}%`, width: `${place(to) - place(from)}%` }}
          />
        ))}
        {landings.map(({ at, text }) => (
          <span key={text} class="good landing" title={`${clock(at)} ${text}`} style={{ left: `${place(at)}%` }} />
        ))}
      </div>
    </div>
  );
}

export function Timeline({ team }: { team: string }) {
  const live = useLive<View<'timeline'>>(`/teams/${team}/timeline`);
  if (!live.data) return <Waiting {...live} />;
  const { from, to, lanes, isPartial } = live.data;
  if (!lanes.length) return <Empty>Nobody has worked yet.</Empty>;
  const place = (time: number) => ((time - from) / Math.max(1, to - from)) * 100;
  return (
    <section class="card" aria-label="Timeline">
      <p class="row dim">
        {[...Object.values(KINDS), ['good', 'landed']].map(([tone, label]) => (
          <span key={label}>
            <i class={`swatch ${tone}`} /> {label}
          </span>
        ))}
      </p>
      <Some items={lanes} batch={30}>
        {(shown) => shown.map((lane) => <Row key={lane.member} {...lane} place={place} />)}
      </Some>
      <p class="spread dim">
        <time>{clock(from)}</time>
        <span>{isPartial ? `the last ${duration(to - from)}` : duration(to - from)}</span>
        <time>{clock(to)}</time>
      </p>
    </section>
  );
}
