import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Refused } from './client.ts';
import type { Live } from './live.ts';

/** The pieces that several pages use. */

type Children = { children: ComponentChildren };

const TONES = Object.entries({
  good: /^(done|completed|delivered|passed|green|met|held|live)$/,
  busy: /^(running|working|in_progress|submitted|hooks|checking|in review|landing|granted)$/,
  warn: /^(waiting|limit|rate-limited|paused|needs approval|queued|unverified|no new failures|stalled|revoked)$/,
  bad: /^(unfinished|failed|crashed|bounced|red|impossible)$/,
});

export const toneOf = (state: string) => TONES.find(([, states]) => states.test(state))?.[0] ?? 'quiet';

export const Badge = ({ state, label }: { state: string; label?: string }) => (
  <span class={`badge ${toneOf(state)}`}>{label ?? state.replace('_', ' ')}</span>
);

const OUTCOMES: Record<string, string> = { waiting: 'needs you', limit: 'at a limit', stopped: 'paused' };

export function OutcomeBadge({ outcome, machine }: { outcome: string; machine: string | null }) {
  const state = outcome === 'running' && !machine ? 'queued' : outcome;
  return <Badge state={state} label={OUTCOMES[state]} />;
}

export const Empty = ({ children }: Children) => <p class="empty">{children}</p>;

/** Says why there is no data yet, or why it is old. */
export function Waiting({ data, error }: Live<unknown>) {
  if (!data) return <Empty>{error ?? 'Loading…'}</Empty>;
  return error ? <p class="notice warn">This may be out of date. {error}</p> : null;
}

export const Bar = ({ share, tone = 'good' }: { share: number; tone?: string }) => (
  <span class="bar">
    <span class={tone} style={{ width: `${Math.min(1, share || 0) * 100}%` }} />
  </span>
);

export function Tabs({ label, links }: { label: string; links: [href: string, text: string, isCurrent: boolean][] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {links.map(([href, text, isCurrent]) => (
        <a key={href} href={href} aria-current={isCurrent ? 'page' : undefined}>
          {text}
        </a>
      ))}
    </nav>
  );
}

/** Runs one request at a time, and keeps what came of it for `Said`. */
export function useAttempt() {
  const [state, setState] = useState<{ isBusy?: boolean; text?: string; error?: unknown }>({});
  async function attempt(work: () => Promise<{ text: string } | undefined>): Promise<void> {
    setState({ isBusy: true });
    try {
      setState({ text: (await work())?.text });
    } catch (error) {
      setState({ error });
    }
  }
  return { ...state, attempt: (work: Parameters<typeof attempt>[0]) => void (state.isBusy || attempt(work)) };
}

export function Said({ text, error }: { text?: string; error?: unknown }) {
  const lost = 'No answer came. Look whether it happened before you try again.';
  return (
    <output class={error ? 'said bad' : 'said'}>
      {error ? (error instanceof Refused ? error.message : lost) : text}
    </output>
  );
}

export type Fields = Record<string, string | undefined>;

interface FormProps extends Children {
  class?: string;
  /** Gets the fields that are filled in. */
  submit(fields: Fields, form: HTMLFormElement): void;
}

/** Ctrl-Enter and Cmd-Enter submit it from a text area. */
export function Form({ submit, children, class: name }: FormProps) {
  return (
    <form
      class={name}
      onKeyDown={(event) => {
        if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        const given = [...new FormData(event.currentTarget, event.submitter)];
        const filled = given.flatMap(([field, value]) => (`${value}`.trim() ? [[field, `${value}`]] : []));
        submit(Object.fromEntries(filled), event.currentTarget);
      }}
    >
      {children}
    </form>
  );
}

/** A long list, drawn a batch at a time. */
export function Some<Item>(props: { items: Item[]; batch: number; children(shown: Item[]): ComponentChildren }) {
  const [most, setMost] = useState(props.batch);
  const rest = props.items.length - most;
  return (
    <>
      {props.children(props.items.slice(0, most))}
      {rest > 0 && (
        <button type="button" class="more" onClick={() => setMost(most * 4)}>
          Show more ({rest.toLocaleString('en-US')})
        </button>
      )}
    </>
  );
}

export function Older({ read }: { read?: () => Promise<void> }) {
  const { attempt, error } = useAttempt();
  if (!read) return null;
  return (
    <>
      <button type="button" class="more" onClick={() => attempt(() => read().then(() => undefined))}>
        Show earlier
      </button>
      <Said error={error} />
    </>
  );
}
