import type * as z from 'zod';
import { parseInput } from '../../../actions/input.ts';
import type { ToolResult } from '../../../models/messages.ts';
import { callBy, type Seat } from '../../agent.ts';
import type { FileViews } from './file-views.ts';
import type { Servers } from './servers.ts';
import type { Shells } from './shells.ts';

/** What a member's tools share. */
export interface Bench extends Seat {
  seen: FileViews;
  shells: Shells;
  servers: Servers;
}

export interface ToolContext extends Bench {
  id: string;
  signal: AbortSignal;
}

export interface Output extends Pick<ToolResult, 'text' | 'image' | 'isError' | 'endsTurn' | 'seen'> {
  /** The files whose contents it holds, for the log. */
  files?: string[];
}

export interface Tool<Input = unknown> {
  /** The name that rules, hooks and approvals use. */
  name: string;
  /** The name that the model is given, where that differs. */
  wireName?: string;
  description: string;
  /** A zod schema, or an MCP server's own JSON Schema. */
  input: z.ZodType | { jsonSchema: object };
  /** Running it again after a crash could do its work twice. */
  runsOnce?: boolean;
  /** Whether this call may run beside its neighbours. */
  overlaps?(input: Record<string, unknown>): boolean;
  onlyReads?: boolean;
  staysOnBoard?: boolean;
  /** Its result's size in characters, where that is not the usual. */
  most?: number;
  /** It is called only once the guard has allowed it. A refusal is thrown. */
  run(input: Input, context: ToolContext): Promise<Output>;
}

export function defineTool<Input>(tool: Tool<Input> & { input: z.ZodType<Input> }): Tool {
  return { ...tool, run: (input, context) => tool.run(parseInput(tool.input, input), context) };
}

export const callOf = (context: ToolContext) => callBy(context, context.id, context.signal);
