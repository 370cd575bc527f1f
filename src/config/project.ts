import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isWithin } from '../host/paths.ts';
import { some } from '../host/text.ts';
import type { AgentSettings } from './agents.ts';
import { claimsOf } from './claims.ts';
import { claudeFolder, withHome } from './files.ts';
import { permittedHooks } from './hook-limits.ts';
import type { Hook } from './hooks.ts';
import { type Instruction, readInstructions } from './instructions.ts';
import { getModelPolicy, type ModelPolicy } from './model-policy.ts';
import { mergeOptions, type Options } from './options.ts';
import {
  applyProviderVariables,
  getProviderSettings,
  isProviderSetting,
  type ProviderSettings,
} from './provider-settings.ts';
import {
  getManagedGrants,
  getManagedSandbox,
  getRestrictions,
  type ManagedGrants,
  type Restrictions,
  removeExcludedGrants,
} from './restrictions.ts';
import { BUILT_IN_ROLES, type Role, readRoles } from './roles.ts';
import { getServerPolicy, selectPermittedServers } from './server-policy.ts';
import { expandAll, readManagedServers, readProjectServers, readUserServers, type Servers } from './servers.ts';
import { type Customization, type Layer, readSettings } from './settings.ts';
import { readSkills, type Skill } from './skills.ts';
import { VENDORS } from './vendors.ts';

/** What a team takes from the user's and the folder's files. It is read once, at the start, so no member can change it. */
export interface Project {
  instructions: Instruction[];
  roles: Role[];
  skills: Skill[];
  hooks: Hook[];
  servers: Servers;
  env: Record<string, string>;
  readable: string[];
  forbiddenModes: string[];
  agents?: Record<string, AgentSettings>;
  /** Files that an outside agent would load by itself, in a folder that the person has not trusted. */
  untrustedFiles?: string[];
  /** The team's commands that come from an untrusted directory. They may run only in a sandbox. */
  untrustedCommands?: DirectoryCommands;
  /** The `directoryDigest` of the provider variables that the user trusted. */
  providerDigest?: string;
  restrictions?: Restrictions;
  managedGrants?: ManagedGrants;
  modelPolicy?: ModelPolicy;
  /** The least sandbox mode that managed settings accept. */
  managedSandbox?: 'auto' | 'required';
}

export type DirectoryCommands = Pick<Options, 'check' | 'setup'>;

/** What the folder's own files ask for, which needs the person's trust. */
export interface Claims {
  /** For the person to read, one line each. */
  lines: string[];
  hooks: Hook[];
  /** All that a change should ask again for. */
  facts: unknown[];
  /** These need trust only where there is no sandbox, so they are not among `lines`. */
  commands: DirectoryCommands;
}

export interface Configuration {
  layers: Layer[];
  options: Options;
  claims: Claims;
  provider: ProviderSettings;
  /** `ignored` gains what an untrusted folder does not get. */
  project(isTrusted: boolean): Promise<Project>;
  warnings: string[];
  ignored: string[];
}

/** Later ones replace earlier ones of the same name. */
const byName = <T extends { name: string }>(items: T[]) => [
  ...new Map(items.map((item) => [item.name.toLowerCase(), item])).values(),
];

const isPluginOnly = (layers: Layer[], kind: Customization) =>
  layers.some((layer) => layer.isManaged && layer.pluginOnly?.includes(kind));

/** The MCP servers that the settings permit: all of them, and the directory's own. Roles' servers follow `policy` too. */
async function readServers(root: string, layers: Layer[], warnings: string[]) {
  const managed = await readManagedServers();
  const pluginOnlyKey = isPluginOnly(layers, 'mcp') ? 'strictPluginOnlyCustomization' : undefined;
  const policy = getServerPolicy(layers, managed ? 'managed-mcp.json' : pluginOnlyKey);
  const disabled = layers.flatMap((layer) => layer.disabledServers ?? []);
  const enabled = Object.entries(await readProjectServers(root)).filter(([name]) => !disabled.includes(name));
  const ownServers = selectPermittedServers(Object.fromEntries(enabled), policy, warnings);
  const servers = {
    ...ownServers,
    ...selectPermittedServers(await readUserServers(root), policy, warnings),
    ...selectPermittedServers(managed ?? {}, { denied: policy.denied }, warnings),
  };
  return { servers, ownServers, policy };
}

