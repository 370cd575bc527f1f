import type { Api, Model as Entry } from '@earendil-works/pi-ai';
import { ANTHROPIC_MODELS } from '@earendil-works/pi-ai/providers/anthropic.models';
import { GOOGLE_MODELS } from '@earendil-works/pi-ai/providers/google.models';
import { OPENAI_MODELS } from '@earendil-works/pi-ai/providers/openai.models';
import { assertNoProviderSwitch } from '../config/provider-settings.ts';
import { variable } from '../host/environment.ts';
import { Refusal } from '../host/refusal.ts';

export type WireFormat = 'anthropic-messages' | 'openai-responses' | 'openai-completions' | 'google-generative-ai';

interface Provider {
  keyVariable?: string;
  /** A gateway's bearer token. It takes precedence over `keyVariable`, as in Claude Code. */
  tokenVariable?: string;
  urlVariable: string;
  url: string;
  /** Turns the variable's value, in the form that the provider's own tools take, into the API's base. */
  base?: (url: string) => string;
  api: WireFormat;
  catalogue: Record<string, Entry<Api>>;
  sizes?: { opus: string; sonnet: string; haiku: string; fable: string };
}

const PROVIDERS: Record<string, Provider> = {
  anthropic: {
    keyVariable: 'ANTHROPIC_API_KEY',
    tokenVariable: 'ANTHROPIC_AUTH_TOKEN',
    urlVariable: 'ANTHROPIC_BASE_URL',
    url: 'https://api.anthropic.com',
    api: 'anthropic-messages',
    catalogue: ANTHROPIC_MODELS,
    sizes: {
      fable: 'claude-fable-5-2',
      opus: 'claude-opus-5-6',
      sonnet: 'claude-sonnet-5-6',
      haiku: 'claude-haiku-5-5',
    },
  },
  openai: {
    keyVariable: 'OPENAI_API_KEY',
    urlVariable: 'OPENAI_BASE_URL',
    url: 'https://api.openai.com/v1',
    api: 'openai-responses',
    catalogue: OPENAI_MODELS,
    sizes: { fable: 'gpt-6.3-astra', opus: 'gpt-6.3-astra', sonnet: 'gpt-6.2-sol', haiku: 'gpt-6-luna' },
  },
  google: {
    keyVariable: 'GEMINI_API_KEY',
    urlVariable: 'GOOGLE_GEMINI_BASE_URL',
    url: 'https://generativelanguage.googleapis.com',
    base: (url) => url.replace(/(\/v1beta)?$/, '/v1beta'),
    api: 'google-generative-ai',
    catalogue: GOOGLE_MODELS,
    sizes: {
      fable: 'gemini-pro-latest',
      opus: 'gemini-pro-latest',
      sonnet: 'gemini-3.8-flash',
      haiku: 'gemini-3.5-flash-lite',
    },
  },
  ollama: {
    urlVariable: 'OLLAMA_HOST',
    url: '127.0.0.1',
    base: (host) => {
      const url = host.includes('://') ? host : `http://${/:\d+$/.test(host) ? host : `${host}:11434`}`;
      return url.replace(/(\/v1)?$/, '/v1');
    },
    api: 'openai-completions',
    catalogue: {},
  },
};

export interface Model {
  /** `provider/id`. */
  name: string;
  priced: boolean;
  /** Undefined if `headers` has a bearer token instead. */
  key?: string;
  headers?: Record<string, string>;
  keyVariable?: string;
  entry: Entry<WireFormat>;
}

const listKeyVariables = ({ keyVariable, tokenVariable }: Provider) =>
  [keyVariable, tokenVariable].filter((name) => name !== undefined);

/** Parses ANTHROPIC_CUSTOM_HEADERS, which has one `Name: value` a line. */
const parseHeaders = (text = ''): Record<string, string> =>
  Object.fromEntries(text.matchAll(/^\s*([\w-]+)\s*:[ \t]*(.*)$/gm).map(([, name, value]) => [name, value]));

export const keyVariables = () => Object.values(PROVIDERS).flatMap(listKeyVariables);

export const listedModels = () =>
  Object.entries(PROVIDERS).flatMap(([name, { catalogue }]) => Object.keys(catalogue).map((id) => `${name}/${id}`));

