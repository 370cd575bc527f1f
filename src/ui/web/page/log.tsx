import { useState } from 'preact/hooks';
import { useLive, useTail, type View } from './live.ts';
import { Badge, Empty, Older, Some, Waiting } from './parts.tsx';
import { clock } from './words.ts';

const TONES: Record<string, string> = { green: 'good', red: 'bad', yellow: 'warn', dim: 'quiet' };

/** Newest first, like the log. */
export function Mail({ team }: { team: string }) {
  const live = useLive<View<'mail'>>(`/teams/${team}/mail`);
  if (!live.data) return <Waiting {...live} />;
  if (!live.data.length) return <Empty>Nobody has sent a message yet.</Empty>;
  return (
    <Some items={live.data.toReversed()} batch={50}>
      {(shown) =>
        shown.map(({ id, from, to, state, text, at }) => (
          <article key={id} class="card">
            <p class="spread">
              <span>
                <b>{from}</b> to <b>{to}</b> <time class="dim">{clock(at)}</time>
              </span>
              <Badge state={state === 'held' ? 'waiting' : state} label={state} />
            </p>
            <p class="text">{text}</p>
          </article>
        ))
      }
    </Some>
  );
}

export function Log({ team }: { team: string }) {
  const { data, error, rows, readOlder } = useTail<View<'log'>>(`/teams/${team}/log`);
  const [showsAll, setShowsAll] = useState(false);
  if (!data) return <Waiting error={error} />;
  return (
    <section class="card">
      <label class="choice">
        <input type="checkbox" checked={showsAll} onChange={() => setShowsAll(!showsAll)} /> Show bookkeeping too
      </label>
      <ol class="log">
        {rows
          .filter((row) => showsAll || row.isNotable)
          .reverse()
          .map(({ position, at, text, colour }) => (
            <li key={position}>
              <time class="dim">{clock(at)}</time>
              <span class={colour && TONES[colour]}>{text}</span>
            </li>
          ))}
      </ol>
      <Older read={readOlder} />
    </section>
  );
}
