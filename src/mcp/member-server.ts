import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import type { Action } from '../actions/action.ts';
import { TEAM_SERVER } from '../config/vendors.ts';
import { keepSecret } from '../host/environment.ts';
import { registerActions } from './tools.ts';

export interface MemberServer {
  url: string;
  /** The value of the Authorization header. Whoever has it is the member. */
  authorization: string;
  /** Resolves when a client that has the token first gets through. */
  connected: Promise<void>;
  close(): void;
}

/** Serves one member's team tools on loopback, for as long as one process of its agent lives. */
export async function serveMember(
  actions: Action[],
  call: (action: Action, input: Record<string, unknown>) => Promise<{ text: string }>,
): Promise<MemberServer> {
  const token = randomBytes(24).toString('base64url');
  keepSecret({ TEAM_TOKEN: token });
  const authorization = `Bearer ${token}`;
  const expected = Buffer.from(authorization);
  const connected = Promise.withResolvers<void>();
  const handler = createMcpHandler(() => {
    const tools = new McpServer(
      { name: TEAM_SERVER, version: '1' },
      { capabilities: { tools: { listChanged: false } } },
    );
    registerActions(tools, actions, call);
    return tools;
  });

  async function respond(request: Request): Promise<Response> {
    const given = Buffer.from(request.headers.get('authorization') ?? '');
    if (given.length !== expected.length || !timingSafeEqual(given, expected))
      return new Response(null, { status: 401 });
    const response = await handler.fetch(request);
    if (response.ok) connected.resolve();
    return response;
  }

  const server = createServer(getRequestListener(respond, { overrideGlobalObjects: false }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  return {
    url: `http://127.0.0.1:${typeof address === 'object' && address?.port}/mcp`,
    authorization,
    connected: connected.promise,
    close: () => server.close().closeAllConnections(),
  };
}
