import type { CallToolResult, Client, Tool as Listed } from '@modelcontextprotocol/client';
import type { Server } from '../../../config/servers.ts';
import { toolBan } from '../../../guard/permissions.ts';
import type { Policy } from '../../../guard/policy.ts';
import { rejectPlaceholders } from '../../../host/placeholders.ts';
import { explain } from '../../../host/refusal.ts';
import { unlessAborted } from '../../../host/serial.ts';
import { clip } from '../../../host/text.ts';
import { roleOf } from '../../../team/members.ts';
import { RUNTIME } from '../../../team/teams.ts';
import type { Seat } from '../../agent.ts';
import { imageType, LARGEST_IMAGE } from './images.ts';
import { getFullName, getWireName } from './mcp-names.ts';
import type { Output, Tool } from './tool.ts';

const CALL_MS = 10 * 60_000;

/** Each server's tools are listed once a run, so a member starts a server of its own only when it calls one. */
const listings = new WeakMap<Server, Promise<Listed[]>>();

/** The model gets the first image that a provider would take, and is told of any other. */
function outputOf({ content, structuredContent, isError }: CallToolResult): Output {
  let image: Output['image'];
  const texts = content.flatMap((part) => {
    if (part.type === 'text') return [part.text];
    if (part.type !== 'image') return [JSON.stringify(part)];
    const bytes = Buffer.from(part.data, 'base64');
    const mimeType = !image && bytes.length <= LARGEST_IMAGE && imageType(bytes);
    if (!mimeType) return ['[An image is left out. You get one a call: a PNG, JPEG, GIF or WebP of up to 3.75 MB.]'];
    image = { data: bytes.toString('base64'), mimeType };
    return [];
  });
  const said = texts.join('\n');
  const text = said.trim() ? said : (JSON.stringify(structuredContent) ?? (isError ? 'It failed.' : 'Done.'));
  return { text, isError, image };
}

/** One member's connections to the user's MCP servers. */
export class Servers {
  readonly #seat: Seat;
  readonly #clients = new Map<Server, Promise<Client>>();
  readonly #closed = new AbortController();

  constructor(seat: Seat) {
    this.#seat = seat;
  }

  #client(server: Server): Promise<Client> {
    const { guard, workspace } = this.#seat;
    const open = async () => {
      const [{ connect }] = await Promise.all([import('./connection.ts'), workspace.forFiles(false)]);
      const client = await connect(server, guard, this.#closed.signal);
      // One that has died is started again by the next call.
      client.onclose = () => this.#clients.delete(server);
      return client;
    };
    const client =
      this.#clients.get(server) ??
      open().catch((error) => {
        this.#clients.delete(server);
        throw error;
      });
    this.#clients.set(server, client);
    return client;
  }

  async #list(name: string, server: Server): Promise<Listed[]> {
    try {
      return (await (await this.#client(server)).listTools()).tools;
    } catch (error) {
      if (this.#closed.signal.aborted) listings.delete(server);
      else
        await this.#seat.store.write(async (tx) =>
          tx.emit(RUNTIME, 'hint', `the MCP server ${name} is left out: ${explain(error)}`),
        );
      return [];
    }
  }

  #tool(serverName: string, server: Server, listed: Listed, isAmbiguous: boolean): Tool {
    const onlyReads = listed.annotations?.readOnlyHint === true;
    return {
      name: getFullName(serverName, listed.name),
      wireName: getWireName(serverName, listed.name, isAmbiguous),
      description: clip(listed.description ?? listed.name, 4000),
      input: { jsonSchema: listed.inputSchema },
      onlyReads,
      runsOnce: !onlyReads,
      run: async (input, { signal, workspace }) => {
        if (!onlyReads) rejectPlaceholders('The input', JSON.stringify(input));
        const client = await this.#client(server);
        const done = await workspace.forShell();
        const result = await client
          .callTool({ name: listed.name, arguments: Object(input) }, { signal, timeout: CALL_MS })
          .finally(done);
        return outputOf(result);
      },
    };
  }

  /** The tools of the servers that the member's role and the rules leave it. No other server is started. */
  async tools(policy: Policy, signal: AbortSignal): Promise<Tool[]> {
    const { project, member } = this.#seat;
    const role = roleOf(project, member);
    const shared = Object.entries(project.servers).filter(
      ([name]) => !member.purpose && (role?.serverNames?.includes(name) ?? true),
    );
    const lists = Object.entries({ ...Object.fromEntries(shared), ...role?.servers }).map(async ([name, server]) => {
      const prefix = getFullName(name, '');
      if (toolBan(policy, prefix) && !policy.only?.some((rule) => rule.tool.startsWith(prefix.toLowerCase())))
        return [];
      const listing = listings.get(server) ?? this.#list(name, server);
      listings.set(server, listing);
      return (await listing).map((listed) => ({ name, server, listed }));
    });
    const entries = lists.length ? (await unlessAborted(Promise.all(lists), signal)).flat() : [];
    const entriesByFullName = Map.groupBy(entries, ({ name, listed }) => getFullName(name, listed.name));
    return [...entriesByFullName.values()].flatMap((group) =>
      group.map(({ name, server, listed }) => this.#tool(name, server, listed, group.length > 1)),
    );
  }

  async closeAll(): Promise<void> {
    this.#closed.abort();
    await Promise.allSettled([...this.#clients.values()].map(async (client) => (await client).close()));
  }
}
