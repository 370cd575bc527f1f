import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

type Channel = 'passed' | 'ran' | 'environment' | 'namespace' | 'forbidden';

/** A loopback server to which a job's commands report. A sandboxed command can reach a port, and no file of the test. */
export async function startObserver() {
  const linesByChannel = new Map<string, string[]>();
  const getLines = (channel: Channel) => linesByChannel.get(channel) ?? [];
  const server = createServer(async (request, response) => {
    const channel = request.url?.slice(1) as Channel;
    // A command that is killed in mid-request has reported nothing.
    const body = await text(request).catch(() => '');
    linesByChannel.set(channel, [...getLines(channel), ...body.split('\n').filter(Boolean)]);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  const { port } = server.address() as AddressInfo;
  return {
    port,
    getLines,
    /** A shell command that returns once the output of `command` is recorded. */
    formatReport: (channel: Channel, command: string) =>
      `${command} | curl -fsS --noproxy '*' --data-binary @- http://127.0.0.1:${port}/${channel}`,
  };
}

export type Observer = Awaited<ReturnType<typeof startObserver>>;
