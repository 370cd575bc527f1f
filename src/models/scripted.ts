import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';

/** A stand-in for Anthropic's Messages API on loopback, whose answers come from a script. */

export type Step = string | { name: string; input: object };

interface WireBlock {
  type: string;
  text?: string;
  content?: string | WireBlock[];
  is_error?: boolean;
}

interface WireRequest {
  model: string;
  max_tokens: number;
  system?: WireBlock[];
  tools?: { name: string }[];
  messages: { role: string; content: string | WireBlock[] }[];
}

export interface Heard {
  /** The member that asks, or an empty string for a request that is no member's turn. */
  who: string;
  /** How many answers the conversation already holds. */
  step: number;
  /** All that was said to the model since its last answer. */
  fresh: string;
  results: { text: string; isError: boolean }[];
  body: WireRequest;
}

/** Returns the answer, or nothing if it has written to `response` itself. */
export type Script = (heard: Heard, response: ServerResponse) => Step[] | undefined | Promise<Step[] | undefined>;

function textOf(content: string | WireBlock[] = []): string {
  return typeof content === 'string' ? content : content.map((block) => block.text ?? textOf(block.content)).join('\n');
}

function hear(body: WireRequest): Heard {
  const fresh = body.messages
    .slice(body.messages.findLastIndex((message) => message.role === 'assistant') + 1)
    .flatMap(({ content }) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content));
  return {
    who: (body.tools && /You are "([\w.-]+)"/.exec(textOf(body.messages[0]?.content))?.[1]) ?? '',
    step: body.messages.filter((message) => message.role === 'assistant').length,
    fresh: textOf(fresh),
    results: fresh.flatMap((block: WireBlock) =>
      block.type === 'tool_result' ? [{ text: textOf(block.content), isError: !!block.is_error }] : [],
    ),
    body,
  };
}

/** Usage is a quarter of the bytes. */
export function answer(response: ServerResponse, body: WireRequest, steps: Step[]): void {
  const tokens = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4);
  const usage = { input_tokens: tokens(body), output_tokens: Math.min(tokens(steps), body.max_tokens) };
  const blocks = steps.flatMap((step, index) => {
    const isText = typeof step === 'string';
    const id = `call_${randomUUID()}`;
    const start = isText ? { type: 'text', text: '' } : { type: 'tool_use', id, name: step.name, input: {} };
    const delta = isText
      ? { type: 'text_delta', text: step }
      : { type: 'input_json_delta', partial_json: JSON.stringify(step.input) };
    return [
      { type: 'content_block_start', index, content_block: start },
      { type: 'content_block_delta', index, delta },
      { type: 'content_block_stop', index },
    ];
  });
  const stop_reason = steps.every((step) => typeof step === 'string') ? 'end_turn' : 'tool_use';
  const events = [
    {
      type: 'message_start',
      message: { id: `msg_${randomUUID()}`, role: 'assistant', model: body.model, content: [], usage },
    },
    ...blocks,
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
}

export async function serveScript(script: Script): Promise<{ url: string; close(): void }> {
  const server = createServer(async (incoming, response) => {
    try {
      // Only ropeteam's own model client calls this server.
      const body = (await json(incoming)) as WireRequest;
      const steps = await script(hear(body), response);
      if (steps) answer(response, body, steps);
    } catch (error) {
      response.writeHead(400).end(`The script failed: ${error}`);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  return {
    url: `http://127.0.0.1:${typeof address === 'object' && address?.port}`,
    close: () => server.close().closeAllConnections(),
  };
}
