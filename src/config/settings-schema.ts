import * as z from 'zod';
import { agentsSchema } from './agents.ts';
import { FLAGS } from './flags.ts';
import { optionsSchema } from './options.ts';

/** The JSON Schema of `.ropeteam/settings.json`, which docs/settings.schema.json publishes. */
export function settingsJsonSchema(): object {
  const { properties = {}, ...rest } = z.toJSONSchema(optionsSchema, { target: 'draft-7' });
  const options = Object.entries(FLAGS).map(([key, { help }]) => [
    key,
    { description: help.replace('; repeatable', ''), ...Object(properties[key]) },
  ]);
  const { $schema: _, ...agents } = z.toJSONSchema(agentsSchema, { target: 'draft-7' });
  return {
    ...rest,
    title: 'ropeteam settings',
    additionalProperties: true,
    properties: {
      ...Object.fromEntries(options),
      env: {
        description: 'variables for commands, checks and hooks',
        type: 'object',
        additionalProperties: { type: 'string' },
      },
      agents: { description: 'agents of your own, and changes to the known ones', ...agents },
      hooks: { description: "hooks, in Claude Code's format", type: 'object' },
    },
  };
}
