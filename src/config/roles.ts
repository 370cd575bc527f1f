import { basename } from 'node:path';
import * as z from 'zod';
import { explain, Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import { lenient, meantKey } from './faults.ts';
import { filesUnder, readText } from './files.ts';
import { type Document, parseDocument } from './front-matter.ts';
import { type Hook, hooksSchema } from './hooks.ts';
import { asMode, EFFORTS, type Effort, type Mode } from './modes.ts';
import { DENIED_TOOLS_NAME } from './restricting-keys.ts';
import { allowedToolsSchema, disallowedToolsSchema } from './role-tools.ts';
import explore from './roles/explore.md';
import plan from './roles/plan.md';
import { isKnownTool } from './rule-validation.ts';
import { tryRule } from './rules.ts';
import { type Servers, serversSchema, variablesSchema } from './servers.ts';
import { findSimilarName } from './spelling.ts';

export interface Role {
  name: string;
  description: string;
  prompt: string;
  /** Where it was read from. A built-in role has none. */
  file?: string;
  readOnly?: boolean;
  /** Rules. With none, it has every tool. */
  tools?: string[];
  disallowedTools?: string[];
  agent?: string;
  model?: string;
  effort?: Effort;
  mode?: Mode;
  maxTurns?: number;
  skills?: string[];
  hooks?: Hook[];
  /** The project's MCP servers that it uses, where it names any, and servers of its own. */
  serverNames?: string[];
  servers?: Servers;
  env?: Record<string, string>;
  /** Why its file is invalid. Such a role cannot be spawned, and hides any other role of its name. */
  error?: string;
}

/** Front matter is expected to begin within this many characters of the start of a file. */
const MAX_FRONT_MATTER_OFFSET = 500;

export const BUILT_IN_ROLES: Role[] = [
  { name: 'general-purpose', description: 'any work', prompt: '' },
  { name: 'Explore', description: 'searches and reads; read-only', prompt: explore, readOnly: true },
  { name: 'Plan', description: 'designs an approach; read-only', prompt: plan, readOnly: true },
];

export function findRole(roles: Role[], name: string): Role {
  const role = roles.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (role?.error) throw new Refusal(`${role.error} The user must correct the file and start a new team.`);
  if (role) return role;
  throw new Refusal(
    `There is no role "${name}". Roles: ${some(
      roles.map((each) => each.name),
      50,
    )}.`,
  );
}

/** A list may be written as text, a YAML list, or a map of names to true and false. Commas in brackets do not split. */
function names(value: unknown): unknown {
  if (value === null) return [];
  if (Array.isArray(value)) return value.flatMap(names);
  if (typeof value === 'string') return value.match(/[^\s,;"'[\]()-][^\s,;"'[\]()]*(\([^)]*\)?)?/g) ?? [];
  return typeof value === 'object' ? Object.entries(value).flatMap(([name, isOn]) => (isOn ? [name] : [])) : value;
}

const list = z.preprocess(names, z.array(z.string())).optional();
const text = z.coerce.string().trim().nullish();

const fieldsSchema = z.object({
  name: text,
  description: text,
  tools: allowedToolsSchema,
  allowedTools: allowedToolsSchema,
  disallowedTools: disallowedToolsSchema,
  agent: text,
  model: text,
  effort: lenient(z.enum(EFFORTS)),
  permissionMode: z
    .unknown()
    .refine((mode) => !mode || asMode(mode), 'is not a mode')
    .optional(),
  maxTurns: z.coerce.number().int().positive().nullish(),
  skills: list,
  hooks: hooksSchema.nullish(),
  mcpServers: z
    .preprocess(
      (value) => (typeof value === 'string' ? names(value) : [value].flat()),
      z.array(z.union([z.string(), serversSchema])),
    )
    .nullish(),
  env: variablesSchema.nullish(),
});

const canChangeFiles = (tools: string[]) =>
  tools.some((tool) => /^(\*|write|edit|bash|mcp__)/.test(tryRule(tool)?.tool ?? ''));

const RESTRICTING_FIELDS = ['tools', 'allowedTools', 'disallowedTools', 'permissionMode', 'maxTurns', 'hooks'];
/** Other names under which users write a role's tools or mode. */
const RESTRICTING_ALIAS = /^(allow(ed)?([-_ ]?list)?|permissions?|tools?[-_ ]?(allowed|list|access)|read[-_ ]?only)$/i;

/** Refuses a restricting key that was not parsed: a misspelt one, or, in invalid YAML, an indented or mispunctuated one. */
function checkRestrictingKeys({ fields, head, isYaml }: Document): void {
  const lineKeys = head.matchAll(/^(?:[ \t-]*["']?([\w-]+(?: \w+)?)["']? *[:=]|([\w-]*[tT]ools) [A-Z[])/gm);
  const keys = isYaml
    ? Object.keys(fields)
    : [...lineKeys].map(([, key, keyWithoutColon = '']) => key ?? keyWithoutColon);
  for (const key of keys) {
    const known = meantKey(Object.keys(fieldsSchema.shape), key);
    if (known && known in fields) continue;
    const expected = findSimilarName(RESTRICTING_FIELDS, key) ?? (DENIED_TOOLS_NAME.test(key) && 'disallowedTools');
    // In invalid YAML an alias may be a word of the description.
    if (expected || (isYaml && RESTRICTING_ALIAS.test(key) && !('tools' in fields)))
      throw new Refusal(
        `its key "${key}" would restrict nothing (expected "${expected || 'tools'}:" at the start of a line)`,
      );
  }
}

export async function parseRole(file: string, source: string): Promise<Role> {
  const document = await parseDocument(source, Object.keys(fieldsSchema.shape));
  checkRestrictingKeys(document);
  const { fields, body } = document;
  const parsed = fieldsSchema.safeParse(fields);
  if (!parsed.success)
    throw new Refusal(
      `its ${parsed.error.issues[0]?.path.join('.')} cannot be read (${parsed.error.issues[0]?.message})`,
    );
  const { data } = parsed;
  if (data.tools && data.allowedTools && `${data.tools}` !== `${data.allowedTools}`)
    throw new Refusal('its tools and allowedTools differ');
  const tools = data.tools ?? data.allowedTools;
  return {
    file,
    name: data.name || basename(file).replace(/\.md$/i, ''),
    description: data.description ?? '',
    prompt: body,
    readOnly: tools && !canChangeFiles(tools),
    tools,
    disallowedTools: data.disallowedTools,
    agent: data.agent ?? undefined,
    model: data.model ?? undefined,
    effort: data.effort,
    mode: asMode(data.permissionMode),
    maxTurns: data.maxTurns ?? undefined,
    skills: data.skills,
    hooks: data.hooks?.hooks.map((hook) => (hook.event === 'Stop' ? { ...hook, event: 'SubagentStop' } : hook)),
    serverNames: data.mcpServers?.filter((each) => typeof each === 'string'),
    servers: data.mcpServers
      ? Object.assign({}, ...data.mcpServers.filter((each) => typeof each !== 'string'))
      : undefined,
    env: data.env ?? undefined,
  };
}

/** The entry for an invalid file, under the name that it was meant to have. A plain document is no role at all. */
function toInvalidRole(file: string, source: string, error: string): Role[] {
  if (!/^\s*---|^\W*(name|\w*tools)\W*:/im.test(source.slice(0, MAX_FRONT_MATTER_OFFSET))) return [];
  const declaredName = /^[ \t]*["']?name["']?[ \t]*:[ \t]*["']?([^"'#\n]+)/im.exec(source)?.[1]?.trim();
  const name = declaredName || basename(file).replace(/\.md$/i, '');
  return [
    { file, name, error, description: 'unavailable: its file is invalid', prompt: '', tools: [], readOnly: true },
  ];
}

/** An invalid file gets a warning, and its entry comes last, so that no wider role of the same name takes its place. */
export async function readRoles(folder: string, warnings: string[]): Promise<Role[]> {
  const [roles, invalidRoles]: [Role[], Role[]] = [[], []];
  for (const file of (await filesUnder(folder)).filter((path) => /\.md$/i.test(path))) {
    let source: string | undefined;
    try {
      source = (await readText(file)) ?? '';
      roles.push(await parseRole(file, source));
    } catch (cause) {
      const error = `${file} is not a usable role: ${explain(cause)}.`;
      warnings.push(error);
      invalidRoles.push(...toInvalidRole(file, source ?? '---', error));
    }
  }
  // Published role collections have hundreds of these, so they share one warning.
  const unknown = roles.flatMap(({ name, tools = [] }) =>
    tools.filter((text) => !isKnownTool(tryRule(text)?.tool ?? '')).map((text) => `${text} (${name})`),
  );
  if (unknown.length) warnings.push(`Roles in ${folder} list unknown tools, which they do not get: ${some(unknown)}.`);
  return [...roles, ...invalidRoles];
}
