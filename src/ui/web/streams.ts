import type { SSEStreamingApi } from 'hono/streaming';
import * as z from 'zod';
import { mask } from '../../host/environment.ts';
import type { TeamStore } from '../../store/store.ts';
import { readEvents } from '../../team/events.ts';
import { position } from './reads.ts';
import type { Route } from './route.ts';

/** Proxies drop a silent connection, and a runner that is killed says nothing. */
const BEAT_MS = 5000;

export const streamInput = z.object({ after: position.default(0) });

export interface Stream extends Omit<Route, 'run'> {
  /** Writes until `closed` aborts. */
  pour(store: TeamStore, stream: SSEStreamingApi, closed: AbortSignal, after: number): Promise<void>;
}

const events: Stream = {
  path: '/teams/:team/events',
  summary: "The team's log as server-sent events, from the one after `Last-Event-ID` or `after`.",
  input: streamInput,
  async pour(store, stream, closed, after) {
    const beat = () => stream.write(':\n\n');
    await beat();
    const timer = setInterval(beat, BEAT_MS);
    try {
      for await (const page of readEvents(store, after, closed)) {
        if (closed.aborted) return;
        for (const event of page) await stream.writeSSE({ id: `${event.id}`, data: mask(JSON.stringify(event)) });
      }
    } finally {
      clearInterval(timer);
    }
  },
};

const changes: Stream = {
  path: '/changes',
  summary: 'A server-sent event whenever anything may have changed in any team, and every few seconds.',
  async pour(store, stream, closed) {
    await store
      .until(() => stream.writeSSE({ data: 'changed' }).then(() => undefined), closed, BEAT_MS)
      .catch((error) => (closed.aborted ? undefined : Promise.reject(error)));
  },
};

export const STREAMS = [events, changes];