/** Also applies the provider variables of the user and managed settings to this process. */
export async function readConfiguration(root: string): Promise<Configuration> {
  const warnings: string[] = [];
  const layers = removeExcludedGrants(await readSettings(root), warnings);
  const modelPolicy = getModelPolicy(layers);
  const provider = getProviderSettings(layers);
  applyProviderVariables(provider.user);
  for (const { isOwn, ignored, file } of layers)
    if (isOwn && ignored.length)
      warnings.push(`${file} has what ropeteam ignores: ${some(ignored)}. Mend that, or take it out.`);
  const { servers, ownServers, policy } = await readServers(root, layers, warnings);
  const folders = [...new Set([claudeFolder(), join(root, '.claude')])];
  const [roles, skills] = [[...BUILT_IN_ROLES], [] as Skill[]];
  for (const folder of folders) {
    for (const role of isPluginOnly(layers, 'agents') ? [] : await readRoles(join(folder, 'agents'), warnings))
      roles.push({
        ...role,
        servers: role.servers && selectPermittedServers(role.servers, policy, warnings, expandAll(role.env)),
      });
    if (!isPluginOnly(layers, 'skills')) skills.push(...(await readSkills(join(folder, 'skills'), warnings)));
  }
  const ownRoles = roles.filter(({ file }) => file && !isWithin(claudeFolder(), file));
  const ignored = layers.flatMap((layer) => layer.ignored.map((what) => `${what} in ${layer.file}`));
  const hooks = layers.flatMap((layer) => permittedHooks(layer, layers, warnings));
  const usedRoles = byName(roles).map((role) => ({ ...role, hooks: permittedHooks(role, layers, warnings) }));

  async function project(isTrusted: boolean): Promise<Project> {
    const env: Record<string, string> = {};
    for (const layer of layers) {
      for (const [name, value] of Object.entries(layer.env)) {
        if (isProviderSetting(name)) continue;
        if (layer.isFolders && !isTrusted) ignored.push(`env.${name} in ${layer.file} needs --trust`);
        else env[name] = value;
      }
    }
    // `sandbox.credentials.envVars`: an empty value replaces the user's, even one that --pass-env names.
    for (const { name } of layers.flatMap((layer) => layer.sandbox?.credentials?.envVars ?? [])) env[name] = '';
    return {
      instructions: await readInstructions(root, isTrusted, ignored),
      roles: usedRoles,
      skills: byName(skills),
      // The same handler in two files runs once.
      hooks: [...new Map(hooks.map((hook) => [JSON.stringify(hook), hook])).values()],
      servers,
      env,
      restrictions: getRestrictions(layers),
      managedGrants: getManagedGrants(layers),
      modelPolicy,
      managedSandbox: getManagedSandbox(layers),
      providerDigest: isTrusted ? provider.directoryDigest : undefined,
      readable: [
        ...layers.flatMap((layer) => layer.readable ?? []).map((path) => resolve(root, withHome(path))),
        ...skills.map((skill) => skill.folder),
      ],
      forbiddenModes: layers.flatMap((layer) => layer.forbiddenModes ?? []),
      agents: Object.fromEntries(layers.flatMap((layer) => Object.entries(layer.agents ?? {}))),
      untrustedFiles: Object.values(VENDORS).flatMap(({ loads = [] }) =>
        loads.filter((file) => !isTrusted && existsSync(join(root, file))),
      ),
    };
  }

  const claims = await claimsOf(root, layers, ownRoles, ownServers);
  return {
    layers,
    options: mergeOptions(...layers.map((layer) => layer.options)),
    claims,
    provider,
    project,
    warnings,
    ignored,
  };
}
