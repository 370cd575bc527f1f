import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { isIPv6 } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { keepSecret, variable, WEB_TOKEN_VARIABLE } from '../../host/environment.ts';
import { explain, Refusal } from '../../host/refusal.ts';
import type { Store } from '../../store/store.ts';
import { contentPolicy, LOOPBACK, refuseForeigners, requireToken } from './access.ts';
import { api, replyToError } from './api.ts';

export interface Binding {
  host: string;
  /** 0 for any that is free. */
  port: number;
  /** The address at which a proxy in front is reached. */
  proxy?: URL;
}

export interface WebServer {
  /** Holds the token. */
  address: string;
  isLoopback: boolean;
}

/** bin/bundle.js puts these beside this code. They hold no data, so they need no token. */
const FILES = {
  '/': ['index.html', 'text/html; charset=utf-8'],
  '/main.js': ['main.js', 'text/javascript; charset=utf-8'],
  '/style.css': ['style.css', 'text/css; charset=utf-8'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
} as const;

function chooseToken(): string {
  const token = variable(WEB_TOKEN_VARIABLE) ?? randomBytes(24).toString('base64url');
  if (!/^[\w-]{24,}$/.test(token))
    throw new Refusal(`${WEB_TOKEN_VARIABLE} needs 24 or more letters, digits, - and _. Try \`openssl rand -hex 24\`.`);
  keepSecret({ [WEB_TOKEN_VARIABLE]: token });
  return token;
}

/** The names by which a server on `host` is reached, the most useful first. */
function hostnamesOf(host: string): string[] {
  const outward = () =>
    Object.values(networkInterfaces())
      .flatMap((each) => each ?? [])
      .filter(({ internal, family }) => !internal && family === 'IPv4')
      .map(({ address }) => address);
  const names = host === '0.0.0.0' || host === '::' ? [...outward(), hostname()] : [host];
  return [...names.map((name) => (isIPv6(name) ? `[${name}]` : name.toLowerCase())), ...LOOPBACK];
}

/** Serves the pages and the API until the process ends. New teams start in `folder`. */
export async function serveWeb(store: Store, folder: string, { host, port, proxy }: Binding): Promise<WebServer> {
  const token = chooseToken();
  const hostnames = hostnamesOf(host);
  const app = new Hono();
  app.onError(replyToError);
  app.use(contentPolicy, refuseForeigners(hostnames, proxy), (c, next) => {
    c.header('Cache-Control', 'no-store');
    return next();
  });
  app.use('/api/*', requireToken(token));
  app.route('/api', api(store, folder));
  for (const [path, [name, type]] of Object.entries(FILES))
    app.get(path, async (c) =>
      c.body(await readFile(join(import.meta.dirname, 'page', name), 'utf8'), 200, { 'content-type': type }),
    );
  app.all('*', () => {
    throw new HTTPException(404, { message: 'There is no such route. See /api/openapi.json.' });
  });

  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new Refusal(`Cannot listen on ${host}, port ${port} (${explain(error)}). Choose another --port or --host.`);
  });
  const bound = server.address();
  const [name = host] = hostnames;
  const origin = proxy?.origin ?? `http://${name}:${typeof bound === 'object' && bound?.port}`;
  return { address: `${origin}/#token=${token}`, isLoopback: LOOPBACK.includes(name) };
}
