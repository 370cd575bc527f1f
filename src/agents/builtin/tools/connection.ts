import {
  Client,
  ReadBuffer,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { expand, expandAll, type Server } from '../../../config/servers.ts';
import type { Guard } from '../../../guard/guard.ts';
import { keepSecret } from '../../../host/environment.ts';
import { type Launch, startChild } from '../../../host/processes.ts';
import { wayOut } from '../../../host/proxy.ts';
import { explain, Refusal } from '../../../host/refusal.ts';
import { oneLine } from '../../../host/text.ts';

const CONNECT_MS = 30_000;

/** The library's own stdio transport would leave the server running if the runner were killed. */
function childTransport({ argv, ...place }: Launch, onError: (text: string) => void): Transport {
  const stop = new AbortController();
  const child = startChild(argv, { ...place, signal: stop.signal });
  const buffer = new ReadBuffer();
  const ended = Promise.allSettled([child.ended]).then(() => transport.onclose?.());
  child.stderr.setEncoding('utf8').on('data', onError);

  function receive(chunk: Buffer): void {
    try {
      buffer.append(chunk);
    } catch (error) {
      // The answer is too large and has been dropped. Closing tells its caller so at once.
      onError(explain(error));
      return void transport.close();
    }
    for (;;) {
      try {
        const message = buffer.readMessage();
        if (!message) return;
        transport.onmessage?.(message);
      } catch (error) {
        // A line of JSON that is not of the protocol, such as a log's, must not hold up those behind it.
        onError(explain(error));
      }
    }
  }

  const transport: Transport = {
    start: async () => void child.stdout.on('data', receive),
    send: async (message) => void child.stdin.write(serializeMessage(message)),
    async close() {
      child.stdin.end();
      stop.abort();
      await ended;
    },
  };
  return transport;
}

/** Connects to one MCP server for one member. A failure is a refusal in the server's own words. */
export async function connect(server: Server, guard: Guard, signal: AbortSignal): Promise<Client> {
  const fill = (text: string) => expand(text.replaceAll('{CLAUDE_PROJECT_DIR}', 'CLAUDE_PROJECT_DIR'), guard.roleEnv);
  let said = '';
  let transport: Transport;
  if (server.command) {
    const launch = await guard.program([server.command, ...(server.args ?? [])].map(fill));
    const env = expandAll(server.env, { ...guard.roleEnv, CLAUDE_PROJECT_DIR: launch.cwd });
    keepSecret(env);
    transport = childTransport({ ...launch, env: { ...launch.env, ...env } }, (text) => {
      said = (said + text).slice(-400);
    });
  } else {
    const Remote = server.type === 'sse' ? SSEClientTransport : StreamableHTTPClientTransport;
    transport = new Remote(new URL(fill(server.url ?? '')), {
      fetch: (await wayOut()).fetch,
      requestInit: { headers: expandAll(server.headers, guard.roleEnv) },
    });
  }
  const client = new Client({ name: 'ropeteam', version: '1' });
  try {
    await client.connect(transport, { signal, timeout: CONNECT_MS });
    return client;
  } catch (error) {
    await transport.close();
    signal.throwIfAborted();
    throw new Refusal(oneLine(`${explain(error)} ${said}`, 500));
  }
}
