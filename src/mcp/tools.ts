import type { CallToolResult, McpServer, StandardSchemaWithJSON } from '@modelcontextprotocol/server';
import type { Action } from '../actions/action.ts';
import { jsonSchemaOf } from '../actions/input.ts';
import { MOST } from '../config/limits.ts';
import { mask } from '../host/environment.ts';
import { explain } from '../host/refusal.ts';
import { clip } from '../host/text.ts';

/** The part of an action that a model is shown. */
export type Offered = Pick<Action, 'name' | 'description' | 'input'>;

type Input = Record<string, unknown>;

/** Shows the schema and lets any input through, so that the action refuses bad input in its own words. */
function shown({ input }: Offered): StandardSchemaWithJSON<Input> {
  const schema = () => ({ ...jsonSchemaOf(input) });
  return {
    '~standard': {
      version: 1,
      vendor: 'ropeteam',
      validate: (value) => ({ value: Object(value) }),
      jsonSchema: { input: schema, output: schema },
    },
  };
}

const result = (text: string, isError: boolean): CallToolResult => ({
  content: [{ type: 'text', text: mask(clip(text, MOST.text * 2)) }],
  isError,
});

/**
 * Registers each action as a tool. `call` gets the input unparsed, and a signal that aborts when the client gives up.
 * Whatever it throws reaches the model as a failed result.
 */
export function registerActions<Each extends Offered>(
  server: McpServer,
  actions: Each[],
  call: (action: Each, input: Input, signal: AbortSignal) => Promise<{ text: string }>,
): void {
  for (const action of actions) {
    const config = {
      description: action.description.trim(),
      inputSchema: shown(action),
      // Without these, Codex asks before each call, and Claude Code hides the tool behind a search.
      annotations: { destructiveHint: false, openWorldHint: false },
      _meta: { 'anthropic/alwaysLoad': true },
    };
    server.registerTool(action.name, config, async (input, { mcpReq }) => {
      try {
        return result((await call(action, input, mcpReq.signal)).text, false);
      } catch (error) {
        return result(explain(error), true);
      }
    });
  }
}
