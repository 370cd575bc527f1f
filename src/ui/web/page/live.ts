import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import type * as reads from '../reads.ts';
import type { Answer } from '../route.ts';
import { listeners, Refused, textAt } from './client.ts';

/** What each route answers, by its name in reads.ts. */
export type View<Name extends keyof typeof reads> = Answer<(typeof reads)[Name]>;

export interface Live<T> {
  /** It outlasts a read that fails, and so does whatever the person is typing beside it. */
  data?: T;
  /** The version that `data` was read for. */
  version?: string;
  /** The query string that `data` was read with. */
  query?: string;
  error?: string;
}

/**
 * Reads `path` now and after every change, one request at a time. Between two it rests as long as the last one took,
 * which leaves a busy server time for the team. With a `version`, it reads again only when that changes.
 * Unlike a new `path`, a new `query` keeps the earlier data until the next has arrived.
 */
export function useLive<T>(path: string, version?: string, query = ''): Live<T> {
  const [state, setState] = useState<Live<T> & { path?: string }>({});
  useLayoutEffect(() => {
    let [isStale, isReading, isOpen, last] = [false, false, true, ''];
    async function refresh() {
      isStale = true;
      if (isReading) return;
      for (isReading = true; isStale && isOpen; ) {
        isStale = false;
        const began = performance.now();
        try {
          const text = await textAt(path + query);
          if (isOpen && text !== last) setState({ path, version, query, data: JSON.parse(text) });
          last = text;
        } catch (error) {
          last = '';
          // The header shows a lost connection, and the page keeps what it had.
          if (isOpen && error instanceof Refused)
            setState((had) => ({ ...(had.path === path && had), path, error: error.message }));
        }
        await new Promise((resume) => setTimeout(resume, Math.min(performance.now() - began, 1000)));
      }
      isReading = false;
    }
    const listener = () => (version === undefined || !last) && void refresh();
    listeners.add(listener);
    void refresh();
    return () => {
      isOpen = false;
      listeners.delete(listener);
    };
  }, [path, version, query]);
  return state.path === path ? state : {};
}

interface Page<Row> {
  rows: Row[];
  hasOlder: boolean;
}

/** The live end of a long list, with every row seen so far and those that the person has asked for. */
export function useTail<Whole extends Page<{ position: number }>>(path: string) {
  const live = useLive<Whole>(path);
  const [kept, setKept] = useState<Page<Whole['rows'][number]>>({ rows: [], hasOlder: false });
  const end = live.data ?? kept;
  const first = end.rows[0]?.position ?? 0;
  // If more than a page came at once, there is a gap, and the list starts afresh.
  const isJoined = kept.rows.some((row) => row.position === first);
  const whole = isJoined
    ? { rows: [...kept.rows.filter((row) => row.position < first), ...end.rows], hasOlder: kept.hasOlder }
    : end;
  useEffect(() => setKept(whole), [live.data]);
  async function readOlder() {
    const older: Whole = JSON.parse(await textAt(`${path}?before=${whole.rows[0]?.position}`));
    setKept({ rows: [...older.rows, ...whole.rows], hasOlder: older.hasOlder });
  }
  const rows: Whole['rows'][number][] = whole.rows;
  return { ...live, rows, readOlder: whole.hasOlder ? readOlder : undefined };
}
