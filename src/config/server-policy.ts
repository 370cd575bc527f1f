import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { matchesWildcards } from './rules.ts';
import { expand, type Server, type Servers } from './servers.ts';

const URL_PATTERN = /^([^:/]+):\/\/(\[[^\]]+\]|[^:/]+)(?::([\d*]+))?(\/.*)?$/;
const DEFAULT_PORTS: Record<string, string> = { http: '80', https: '443', ws: '80', wss: '443' };

const entrySchema = z
  .strictObject({
    serverName: z.string().trim().min(1).optional(),
    serverCommand: z.array(z.string()).min(1).optional(),
    serverUrl: z
      .string()
      .refine((url) => url === '*' || URL_PATTERN.test(url), 'must be a URL, such as https://*.example.com/*')
      .optional(),
  })
  .refine((entry) => Object.keys(entry).length === 1, 'must have one of serverName, serverCommand and serverUrl');

type Entry = z.infer<typeof entrySchema>;

/** Claude Code's keys that say which MCP servers may run. */
export const serverListsSchema = z.object({
  allowedMcpServers: z.array(entrySchema).optional(),
  deniedMcpServers: z.array(entrySchema).optional(),
  allowManagedMcpServersOnly: z.boolean().optional(),
});

export type ServerLists = z.infer<typeof serverListsSchema>;

export interface ServerPolicy {
  /** Undefined if no file has an allow-list. An empty one allows no server. */
  allowed?: Entry[];
  denied: Entry[];
  /** The managed setting that excludes every server but the administrator's, if there is one. */
  exclusiveSource?: string;
}

export function getServerPolicy(
  layers: { isManaged: boolean; serverLists?: ServerLists }[],
  exclusiveSource?: string,
): ServerPolicy {
  const managed = layers.filter((layer) => layer.isManaged);
  const isManagedOnly = managed.some((layer) => layer.serverLists?.allowManagedMcpServersOnly);
  const allowLists = (isManagedOnly ? managed : layers).map((layer) => layer.serverLists?.allowedMcpServers);
  return {
    allowed: allowLists.some(Boolean) ? allowLists.flatMap((list) => list ?? []) : undefined,
    denied: layers.flatMap((layer) => layer.serverLists?.deniedMcpServers ?? []),
    exclusiveSource,
  };
}

/** Each part is matched separately, so a `*` in the host cannot match into the path. */
function matchesUrl(pattern: string, text: string): boolean {
  const url = URL.parse(text);
  if (!url || pattern === '*') return pattern === '*';
  const [, scheme = '', host = '', port, path = '/*'] = URL_PATTERN.exec(pattern) ?? [];
  const protocol = url.protocol.slice(0, -1);
  const defaultPort = DEFAULT_PORTS[protocol] ?? '';
  const normalizeHost = (name: string) => name.toLowerCase().replace(/\.$/, '');
  return (
    matchesWildcards(scheme.toLowerCase(), protocol) &&
    matchesWildcards(normalizeHost(host), normalizeHost(url.hostname)) &&
    matchesWildcards(port ?? (host.includes('*') ? '*' : defaultPort), url.port || defaultPort) &&
    [url.pathname, url.pathname + url.search].some((form) => matchesWildcards(path, form))
  );
}

function matchesEntry(entry: Entry, name: string, server: Server, env: Record<string, string>): boolean {
  const expandWords = (words: string[]) => words.map((word) => expand(word, env));
  // A server that has a command is started with it, whether or not it also has a URL.
  if (entry.serverCommand)
    return isDeepStrictEqual(
      expandWords(entry.serverCommand),
      expandWords([server.command ?? '', ...(server.args ?? [])]),
    );
  if (entry.serverUrl) return !server.command && matchesUrl(expand(entry.serverUrl), expand(server.url ?? '', env));
  return entry.serverName === name;
}

/** The setting that blocks the server, if any. `env` is that of the role that defines it. */
function findBlockingSetting(policy: ServerPolicy, name: string, server: Server, env: Record<string, string>) {
  const { allowed, denied, exclusiveSource } = policy;
  const matches = (entry: Entry) => matchesEntry(entry, name, server, env);
  if (denied.some(matches)) return 'deniedMcpServers';
  if (exclusiveSource || !allowed) return exclusiveSource;
  // A name is the user's choice, so it counts only if the list has no entry of the server's kind.
  const sameKind = allowed.filter((entry) => (server.command ? entry.serverCommand : entry.serverUrl));
  return (sameKind.length ? sameKind : allowed).some(matches) ? undefined : 'allowedMcpServers';
}

/** The servers that `policy` permits. Each of the others gets a warning. */
export function selectPermittedServers(
  servers: Servers,
  policy: ServerPolicy,
  warnings: string[],
  env: Record<string, string> = {},
): Servers {
  const permitted = Object.entries(servers).filter(([name, server]) => {
    const setting = findBlockingSetting(policy, name, server, env);
    if (setting) warnings.push(`The MCP server ${name} is not started: ${setting} excludes it.`);
    return !setting;
  });
  return Object.fromEntries(permitted);
}
