import { digest } from '../../../host/text.ts';

/** The longest tool name that every provider accepts. */
const MAX_NAME_LENGTH = 64;
const HEAD_LENGTH = 22;
const HASH_LENGTH = 8;

const normalizeName = (name: string) => name.replace(/[^\w-]/g, '_');

/** The name that rules, hooks and approvals use, as in Claude Code. With `tool` empty, it is the server's prefix. */
export const getFullName = (server: string, tool: string) => `mcp__${normalizeName(server)}__${normalizeName(tool)}`;

/**
 * The name that the model is given. Where the full name is too long, or `isAmbiguous` because another tool has it too,
 * it includes a hash of the original names. The end is kept, since it says what the tool does.
 */
export function getWireName(server: string, tool: string, isAmbiguous: boolean): string {
  const fullName = getFullName(server, tool);
  if (fullName.length <= MAX_NAME_LENGTH && !isAmbiguous) return fullName;
  const hash = digest(JSON.stringify([server, tool])).slice(0, HASH_LENGTH);
  const maxTextLength = MAX_NAME_LENGTH - HASH_LENGTH - 2;
  if (fullName.length <= maxTextLength) return `${fullName}_${hash}`;
  return `${fullName.slice(0, HEAD_LENGTH)}_${hash}_${fullName.slice(HEAD_LENGTH - maxTextLength)}`;
}
