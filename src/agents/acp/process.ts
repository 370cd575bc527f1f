import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type * as acp from '@agentclientprotocol/sdk';
import { mask } from '../../host/environment.ts';
import { type Launch, startChild } from '../../host/processes.ts';

const KEPT_OUTPUT = 600;
const EXIT_TIMEOUT_MS = 2000;

export interface Listener {
  /** The parameters of a `session/update`, which bypasses the library: that prints an error for any kind that it does not know. */
  update(params: unknown): void;
  permission(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse>;
  /** A line on its output that is not of the protocol. */
  stray(line: string): void;
}

export interface AgentProcess {
  /** The library loads while the program starts. */
  connection: Promise<acp.ClientConnection>;
  /** Ends it with all its descendants, and says how it ended and what it last printed. */
  end(): Promise<string>;
}

/** Not readline, which also breaks lines at characters that JSON strings may hold. */
async function* linesOf(stream: Readable): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of stream.setEncoding('utf8')) {
    const lines: string[] = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines;
  }
  yield rest;
}

function asMessage(line: string): acp.AnyMessage | undefined {
  try {
    const message = JSON.parse(line);
    return message?.jsonrpc === '2.0' && (message.method || (message.id ?? null) !== null) ? message : undefined;
  } catch {
    return undefined;
  }
}

export function startProcess({ argv, ...place }: Launch, listener: Listener): AgentProcess {
  const stop = new AbortController();
  const child = startChild(argv, { ...place, signal: stop.signal });
  const ended = Promise.allSettled([child.ended]);
  let said = '';
  const keep = (text: string) => {
    said = mask(said + text).slice(-KEPT_OUTPUT);
  };
  child.stderr.setEncoding('utf8').on('data', keep);

  // Reading starts at once: what a program prints before it exits is lost if nothing is listening.
  const readable = new ReadableStream<acp.AnyMessage>({
    async start(messages) {
      for await (const line of linesOf(child.stdout)) {
        const message = asMessage(line);
        if (message) messages.enqueue(message);
        else if (line.trim()) {
          keep(`${line}\n`);
          listener.stray(mask(line));
        }
      }
      messages.close();
    },
  });
  const withoutUpdates = new TransformStream<acp.AnyMessage, acp.AnyMessage>({
    transform: (message, rest) =>
      'method' in message && message.method === 'session/update'
        ? listener.update(message.params)
        : rest.enqueue(message),
  });
  const writable = new WritableStream<acp.AnyMessage>({
    write: (message) => void child.stdin.write(`${JSON.stringify(message)}\n`),
  });

  return {
    connection: import('@agentclientprotocol/sdk').then(({ client }) =>
      client({ name: 'ropeteam' })
        .onRequest('session/request_permission', ({ params }) => listener.permission(params))
        .connect({ readable: readable.pipeThrough(withoutUpdates), writable }),
    ),
    async end() {
      // SIGTERM ends a sandbox, and the agent in it, at once. At the end of its input an agent first saves its state,
      // such as the conversation's cost, which a resumed session reports as its starting value.
      child.stdin.end();
      await Promise.race([ended, sleep(EXIT_TIMEOUT_MS, undefined, { ref: false })]);
      stop.abort();
      const [how] = await ended;
      return how.status === 'rejected' ? `${how.reason}` : `exit ${how.value}${said.trim() && `: ${said.trim()}`}`;
    },
  };
}
