import type { AssistantMessage, ProviderStreams, Message as WireMessage } from '@earendil-works/pi-ai';
import { isContextOverflow } from '@earendil-works/pi-ai/utils/overflow';
import { isRetryableAssistantError } from '@earendil-works/pi-ai/utils/retry';
import { normalizeContext } from '@earendil-works/pi-ai/utils/transcript';
import type { Effort } from '../config/modes.ts';
import { mask } from '../host/environment.ts';
import { wayOut } from '../host/proxy.ts';
import { explain } from '../host/refusal.ts';
import { oneLine } from '../host/text.ts';
import type { Message, Prompt, Reply } from './messages.ts';
import type { Model, WireFormat } from './providers.ts';
import { send } from './sending.ts';

/** Each entry of the library's table is typed for its own format; a model only ever meets the one that it names. */
const WIRES = {
  'anthropic-messages': () => import('@earendil-works/pi-ai/api/anthropic-messages'),
  'openai-responses': () => import('@earendil-works/pi-ai/api/openai-responses'),
  'openai-completions': () => import('@earendil-works/pi-ai/api/openai-completions'),
  'google-generative-ai': () => import('@earendil-works/pi-ai/api/google-generative-ai'),
} as Record<WireFormat, () => Promise<ProviderStreams>>;

export interface Failure {
  role: 'failure';
  /** `account` is for the person to fix; `rejected` is about this one request or model. */
  kind: 'aborted' | 'transient' | 'unreachable' | 'overflow' | 'account' | 'rejected';
  message: string;
  /** The provider may charge for it. */
  accepted: boolean;
  retryAfterMs?: number;
}

export interface RequestOptions {
  maxTokens: number;
  effort?: Effort;
  /** Requests with the same key are routed to the same cache. */
  cacheKey: string;
  signal: AbortSignal;
  /** Gets the reply's text so far, as it grows. */
  onText?(text: string): void;
}

const NO_COST = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

function toWire(message: Message, { entry }: Model): WireMessage {
  if (message.role === 'assistant') {
    const { inputTokens: input = 0, outputTokens: output = 0 } = message.usage ?? {};
    return {
      role: 'assistant',
      // Tool arguments came from JSON.
      content: message.content as AssistantMessage['content'],
      ...(message.origin ?? { api: entry.api, provider: entry.provider, model: entry.id }),
      usage: { ...NO_COST, input, output, totalTokens: input + output, cost: { ...NO_COST, total: 0 } },
      stopReason: message.content.some((block) => block.type === 'toolCall') ? 'toolUse' : 'stop',
      timestamp: 0,
    };
  }
  // Tool results are masked when they are created.
  const text = { type: 'text' as const, text: message.role === 'tool' ? message.text : mask(message.text) };
  if (message.role !== 'tool') return { role: 'user', content: [text], timestamp: 0 };
  const content = message.image ? [text, { type: 'image' as const, ...message.image }] : [text];
  const { callId: toolCallId, name: toolName, isError = false } = message;
  return { role: 'toolResult', toolCallId, toolName, content, isError, timestamp: 0 };
}

function fromWire({
  content,
  usage,
  stopReason,
  api,
  provider,
  model,
  providerThinkingLevel,
}: AssistantMessage): Reply {
  const inputTokens = usage.input + usage.cacheRead + usage.cacheWrite;
  const reply: Reply = {
    role: 'assistant',
    // Not masked: tool calls run as the model wrote them. The copy that is stored is masked.
    content: structuredClone(content),
    origin: { api, provider, model, providerThinkingLevel },
  };
  if (inputTokens > 0) {
    reply.usage = { inputTokens, cachedTokens: usage.cacheRead, outputTokens: usage.output, usd: usage.cost.total };
  }
  if (stopReason === 'length') {
    reply.cutOff = true;
    const last = reply.content.at(-1);
    if (last?.type === 'toolCall')
      last.argumentsError = 'The output limit cut this call off. Send it in smaller parts.';
  }
  return reply;
}

