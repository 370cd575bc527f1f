import { dirname, join } from 'node:path';
import * as z from 'zod';
import { type AgentSettings, agentsSchema } from './agents.ts';
import { lenient } from './faults.ts';
import { claudeFolder } from './files.ts';
import { type HookLimits, hookLimitsSchema } from './hook-limits.ts';
import { type Hook, hooksSchema } from './hooks.ts';
import { type JsonFile, readJsonFile } from './json-file.ts';
import { type ModelSettings, modelSettingsSchema } from './model-policy.ts';
import { asMode, EFFORTS, lowestMode, MODES, type Mode, TEAMMATE_MODES, WIDE_MODE_NAME } from './modes.ts';
import { type Options, optionsSchema } from './options.ts';
import { escapeGlob, resolvePathOptions } from './path-patterns.ts';
import { DENIED_TOOLS_NAME, RESTRICTING_KEYS } from './restricting-keys.ts';
import { sharedRestrictingRuleSchema } from './rule-validation.ts';
import { isMisplacedAbsolutePath, tryRule } from './rules.ts';
import { type SandboxSettings, sandboxSettingsSchema, toSandboxOptions } from './sandbox-settings.ts';
import { type ServerLists, serverListsSchema } from './server-policy.ts';
import { variablesSchema } from './servers.ts';
import { listSettingsSources, type SettingsSource } from './settings-sources.ts';
import { RESTRICTING_NAME, rejectMisspelledKeys } from './spelling.ts';

const CUSTOMIZATIONS = ['skills', 'agents', 'hooks', 'mcp'] as const;

export type Customization = (typeof CUSTOMIZATIONS)[number];

/** What one settings file says, in ropeteam's terms. */
export interface Layer extends SettingsSource {
  options: Options;
  hooks: Hook[];
  env: Record<string, string>;
  agents?: Record<string, AgentSettings>;
  /** Folders outside the repository that members may read. */
  readable?: string[];
  disabledServers?: string[];
  hookLimits?: HookLimits;
  forbiddenModes?: string[];
  sandbox?: SandboxSettings;
  serverLists?: ServerLists;
  modelSettings?: ModelSettings;
  hasApiKeyHelper?: boolean;
  allowManagedPermissionRulesOnly?: boolean;
  /** The kinds of customization that `strictPluginOnlyCustomization` excludes, since ropeteam loads no plugins. */
  pluginOnly?: Customization[];
  blocksOutsideReads?: boolean;
  blocksOutsideWrites?: boolean;
  ignored: string[];
}

type Read = Omit<Layer, keyof SettingsSource>;

const texts = z.array(z.string()).optional();
const flag = z.boolean().optional();
const restrictingRules = z.array(sharedRestrictingRuleSchema).optional();
const shared = { hooks: hooksSchema.optional(), env: variablesSchema.optional(), $schema: z.unknown().optional() };

const permissionsSchema = z.looseObject({
  allow: texts,
  ask: restrictingRules,
  deny: restrictingRules,
  additionalDirectories: texts,
  defaultMode: z.unknown().optional(),
  disableBypassPermissionsMode: z.unknown().optional(),
  disableAutoMode: z.unknown().optional(),
  blockReadsOutsideWorkingDirectories: flag,
  blockWritesOutsideWorkingDirectories: flag,
});

/** The two exceptions are Claude Code's keys, and ignoring them allows nothing more. */
const RESTRICTING_PERMISSION = new RegExp(
  `(?!denyInsteadOfPrompting$|blockReadsExemptPaths$)${RESTRICTING_NAME.source}`,
  'i',
);

const claudeSchema = z.looseObject({
  ...shared,
  permissions: rejectMisspelledKeys(permissionsSchema, RESTRICTING_KEYS, RESTRICTING_PERMISSION).optional(),
  allowManagedPermissionRulesOnly: flag,
  strictPluginOnlyCustomization: z.union([z.boolean(), z.array(z.enum(CUSTOMIZATIONS))]).optional(),
  disableAutoMode: z.unknown().optional(),
  ...serverListsSchema.shape,
  ...modelSettingsSchema.shape,
  ...hookLimitsSchema.shape,
  disabledMcpjsonServers: texts,
  teammateMode: lenient(z.enum(TEAMMATE_MODES)),
  crossSessionInbound: optionsSchema.shape.crossSessionInbound,
  effortLevel: lenient(z.enum(EFFORTS)),
  sandbox: sandboxSettingsSchema,
});

/** ropeteam's own file takes Claude Code's keys too, so that a `permissions` block copied into it still binds. */
const settingsSchema = z.looseObject({
  ...claudeSchema.shape,
  ...optionsSchema.shape,
  agents: agentsSchema.optional(),
});

const claudeFileSchema = rejectMisspelledKeys(claudeSchema, RESTRICTING_KEYS, DENIED_TOOLS_NAME);
const ownFileSchema = rejectMisspelledKeys(
  settingsSchema,
  [...Object.keys(optionsSchema.shape), ...RESTRICTING_KEYS],
  DENIED_TOOLS_NAME,
);

function common(given: z.infer<z.ZodObject<typeof shared>>, shape: object): Omit<Read, 'options'> {
  const unknown = Object.keys(given).filter((key) => !(key in shape));
  return {
    hooks: given.hooks?.hooks ?? [],
    env: given.env ?? {},
    ignored: [...unknown, ...(given.hooks?.unknown ?? []).map((name) => `hooks.${name}`)],
  };
}

