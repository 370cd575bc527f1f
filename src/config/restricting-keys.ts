import { HOOK_EVENTS } from './hooks.ts';

const withPrefix = (prefix: string, keys: string) => keys.split(/\s+/).map((key) => prefix + key);

/** Claude Code's settings keys that restrict members. A typo of one, or one at the wrong level, stops the run. */
export const RESTRICTING_KEYS = [
  ...withPrefix(
    '',
    `permissions sandbox hooks crossSessionInbound disableAllHooks allowManagedHooksOnly allowedHttpHookUrls
    httpHookAllowedEnvVars allowManagedPermissionRulesOnly allowedMcpServers deniedMcpServers allowManagedMcpServersOnly
    disabledMcpjsonServers strictPluginOnlyCustomization availableModels deniedModels allowedProviders`,
  ),
  ...withPrefix(
    'permissions.',
    `deny ask defaultMode disableBypassPermissionsMode disableAutoMode blockReadsOutsideWorkingDirectories
    blockWritesOutsideWorkingDirectories`,
  ),
  ...withPrefix(
    'sandbox.',
    'filesystem network credentials failIfUnavailable allowUnsandboxedCommands autoAllowBashIfSandboxed',
  ),
  ...withPrefix('sandbox.filesystem.', 'denyRead denyWrite allowManagedReadPathsOnly'),
  ...withPrefix('sandbox.network.', 'deniedDomains allowManagedDomainsOnly strictAllowlist'),
  ...withPrefix('sandbox.credentials.', 'envVars'),
  ...HOOK_EVENTS.map((event) => `hooks.${event}`),
];

/** Other names under which users write a list of denied tools. */
export const DENIED_TOOLS_NAME =
  /^(den(y|ied)|block(ed)?|dis(allow|abl)(e|ed)?|forbid(den)?|excluded?)[-_ ]?(tools?|list)?$/i;
