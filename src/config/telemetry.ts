import { variable } from '../host/environment.ts';

/** A setting of OpenTelemetry's exporter, for traces or for every signal. */
export const otlp = (name: string) =>
  variable(`OTEL_EXPORTER_OTLP_TRACES_${name}`) ?? variable(`OTEL_EXPORTER_OTLP_${name}`);

export function areTracesWanted(): boolean {
  if (variable('OTEL_SDK_DISABLED')?.toLowerCase() === 'true') return false;
  const exporters = variable('OTEL_TRACES_EXPORTER');
  return exporters ? /\botlp\b/i.test(exporters) : !!otlp('ENDPOINT');
}