const isUserFile = (file: JsonFile) => file.path === join(claudeFolder(), 'settings.json');

/** In the user's own file, a path with one leading slash starts at that file's directory. */
function anchorRule(file: JsonFile, text: string): string {
  if (!isUserFile(file)) return text;
  return text.replace(/^(Read|Edit|Write)\(\/(?!\/)/i, (_, tool) => `${tool}(/${escapeGlob(claudeFolder())}/`);
}

/** An invalid allow rule allows nothing, so it is only listed in `ignored`. */
function readRules(
  file: JsonFile,
  permissions: z.infer<typeof permissionsSchema>,
  root: string,
  ignored: string[],
): Options {
  const allow = (permissions.allow ?? []).filter((text) => {
    const isValid = tryRule(text) && !text.endsWith(':*');
    if (!isValid) ignored.push(`the allow rule "${text}"`);
    return isValid;
  });
  const anchorRestriction = (text: string) =>
    isMisplacedAbsolutePath(tryRule(text)?.specifier ?? '', root) ? text : anchorRule(file, text);
  return {
    allow: allow.map((text) => anchorRule(file, text)),
    ask: (permissions.ask ?? []).map(anchorRestriction),
    deny: (permissions.deny ?? []).map(anchorRestriction),
  };
}

/** An inexact name never raises the mode above `default`. An unknown one may mean a lower mode, so it is refused. */
async function readMode(file: JsonFile, name: unknown, ignored: string[]): Promise<Mode | undefined> {
  if (name === undefined || name === null || name === '') return undefined;
  const mode = asMode(name);
  if (mode && (mode === name || lowestMode('default', mode) === mode)) return mode;
  if (typeof name !== 'string' || !WIDE_MODE_NAME.test(name))
    throw await file.fault(
      ['permissions', 'defaultMode'],
      `permissions.defaultMode must be one of ${MODES.join(', ')}, not ${JSON.stringify(name)}.`,
    );
  ignored.push(`the mode "${name}"`);
  return 'default';
}

async function toLayer(
  file: JsonFile,
  given: z.infer<typeof claudeSchema>,
  shape: object,
  root: string,
): Promise<Read> {
  const { permissions = {}, sandbox, strictPluginOnlyCustomization: pluginOnly } = given;
  const read = common(given, shape);
  const options: Options = {
    permissionMode: await readMode(file, permissions.defaultMode, read.ignored),
    effort: given.effortLevel,
    teammateMode: given.teammateMode,
    crossSessionInbound: given.crossSessionInbound,
    ...toSandboxOptions(sandbox, isUserFile(file) ? dirname(file.path) : root, root),
    ...readRules(file, permissions, root, read.ignored),
  };
  read.ignored.push(
    ...Object.keys(permissions).flatMap((key) => (key in permissionsSchema.shape ? [] : [`permissions.${key}`])),
  );
  return {
    ...read,
    options,
    sandbox,
    readable: permissions.additionalDirectories,
    disabledServers: given.disabledMcpjsonServers,
    hookLimits: hookLimitsSchema.parse(given),
    serverLists: serverListsSchema.parse(given),
    modelSettings: modelSettingsSchema.parse(given),
    hasApiKeyHelper: !!given.apiKeyHelper,
    allowManagedPermissionRulesOnly: given.allowManagedPermissionRulesOnly,
    pluginOnly: pluginOnly === true ? [...CUSTOMIZATIONS] : pluginOnly || undefined,
    blocksOutsideReads: permissions.blockReadsOutsideWorkingDirectories,
    blocksOutsideWrites: permissions.blockWritesOutsideWorkingDirectories,
    forbiddenModes: [
      ...(permissions.disableBypassPermissionsMode ? ['bypassPermissions'] : []),
      ...(permissions.disableAutoMode || given.disableAutoMode ? ['auto'] : []),
    ],
  };
}

async function readClaude(file: JsonFile, root: string): Promise<Read> {
  return toLayer(file, await file.parse(claudeFileSchema), claudeSchema.shape, root);
}

async function readOwn(file: JsonFile, root: string): Promise<Read[]> {
  const given = await file.parse(ownFileSchema);
  return [
    // Here `sandbox` is the option, not Claude Code's block.
    await toLayer(file, { ...given, sandbox: undefined }, settingsSchema.shape, root),
    { hooks: [], env: {}, ignored: [], options: optionsSchema.parse(given), agents: given.agents },
  ];
}

/** From the lowest precedence to the highest. */
export async function readSettings(root: string): Promise<Layer[]> {
  const layers: Layer[] = [];
  for (const { file, isFolders, isManaged, isOwn } of await listSettingsSources(root)) {
    const json = await readJsonFile(file);
    const reads = !json ? [] : isOwn ? await readOwn(json, root) : [await readClaude(json, root)];
    for (const read of reads) {
      const mode = read.options.permissionMode;
      if (isFolders && (mode === 'auto' || mode === 'bypassPermissions')) {
        read.options.permissionMode = undefined;
        read.ignored.push(`the mode "${mode}", which only your own settings or a flag can set`);
      }
      layers.push({ ...read, options: resolvePathOptions(read.options, root), file, isFolders, isManaged, isOwn });
    }
  }
  return layers;
}
