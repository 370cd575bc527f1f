/** A conversation, as transcripts store it. Signatures are the provider's, and go back to it unchanged. */

export interface ToolCall {
  type: 'toolCall';
  id: string;
  name: string;
  arguments: Record<string, unknown>;
  /** Why the arguments could not be read. Such a call is never run. */
  argumentsError?: string;
  thoughtSignature?: string;
}

export type Block =
  | { type: 'text'; text: string; textSignature?: string }
  | { type: 'thinking'; thinking: string; thinkingSignature?: string; redacted?: boolean }
  | ToolCall;

export interface Usage {
  /** All input, cached or not. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  usd: number;
}

export interface Reply {
  role: 'assistant';
  content: Block[];
  /** The output limit ended it. */
  cutOff?: boolean;
  /** Missing where the provider reported none. */
  usage?: Usage;
  origin?: { api: string; provider: string; model: string; providerThinkingLevel?: string };
}

/** The first and the last line, counted from 1. */
export type LineRange = [number, number];

/** A version of a file that a member has seen. */
export interface FileView {
  path: string;
  hash: string;
  /** The lines that the member has not seen in full. If missing, no line counts as seen. */
  unread?: LineRange[];
  /** The member created the file, and only its own calls of Write and Edit have changed it since. */
  isCreatedByMember?: boolean;
}

export interface ToolResult {
  role: 'tool';
  callId: string;
  name: string;
  text: string;
  image?: { data: string; mimeType: string };
  isError?: boolean;
  /** The member now waits for something, so no request follows. */
  endsTurn?: boolean;
  /** `endsTurn` is a hook's decision, which nothing overrides. */
  isStoppedByHook?: boolean;
  seen?: FileView;
}

/** A `summary` stands for everything before it. */
export type Message = { role: 'user' | 'summary'; text: string; endsTurn?: boolean } | Reply | ToolResult;

export interface ToolSpec {
  name: string;
  description: string;
  parameters: object;
}

export interface Prompt {
  system: string;
  tools: ToolSpec[];
  messages: Message[];
}

export const callsOf = (reply: Reply) => reply.content.filter((block) => block.type === 'toolCall');

export function textOf(reply: Reply): string {
  return reply.content
    .flatMap((block) => (block.type === 'text' ? [block.text] : []))
    .join('\n')
    .trim();
}
