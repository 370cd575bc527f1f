import type { ServerResponse } from 'node:http';

/** Begins a scripted answer in Anthropic's format, whose text then comes a piece at a time. */
export function beginStream(response: ServerResponse) {
  const usage = { input_tokens: 100, output_tokens: 100 };
  const send = (type: string, more: object = {}) =>
    void response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...more })}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  send('message_start', { message: { id: 'scripted', role: 'assistant', model: 'scripted', content: [], usage } });
  send('content_block_start', { index: 0, content_block: { type: 'text', text: '' } });
  return {
    write: (text: string) => send('content_block_delta', { index: 0, delta: { type: 'text_delta', text } }),
    end() {
      send('content_block_stop', { index: 0 });
      send('message_delta', { delta: { stop_reason: 'end_turn' }, usage });
      send('message_stop');
      response.end();
    },
  };
}
