import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A protobuf message's fields with this number, as bytes. */
function fields(message, number) {
  let at = 0;
  const varint = () => {
    const byte = message[at++];
    return byte < 128 ? byte : byte - 128 + 128 * varint();
  };
  const found = [];
  while (at < message.length) {
    const tag = varint();
    const size = { 0: () => 0 * varint(), 1: () => 8, 2: varint, 5: () => 4 }[tag & 7]();
    if (tag >> 3 === number) found.push(message.subarray(at, at + size));
    at += size;
  }
  return found;
}

function spanOf(span) {
  const [trace, id, parent] = [1, 2, 4].map((number) => fields(span, number)[0]?.toString('hex'));
  const [start, end] = [7, 8].map((number) => fields(span, number)[0].readBigUInt64LE());
  return { trace, id, parent, name: `${fields(span, 5)[0]}`, nanoseconds: Number(end - start), text: `${span}` };
}

/** Takes OTLP over HTTP, on loopback. */
export async function collector(status = 200) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    response.writeHead(status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const within = (messages, number) => messages.flatMap((message) => fields(message, number));
  const spans = () =>
    [1, 2, 2]
      .reduce(
        within,
        requests.map(({ body }) => body),
      )
      .map(spanOf);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, spans };
}
