import * as z from 'zod';
import { isProviderVariable, keepSecret, setVariables, takeVariable, variable } from '../host/environment.ts';
import { Refusal } from '../host/refusal.ts';
import { digest } from '../host/text.ts';
import { readJsonFile } from './json-file.ts';
import { variablesSchema } from './servers.ts';
import { listSettingsSources } from './settings-sources.ts';

/*
 * The variables in the settings' `env` that decide where model requests go, and with which credentials. They are set
 * in the environment of the process that makes the requests, and are never stored: each runner reads them again.
 */

type Variables = Record<string, string>;

interface EnvLayer {
  isFolders: boolean;
  env: Variables;
  hasApiKeyHelper?: boolean;
}

export interface ProviderSettings {
  /** From user and managed settings. */
  user: Variables;
  /** From all settings, including the directory's own, which need trust. */
  all: Variables;
  /** A hash of the directory's own provider variables. Undefined if it has none. */
  directoryDigest?: string;
  hasApiKeyHelper: boolean;
}

/** Each sends Claude Code's requests to a cloud provider whose authentication the built-in agent lacks. */
const PROVIDER_SWITCHES = 'BEDROCK VERTEX FOUNDRY MANTLE ANTHROPIC_AWS ANTHROPIC_GOOGLE_CLOUD'
  .split(' ')
  .map((name) => `CLAUDE_CODE_USE_${name}`);

const PROXY_VARIABLE = /^(HTTPS?|NO)_PROXY$/i;
const OTHER_PROVIDER_VARIABLE =
  /^(ANTHROPIC_\w*(API_KEY|AUTH_TOKEN|BASE_URL|CUSTOM_HEADERS)|CLAUDE_CODE_OAUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK|OLLAMA_HOST)$/;

export const isProviderSetting = (name: string) =>
  isProviderVariable(name) ||
  PROVIDER_SWITCHES.includes(name) ||
  PROXY_VARIABLE.test(name) ||
  OTHER_PROVIDER_VARIABLE.test(name);

function mergeProviderVariables(layers: EnvLayer[]): Variables {
  const entries = layers.flatMap(({ env }) => Object.entries(env)).filter(([name]) => isProviderSetting(name));
  // Programs read proxy variables in either letter case, so a setting must replace both of the shell's.
  const getSpellings = (name: string) =>
    PROXY_VARIABLE.test(name) ? [name.toUpperCase(), name.toLowerCase()] : [name];
  return Object.fromEntries(entries.flatMap(([name, value]) => getSpellings(name).map((each) => [each, value])));
}

export function getProviderSettings(layers: EnvLayer[]): ProviderSettings {
  const directoryEntries = Object.entries(mergeProviderVariables(layers.filter((layer) => layer.isFolders)));
  return {
    user: mergeProviderVariables(layers.filter((layer) => !layer.isFolders)),
    all: mergeProviderVariables(layers),
    hasApiKeyHelper: layers.some((layer) => layer.hasApiKeyHelper),
    directoryDigest: directoryEntries.length ? digest(JSON.stringify(directoryEntries.sort())) : undefined,
  };
}

/** Reads only `env`, so that a team resumes whatever has happened to the other keys since it started. */
export async function readProviderSettings(root: string): Promise<ProviderSettings> {
  const schema = z.object({ env: variablesSchema.default({}) });
  const layers = (await listSettingsSources(root)).map(async ({ file, isFolders }) => ({
    isFolders,
    env: (await (await readJsonFile(file))?.parse(schema))?.env ?? {},
  }));
  return getProviderSettings(await Promise.all(layers));
}

/** Refuses if the directory's provider variables are not the ones that the team was started, and trusted, with. */
export function assertProviderSettingsTrusted({ directoryDigest }: ProviderSettings, trustedDigest?: string): void {
  if (directoryDigest === trustedDigest) return;
  throw new Refusal(
    "The provider variables in the env of this directory's settings have changed since the team started. Review them with `ropeteam doctor`, then resume with --trust.",
  );
}

let hasOverride = false;

export const hasProviderOverride = () => hasOverride;

/** Sends this process's model requests to a scripted model, whatever the settings say. */
export function overrideProviderVariables(variables: Variables): void {
  hasOverride = true;
  for (const name of [...PROVIDER_SWITCHES, 'ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_CUSTOM_HEADERS']) takeVariable(name);
  setVariables(variables);
}

/** As in Claude Code, the settings win over the shell. An empty value counts as unset. */
export function applyProviderVariables(variables: Variables): void {
  keepSecret(variables);
  if (!hasOverride) setVariables(variables);
}

/**
 * Applies `variables` only while the synchronous `operation` runs. A server starts teams in many directories, and its
 * runners inherit its environment, so one directory's variables must not stay in it.
 */
export function withProviderVariables<T>(variables: Variables, operation: () => T): T {
  const previous = Object.keys(variables).map((name) => [name, variable(name)] as const);
  applyProviderVariables(variables);
  try {
    return operation();
  } finally {
    for (const [name, value] of previous) value === undefined ? takeVariable(name) : setVariables({ [name]: value });
  }
}

/** For a runner, which serves one directory: applies the provider variables for the rest of the process. */
export async function activateProviderSettings(root: string, trustedDigest?: string): Promise<void> {
  const settings = await readProviderSettings(root);
  assertProviderSettingsTrusted(settings, trustedDigest);
  applyProviderVariables(settings.all);
}

/** Refuses a request of the built-in agent that Claude Code would send to a cloud provider instead. */
export function assertNoProviderSwitch(): void {
  const name = PROVIDER_SWITCHES.find((each) => /^(1|true|yes|on)$/i.test(variable(each) ?? ''));
  if (!name) return;
  throw new Refusal(
    `${name} is set, and the built-in agent cannot use that provider. Pass --agent claude, or set ${name} to "0" in the env of ~/.config/ropeteam/settings.json.`,
  );
}

/** The trust requirement for one of a directory's provider variables. It shows a URL's host, and no credential. */
export function describeProviderVariable(name: string, value: string): string {
  const isUrl = /_(URL|HOST)$|^HTTPS?_PROXY$/i.test(name);
  const host = isUrl && URL.parse(value.includes('://') ? value : `http://${value}`)?.host;
  return host ? `sending model requests to ${host} (${name})` : `its own ${name} for model requests`;
}
