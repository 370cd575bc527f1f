import { overrideProviderVariables } from '../config/provider-settings.ts';
import { explain, Refusal } from '../host/refusal.ts';
import { serveScript } from '../models/scripted.ts';
import { importScript } from './scripts.ts';

const MODEL = 'anthropic/scripted';

/** Laid over the settings, so that no real agent or model works or reviews. */
export const rehearsalOptions = (reviewer: unknown) => ({
  agent: 'builtin',
  model: MODEL,
  reviewer: reviewer === 'user' ? reviewer : 'builtin',
  reviewerModel: MODEL,
});

/** Has the module `file` answer every model request of this process, from a server on loopback. */
export async function rehearse(file: string): Promise<void> {
  const answer = await importScript(file).catch((error) => {
    throw new Refusal(`--scripted ${file} cannot be loaded: ${explain(error)}`);
  });
  if (typeof answer !== 'function') throw new Refusal(`${file} must export a function by default.`);
  const { url } = await serveScript(async ({ fresh, step }) => {
    const reply = await answer(fresh, step);
    return Array.isArray(reply) ? reply : [typeof reply === 'string' ? reply : JSON.stringify(reply ?? null)];
  });
  overrideProviderVariables({ ANTHROPIC_API_KEY: 'none', ANTHROPIC_BASE_URL: url });
}