/** The mid-sized model of the first provider whose key is set. */
export function defaultModel(): string {
  for (const [name, provider] of Object.entries(PROVIDERS)) {
    if (provider.sizes && listKeyVariables(provider).some(variable)) return `${name}/${provider.sizes.sonnet}`;
  }
  throw new Refusal(
    `No model key found. Set one of ${keyVariables().join(', ')}, or pass --model ollama/NAME; \`ropeteam demo\` needs none.`,
  );
}

/** Turns a size, `inherit` or a catalogued id into `provider/id`. Sizes stay with the provider of `parent`. */
export function fullModelName(name: string, parent: () => string): string {
  if (name.includes('/')) return name.replace(/^gemini\//, 'google/');
  if (name === 'inherit') return parent();
  if (name === 'opus' || name === 'sonnet' || name === 'haiku' || name === 'fable') {
    const [provider = ''] = parent().split('/');
    const id = PROVIDERS[provider]?.sizes?.[name];
    return id ? `${provider}/${id}` : parent();
  }
  const owner = Object.entries(PROVIDERS).find(([, { catalogue }]) => Object.hasOwn(catalogue, name));
  if (owner) return `${owner[0]}/${name}`;
  throw new Refusal(`Unknown model "${name}". Give it as PROVIDER/ID, such as anthropic/claude-sonnet-5-6.`);
}

/** An id that the catalogue lacks is passed through, unpriced. `own` are a role's variables, which come first. */
export function resolveModel(name: string, own: Record<string, string> = {}): Model {
  const setting = (key: string) => own[key] || variable(key);
  const [, providerName = '', id = ''] = /^([^/]*)\/(.+)$/.exec(name) ?? [];
  const provider = Object.hasOwn(PROVIDERS, providerName) ? PROVIDERS[providerName] : undefined;
  if (!provider) {
    throw new Refusal(
      `Unknown model "${name}". Give it as PROVIDER/ID, with one of ${Object.keys(PROVIDERS).join(', ')}.`,
    );
  }
  const { urlVariable, tokenVariable } = provider;
  if (providerName === 'anthropic') assertNoProviderSwitch();
  // A role's own key or URL must not be combined with the user's token or headers.
  const hasRoleProvider = [provider.keyVariable, urlVariable].some((key) => key && own[key]);
  const getGatewaySetting = (key: string) => (hasRoleProvider ? own[key] : setting(key));
  const token = tokenVariable && getGatewaySetting(tokenVariable);
  const keyVariable = token ? tokenVariable : provider.keyVariable;
  const ownUrl = setting(urlVariable)?.replace(/\/+$/, '');
  const baseUrl = (provider.base ?? String)(ownUrl ?? provider.url);
  if (!/^https?:/.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw new Refusal(`${urlVariable} is not a URL. Set it to one that starts with http:// or https://.`);
  }
  const listed = Object.hasOwn(provider.catalogue, id) ? provider.catalogue[id] : undefined;
  // Servers that imitate OpenAI all speak Chat Completions, and many need no key.
  const isCompatible = !keyVariable || (providerName === 'openai' && !!ownUrl && !listed);
  const key = (keyVariable && setting(keyVariable)) ?? (isCompatible ? 'none' : undefined);
  if (!key) throw new Refusal(`${name} needs a key. Set ${keyVariable}.`);

  const unlisted = {
    name: id,
    reasoning: false,
    input: ['text' as const, 'image' as const],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: isCompatible ? 32_768 : 128_000,
    maxTokens: 8192,
    ...(isCompatible && { compat: { supportsStore: false, maxTokensField: 'max_tokens' as const } }),
  };
  const api = isCompatible ? 'openai-completions' : provider.api;
  const entry = { ...(listed ?? unlisted), id, provider: providerName, baseUrl, api };
  const headers = {
    ...(providerName === 'anthropic' && parseHeaders(getGatewaySetting('ANTHROPIC_CUSTOM_HEADERS'))),
    ...(token && { authorization: `Bearer ${token}` }),
  };
  return { name, priced: entry.cost.output > 0, key: token ? undefined : key, headers, keyVariable, entry };
}
