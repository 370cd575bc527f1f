import { areTracesWanted } from '../config/telemetry.ts';
import { explain } from '../host/refusal.ts';
import type { TeamStore } from '../store/store.ts';
import { RUNTIME } from '../team/teams.ts';

/** Traces a run where OpenTelemetry's variables ask for it. Trouble with that is a hint in the log, and never ends a run. */
export async function traced<T>(store: TeamStore, run: () => Promise<T>): Promise<T> {
  if (!areTracesWanted()) return run();
  const hint = (error: unknown) =>
    store.write(async (tx) =>
      tx.emit(RUNTIME, 'hint', `traces were not sent (${explain(error)}); check the OTEL_EXPORTER_OTLP variables`),
    );
  const finish = await (await import('./trace-export.ts')).startExport(store).catch(hint);
  try {
    return await run();
  } finally {
    if (finish) await finish().catch(hint);
  }
}
