import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { variable } from '../host/environment.ts';
import { wellSpelled } from './faults.ts';
import { managedFiles } from './files.ts';
import { readJsonFile } from './json-file.ts';

export const variablesSchema = z.record(z.string(), z.coerce.string());

const server = wellSpelled(
  z.object({
    type: z.string().optional(),
    command: z.string().optional(),
    args: z.array(z.coerce.string()).optional(),
    env: variablesSchema.optional(),
    url: z.string().optional(),
    headers: variablesSchema.optional(),
  }),
).refine((given) => given.command || given.url, 'needs a command or a url');

export const serversSchema = z.record(z.string(), server);

/** An MCP server. `${NAME}` in it is filled in when it starts, so no such value is stored. */
export type Server = z.infer<typeof server>;
export type Servers = Record<string, Server>;

async function readServerFile(path: string): Promise<Servers | undefined> {
  const file = await readJsonFile(path);
  if (!file) return undefined;
  const {
    mcpServers,
    $schema: _,
    ...unwrapped
  } = await file.parse(wellSpelled(z.looseObject({ mcpServers: z.unknown().optional() })));
  return mcpServers ? file.parse(serversSchema, mcpServers, ['mcpServers']) : file.parse(serversSchema, unwrapped);
}

export const readProjectServers = async (root: string) => (await readServerFile(join(root, '.mcp.json'))) ?? {};

/** The administrator's `managed-mcp.json`. Where that file exists, no other server runs. */
export async function readManagedServers(): Promise<Servers | undefined> {
  const [settingsFile = ''] = await managedFiles();
  return readServerFile(join(dirname(settingsFile), 'managed-mcp.json'));
}

/** Those that `claude mcp add` keeps for the user, and for the user in this folder. */
export async function readUserServers(root: string): Promise<Servers> {
  const file = await readJsonFile(join(variable('CLAUDE_CONFIG_DIR') ?? homedir(), '.claude.json'));
  const holder = z.object({ mcpServers: serversSchema.optional() });
  const all = await file?.parse(holder.extend({ projects: z.object({ [root]: holder.optional() }).optional() }));
  return { ...all?.mcpServers, ...all?.projects?.[root]?.mcpServers };
}

/** Fills in `${NAME}` and `${NAME:-default}`. */
export function expand(text: string, extra: Record<string, string> = {}): string {
  return text.replace(
    /\$\{(\w+)(?::-([^}]*))?\}/g,
    (_, name: string, fallback = '') => extra[name] ?? variable(name) ?? fallback,
  );
}

export function expandAll(
  values: Record<string, string> = {},
  extra: Record<string, string> = {},
): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, expand(value, extra)]));
}
