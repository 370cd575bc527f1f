import { once as onceEvent } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Options } from '../../config/options.ts';
import { matchesWildcards } from '../../config/rules.ts';
import { childEnvironment } from '../../host/environment.ts';
import { runCommand } from '../../host/processes.ts';
import { once } from '../../host/serial.ts';

/** Each prints the addresses that a package manager is set to use. One that is not installed prints nothing. */
const REGISTRY_QUERIES = [
  'npm config get registry; grep -h "registry *=" ~/.npmrc',
  'yarn config get registry; yarn config get npmRegistryServer',
  'go env GOPROXY; go env GOSUMDB | sed s,^,https://,',
  'gem sources',
  `python3 -m pip config list | grep index-url; python3 -c 'from pip._internal.models.index import PyPI as p; print(p.url, "https://" + p.file_storage_domain)'`,
];

/** Asked from the home folder, so that no repository can add a host of its own. */
async function registryHosts(signal: AbortSignal): Promise<string[]> {
  const script = `${REGISTRY_QUERIES.map((query) => `{ ${query}; } &`).join('\n')}\nwait`;
  const env = { ...childEnvironment(), COREPACK_ENABLE_NETWORK: '0' };
  const { stdout } = await runCommand(['bash', '--norc', '-c', script], {
    cwd: homedir(),
    env,
    signal,
    timeoutMs: 20_000,
    most: 100_000,
  });
  return (stdout.match(/https?:\/\/[^\s,|'"]+/g) ?? []).flatMap((url) => URL.parse(url)?.host ?? []);
}

/** An entry is a host, which may have `*` and a port. With no port, it stands for the two of the web. */
function allowsHost(entries: string[], host: string, port: number): boolean {
  const forms = [`${host}:${port}`, ...(port === 80 || port === 443 ? [host] : [])].map((form) => form.toLowerCase());
  return entries.some((entry) =>
    forms.some((form) => matchesWildcards(entry.toLowerCase(), form) && entry.includes(':') === form.includes(':')),
  );
}

/** An entry with no port denies every port. */
function deniesHost(entries: string[], host: string, port: number): boolean {
  const name = host.toLowerCase().replace(/\.$/, '');
  return entries.some((entry) => [name, `${name}:${port}`].some((form) => matchesWildcards(entry.toLowerCase(), form)));
}

export interface HostRules extends Pick<Options, 'allowHost' | 'denyHost'> {
  /** Managed settings allow only the hosts that they list. */
  excludesRegistries?: boolean;
}

/** The host's loopback ports that are relayed into the sandbox. */
export const listHostPorts = ({ allowHost = [], denyHost = [] }: HostRules) =>
  allowHost
    .flatMap((host) => /^localhost:(\d+)$/.exec(host)?.[1] ?? [])
    .map(Number)
    .filter((port) => !deniesHost(denyHost, 'localhost', port));

export interface Proxy {
  /** A socket's path on Linux, and a port on loopback elsewhere. */
  address: string | number;
  close(): Promise<void>;
}

/** The sandbox's one way to the network: the user's package registries, and the hosts that they have allowed. */
export async function openProxy(
  { allowHost = [], denyHost = [], excludesRegistries }: HostRules,
  onDenied: (host: string) => void,
): Promise<Proxy> {
  const stop = new AbortController();
  const registries = once(async () => (excludesRegistries ? [] : registryHosts(stop.signal)));
  const load = once(async () => {
    const { createHttpProxyServer } = await import('@anthropic-ai/sandbox-runtime/dist/sandbox/http-proxy.js');
    const { resolveParentProxy } = await import('@anthropic-ai/sandbox-runtime/dist/sandbox/parent-proxy.js');
    return createHttpProxyServer({
      parentProxy: resolveParentProxy(),
      async filter(port, host, _socket, _command, explain) {
        if (deniesHost(denyHost, host, port)) {
          explain?.(`The sandbox blocks ${host}, which the user's denyHost setting lists.`);
          return false;
        }
        if (allowsHost(allowHost, host, port) || allowsHost(await registries(), host, port)) return true;
        const entry = port === 80 || port === 443 ? host : `${host}:${port}`;
        explain?.(`The sandbox blocks ${entry}. The user can allow it with --allow-host ${entry}.`);
        onDenied(entry);
        return false;
      },
    });
  });

  const sockets = new Set<Socket>();
  // Most runs never use the network, so the proxy's code is loaded by the first connection.
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)).on('error', () => socket.destroy()));
    load().then(
      (proxy) => proxy.emit('connection', socket) && socket.resume(),
      (error) => socket.destroy(error),
    );
  });
  const folder = process.platform === 'linux' ? await mkdtemp(join(tmpdir(), 'ropeteam-')) : undefined;
  await onceEvent(folder ? server.listen(join(folder, 'proxy.sock')) : server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  return {
    address: typeof address === 'string' ? address : (address?.port ?? 0),
    async close() {
      stop.abort();
      server.close();
      for (const socket of sockets) socket.destroy();
      if (folder) await rm(folder, { recursive: true, force: true });
    },
  };
}
