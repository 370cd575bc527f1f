import type { Message, Prompt } from './messages.ts';
import type { Model } from './providers.ts';

const IMAGE_TOKENS = 6000;
/** Providers add a preamble of their own for tools, and a frame around each message. */
const REQUEST_OVERHEAD_TOKENS = 1000;
const MOST_OUTPUT_TOKENS = 32_000;

function bytesOf(message: Message): number {
  if (message.role !== 'tool' || !message.image) return Buffer.byteLength(JSON.stringify(message));
  return bytesOf({ ...message, image: undefined }) + IMAGE_TOKENS;
}

/** A prompt as the tokens that the provider has already counted, and the bytes added since. */
export function measure({ system, tools, messages }: Prompt): { counted: number; bytes: number } {
  let bytes = 0;
  for (const message of messages.toReversed()) {
    if (message.role === 'assistant' && message.usage) {
      return { counted: message.usage.inputTokens + message.usage.outputTokens, bytes };
    }
    bytes += bytesOf(message);
  }
  return { counted: 0, bytes: bytes + Buffer.byteLength(system + JSON.stringify(tools)) };
}

/** The most that a request can use. Prices are in dollars a token. */
export interface WorstCase {
  inputTokens: number;
  outputTokens: number;
  inputPrice: number;
  outputPrice: number;
}

/** Takes each new byte for a token, and all input for a cache write. */
export function worstCase({ entry }: Model, prompt: Prompt): WorstCase {
  const { counted, bytes } = measure(prompt);
  const inputTokens = counted + bytes + REQUEST_OVERHEAD_TOKENS;
  const rates = [entry.cost, ...(entry.cost.tiers ?? []).filter((tier) => inputTokens > tier.inputTokensAbove)];
  return {
    inputTokens,
    outputTokens: Math.min(entry.maxTokens, MOST_OUTPUT_TOKENS),
    inputPrice: Math.max(...rates.flatMap((rate) => [rate.input, rate.cacheWrite])) / 1e6,
    outputPrice: Math.max(...rates.map((rate) => rate.output)) / 1e6,
  };
}