/** Gemini gives its delay in the body rather than in a header. */
function retryAfterMs(headers: Headers | undefined, body: string): number | undefined {
  const after = headers?.get('retry-after') ?? /retryDelay\W+([\d.]+)s/.exec(body)?.[1];
  if (!after) return undefined;
  return (Number.isNaN(Number(after)) ? Date.parse(after) - Date.now() : Number(after) * 1000) || undefined;
}

function kindOf(answer: AssistantMessage, status: number | undefined): Failure['kind'] {
  if (answer.stopReason === 'aborted') return 'aborted';
  if (status === undefined) return 'unreachable';
  if ([401, 402, 403].includes(status) || /insufficient_quota|credit balance/.test(answer.errorMessage ?? '')) {
    return 'account';
  }
  if ([408, 409, 429].includes(status) || status >= 500) return 'transient';
  if (isContextOverflow(answer)) return 'overflow';
  return status < 300 && isRetryableAssistantError(answer) ? 'transient' : 'rejected';
}

/** Older Claude models think on a budget that is added to the output limit, which would break the reservation. */
function thinks({ entry }: Model): boolean {
  const adapts = !!entry.compat && 'forceAdaptiveThinking' in entry.compat;
  return entry.reasoning && (entry.api !== 'anthropic-messages' || adapts);
}

/** The libraries say only "Connection error". The reason, such as a refused proxy or certificate, is at the chain's end. */
function rootCause(error: unknown): string {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner instanceof Error ? rootCause(inner) : explain(error);
}

/** Loads what a first request needs, so that other waiting can hide it. */
export async function warmUp({ entry }: Model): Promise<void> {
  await Promise.all([WIRES[entry.api](), Promise.allSettled([wayOut()])]);
  // Node loads this on first use.
  new Headers();
}

/** Sends one streaming request, with no retry. A failure is a value. */
export async function request(model: Model, prompt: Prompt, options: RequestOptions): Promise<Reply | Failure> {
  const wire = await WIRES[model.entry.api]();
  const messages = prompt.messages.map((message) => toWire(message, model));
  const context = normalizeContext({ systemPrompt: prompt.system, tools: prompt.tools, messages });
  let response: Response | undefined;
  let unreached: string | undefined;
  // The library cuts the output limit, down to one token, to fit the window. An unlisted model's window is only a guess.
  const entry = model.priced ? model.entry : { ...model.entry, contextWindow: 0 };
  const stream = wire.streamSimple(entry, context, {
    apiKey: model.key,
    headers: model.headers,
    maxTokens: options.maxTokens,
    reasoning: thinks(model) ? (options.effort ?? 'medium') : undefined,
    sessionId: options.cacheKey,
    // Left out, a variable of the library's could choose the long cache, whose writes cost more than was reserved.
    cacheRetention: 'short',
    disableContinuation: true,
    maxRetries: 0,
    signal: options.signal,
    // The library does not pass on every provider's status and headers.
    fetch: async (...args) => {
      try {
        response = await send(...args);
        return response;
      } catch (error) {
        unreached = rootCause(error);
        throw error;
      }
    },
  });
  let text = '';
  for await (const event of stream) {
    if (event.type !== 'text_delta') continue;
    text += event.delta;
    options.onText?.(text);
  }
  const answer = await stream.result();
  if (answer.stopReason !== 'error' && answer.stopReason !== 'aborted') return fromWire(answer);
  const body = mask(unreached ?? answer.errorMessage ?? 'no reason given');
  const kind = kindOf(answer, response?.status);
  const accepted = response?.ok ?? kind === 'aborted';
  return {
    role: 'failure',
    kind,
    accepted,
    message: oneLine(body, 400),
    retryAfterMs: retryAfterMs(response?.headers, body),
  };
}
