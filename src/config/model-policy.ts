import * as z from 'zod';
import { variable } from '../host/environment.ts';
import { Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import { hasProviderOverride } from './provider-settings.ts';
import { BUILTIN } from './vendors.ts';

const names = z.array(z.string().trim().toLowerCase().min(1)).optional();

/** Claude Code's keys that limit the models, providers and logins in use. */
export const modelSettingsSchema = z.object({
  availableModels: names,
  availableModelsMatch: z.enum(['prefix', 'exact']).optional(),
  deniedModels: names,
  allowedProviders: names,
  forceLoginMethod: z.string().optional(),
  forceLoginOrgUUID: z.unknown().optional(),
  policyHelper: z.unknown().optional(),
});

export type ModelSettings = z.infer<typeof modelSettingsSchema>;

interface ModelLayer {
  file: string;
  isManaged: boolean;
  env: Record<string, string>;
  modelSettings?: ModelSettings;
}

export interface ModelPolicy {
  /** Undefined if no file has the list. */
  availableModels?: string[];
  isExactMatch: boolean;
  deniedModels: string[];
  allowedProviders?: string[];
  /** A file that has `allowedProviders` also sets ANTHROPIC_BASE_URL, which `customEndpoint` requires. */
  hasPinnedEndpoint: boolean;
  /** The file that requires one of Claude Code's own logins. */
  forcedLoginFile?: string;
}

/** Outside managed settings, a login method other than `gateway` only preselects an entry of Claude Code's menu. */
const forcesLogin = ({ isManaged, modelSettings: { forceLoginMethod, forceLoginOrgUUID } = {} }: ModelLayer) =>
  forceLoginMethod === 'gateway' || (isManaged && !!(forceLoginMethod || forceLoginOrgUUID));

export function getModelPolicy(layers: ModelLayer[]): ModelPolicy {
  const helperLayer = layers.find((layer) => layer.isManaged && layer.modelSettings?.policyHelper);
  if (helperLayer)
    throw new Refusal(
      `${helperLayer.file} has a policyHelper, whose restrictions ropeteam cannot read. Ask your administrator to put them in that file.`,
    );
  /** Allow-lists add up, but a managed one replaces the others. */
  function selectSources(key: 'availableModels' | 'allowedProviders') {
    const sources = layers.filter((layer) => layer.modelSettings?.[key]);
    return sources.some((layer) => layer.isManaged) ? sources.filter((layer) => layer.isManaged) : sources;
  }
  function mergeLists(key: 'availableModels' | 'allowedProviders') {
    const sources = selectSources(key);
    return sources.length ? sources.flatMap((layer) => layer.modelSettings?.[key] ?? []) : undefined;
  }
  return {
    availableModels: mergeLists('availableModels'),
    isExactMatch: layers.some((layer) => layer.modelSettings?.availableModelsMatch === 'exact'),
    deniedModels: layers.flatMap((layer) => layer.modelSettings?.deniedModels ?? []),
    allowedProviders: mergeLists('allowedProviders'),
    hasPinnedEndpoint: selectSources('allowedProviders').some((layer) => layer.env.ANTHROPIC_BASE_URL),
    forcedLoginFile: layers.find(forcesLogin)?.file,
  };
}

/** Drops what does not identify a version: the provider or agent, `claude-`, a date, `-fast` and `[1m]`. */
const normalizeModelId = (name: string) =>
  name
    .toLowerCase()
    .replace(/^(\w+[/:])?((\w+\.)?anthropic\.)?(claude-)?/, '')
    .replace(/(-fast|[-@]\d{8}|-v\d+:\d+|\[1m\])+$/, '');

/** `entry` is a family such as `opus`, a version prefix such as `opus-4-5`, or a full id. */
function matchesModel(entry: string, model: string, isExact = false): boolean {
  const [expected, id] = [normalizeModelId(entry), normalizeModelId(model)];
  if (/^(fable|opus|sonnet|haiku)$/.test(expected)) return id.split(/[^a-z]+/).includes(expected);
  return id === expected || (!isExact && id.startsWith(`${expected}-`));
}

/** The entry of `allowedProviders` that the built-in agent's requests to Anthropic need, if any can permit them. */
function getProviderEntry({ hasPinnedEndpoint }: ModelPolicy, roleEnv: Record<string, string>): string | undefined {
  const url = roleEnv.ANTHROPIC_BASE_URL || variable('ANTHROPIC_BASE_URL');
  if (!url || URL.parse(url)?.origin === 'https://api.anthropic.com') return 'anthropic';
  return hasPinnedEndpoint && !roleEnv.ANTHROPIC_BASE_URL ? 'customendpoint' : undefined;
}

/** Why the settings do not permit `agent` to run `model`, if they do not. */
export function findModelRestriction(
  policy: ModelPolicy | undefined,
  { agent, model }: { agent: string; model: string },
  roleEnv: Record<string, string> = {},
): string | undefined {
  // Claude Code applies the same settings to its provider, its login and its default model.
  const isClaudeCode = agent === 'claude';
  if (!policy || hasProviderOverride() || (isClaudeCode && model === agent)) return undefined;
  const { availableModels, deniedModels, allowedProviders, forcedLoginFile } = policy;
  if (forcedLoginFile && !isClaudeCode)
    return `${forcedLoginFile} requires a Claude Code login, which the agent ${agent} cannot use. Pass --agent claude.`;
  if (allowedProviders && !isClaudeCode) {
    const entry = agent === BUILTIN && model.startsWith('anthropic/') && getProviderEntry(policy, roleEnv);
    if (!entry || !allowedProviders.includes(entry))
      return `allowedProviders in your settings does not permit the endpoint of ${model}. Use a listed provider, or pass --agent claude.`;
  }
  if (deniedModels.some((entry) => matchesModel(entry, model)))
    return `deniedModels in your settings has ${model}. Choose another model.`;
  // An empty list permits only the default model.
  const available = availableModels?.length === 0 ? ['sonnet'] : availableModels;
  if (available && !available.some((entry) => matchesModel(entry, model, policy.isExactMatch)))
    return `availableModels in your settings does not have ${model}. Choose one of ${some(available)} as the model.`;
  return undefined;
}
