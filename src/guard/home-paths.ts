import { homedir } from 'node:os';
import { Refusal } from '../host/refusal.ts';
import type { ToolUse } from './permissions.ts';

const HOME_PREFIX = /^(~|\$HOME|\$\{HOME\})(?=\/|$)/;

/** Another user's home, or another variable. Taken literally, it would create a directory with that name. */
const OTHER_SHELL_PREFIX = /^(~[a-z_][\w-]*|\$[A-Z_][A-Z\d_]+|\$\{\w+\})\//;

const PATH_PARAMETERS = new Map(
  Object.entries({ Read: 'file_path', Write: 'file_path', Edit: 'file_path', Grep: 'path', Glob: 'path' }),
);

function expandHome(parameter: string, path: string): string {
  const expanded = path.replace(HOME_PREFIX, homedir);
  const prefix = OTHER_SHELL_PREFIX.exec(expanded)?.[1];
  if (!prefix) return expanded;
  throw new Refusal(
    `${parameter} starts with ${prefix}, which file tools do not expand. Give the full path, or ./${path} for a directory with that name.`,
  );
}

/** `use` with a leading `~` or `$HOME` in its path expanded, so that hooks, rules and the tool all see the same file. */
export function expandHomePaths(use: ToolUse): ToolUse {
  const { tool, input } = use;
  if (tool === 'Glob' && typeof input.pattern === 'string' && HOME_PREFIX.test(input.pattern))
    return { tool, input: { ...input, path: homedir(), pattern: input.pattern.replace(HOME_PREFIX, '.') } };
  const parameter = PATH_PARAMETERS.get(tool);
  const path = parameter && input[parameter];
  if (!parameter || typeof path !== 'string') return use;
  return { ...use, input: { ...input, [parameter]: expandHome(parameter, path) } };
}
