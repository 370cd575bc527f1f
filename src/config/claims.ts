import { flagOf } from './flags.ts';
import type { Hook } from './hooks.ts';
import { limitsOf } from './limits.ts';
import { lowestMode } from './modes.ts';
import { mergeOptions, type Options } from './options.ts';
import { outsidePresets } from './presets.ts';
import type { Claims, DirectoryCommands } from './project.ts';
import { describeProviderVariable, isProviderSetting } from './provider-settings.ts';
import type { Role } from './roles.ts';
import type { Servers } from './servers.ts';
import type { Layer } from './settings.ts';

const handlerOf = (hook: Hook) => [hook.command ?? hook.url ?? hook.prompt, ...(hook.args ?? [])].join(' ');

const optionsOf = (layers: Layer[]) => mergeOptions(...layers.map((layer) => layer.options));

const CAPS = ['maxUsd', 'maxTokens', 'maxMinutes', 'maxTurns', 'maxTeammates'] as const;
const SAFEGUARDS = ['review', 'requirePlan', 'delegate'] as const;

/** Where the folder's settings replace one of the user's own with a looser one. */
function loosened(own: Options, all: Options): string[] {
  const { permissionMode: mode = 'default' } = all;
  return [
    ...CAPS.filter((key) => Number(all[key]) > (own[key] ?? Infinity)),
    ...SAFEGUARDS.filter((key) => own[key] && !all[key]),
    ...(own.permissionMode && lowestMode(own.permissionMode, mode) !== mode ? ['permissionMode'] : []),
    ...(own.planApprover === 'user' && all.planApprover !== 'user' ? ['planApprover'] : []),
  ].map((key) => `a looser ${flagOf(key)} than your own settings have`);
}

/** The effective `check` and `setup`, where they come from the directory's settings. */
function getDirectoryCommands(layers: Layer[]): DirectoryCommands {
  const commands: DirectoryCommands = {};
  for (const key of ['check', 'setup'] as const) {
    const layer = layers.findLast(({ options }) => options[key] !== undefined);
    if (layer?.isFolders && layer.options[key]) commands[key] = layer.options[key];
  }
  return commands;
}

/** `roles` and `servers` are the folder's own. */
export async function claimsOf(root: string, all: Layer[], roles: Role[], servers: Servers): Promise<Claims> {
  const layers = all.filter((layer) => layer.isFolders);
  const presets = await outsidePresets(
    root,
    layers.flatMap((layer) => layer.options.preset ?? []),
  );
  const hooks = [...layers, ...roles].flatMap((each) => each.hooks ?? []);
  const allServers = [servers, ...roles.map((role) => role.servers ?? {})].flatMap(Object.entries);
  const {
    allow = [],
    allowHost = [],
    allowRead = [],
    passEnv = [],
    sandbox,
    isolation,
    crossSessionInbound,
    gitHooks,
    maxUsd = 0,
  } = optionsOf(layers);
  const agents = layers.flatMap((layer) => Object.entries(layer.agents ?? {}));
  const lines = [
    ...agents.map(([name, { command, args = [] }]) =>
      command ? `the agent ${name}: ${[command, ...args].join(' ')}` : `settings for the agent ${name}`,
    ),
    ...agents.flatMap(([name, { paths = [] }]) => paths.map((path) => `write access to ${path} for the agent ${name}`)),
    ...layers
      .flatMap((layer) => Object.entries(layer.env))
      .flatMap(([name, value]) => (isProviderSetting(name) ? [describeProviderVariable(name, value)] : [])),
    ...hooks.map((hook) => `a ${hook.event} hook: ${handlerOf(hook)}`),
    ...allServers.map(
      ([name, { command, args = [], url }]) => `the MCP server ${name}: ${url ?? [command, ...args].join(' ')}`,
    ),
    ...allow.map((rule) => `the allow rule ${rule}`),
    ...allowHost.map((host) => `network access to ${host}`),
    ...allowRead.map((path) => `read access to ${path}`),
    ...passEnv.map((name) => `access to your ${name}`),
    ...layers.flatMap((layer) => (layer.readable ?? []).map((folder) => `access to ${folder}`)),
    ...presets.map((file) => `sending ${file} to the model as a preset`),
    ...roles.flatMap((role) =>
      role.env ? [`an environment for the role ${role.name}: ${Object.keys(role.env).join(', ')}`] : [],
    ),
    ...(layers.some((layer) => layer.hookLimits?.disableAllHooks) ? ['switching off your hooks'] : []),
    ...(gitHooks === 'off' ? ['switching off your git hooks'] : []),
    ...(sandbox === 'off' || sandbox === 'auto' ? [`the sandbox setting "${sandbox}"`] : []),
    ...(isolation === 'none' ? ['editing your checkout directly'] : []),
    ...(crossSessionInbound === 'accept' ? ['mail from other teams and guests'] : []),
    ...(maxUsd > limitsOf({}).usd ? [`a budget of $${maxUsd}`] : []),
    ...loosened(optionsOf(all.filter((layer) => !layer.isFolders)), optionsOf(all)),
  ];
  return {
    lines,
    hooks,
    commands: getDirectoryCommands(all),
    facts: [lines, hooks, allServers, [...layers, ...roles].map((each) => each.env), ...agents],
  };
}
