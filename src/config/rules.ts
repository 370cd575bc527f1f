import { homedir } from 'node:os';
import { Refusal } from '../host/refusal.ts';

/** A permission rule in Claude Code's syntax: `Tool` or `Tool(specifier)`. */
export interface Rule {
  text: string;
  /** In lower case, so that a rule binds however it is written. */
  tool: string;
  specifier?: string;
}

/** Claude Code's older names for tools. */
const RENAMED = new Map(Object.entries({ task: 'agent', multiedit: 'edit', ls: 'glob' }));

/** A member always has these, whatever its role or the rules say: without them it could not be on a team. */
export const TEAM_TOOLS = /^(Task(Create|Update|List|Get|Stop)|SendMessage|ListAgents|ExitPlanMode|Lease|Wait)$/i;

/** An MCP tool's name has `_` for each character that providers reject. A rule may use either form. */
export const normalizeMcpName = (name: string) => (name.startsWith('mcp__') ? name.replace(/[^\w*-]/g, '_') : name);

export function tryRule(text: string): Rule | undefined {
  const [, tool, untrimmed] = /^([\w*.-]+)(?:\((.*)\)|:\*)?$/s.exec(text.trim()) ?? [];
  if (!tool) return undefined;
  const name = tool.toLowerCase();
  const specifier = untrimmed?.trim();
  return { text, tool: RENAMED.get(name) ?? name, specifier: specifier && specifier !== '*' ? specifier : undefined };
}

export const notARule = (text: string) =>
  `"${text}" is not a permission rule. Write Tool or Tool(specifier), such as "Bash(npm run *)".`;

export function parseRule(text: string): Rule {
  const rule = tryRule(text);
  if (rule) return rule;
  throw new Refusal(notARule(text));
}

/** A deny or ask rule. A search reads files, so a path on Glob or Grep restricts reading that path. */
export function parseRestriction(text: string): Rule {
  const rule = parseRule(text);
  const { tool, specifier } = rule;
  if (!/^(glob|grep)$/.test(tool) || !specifier || /^\w+\s*:/.test(specifier)) return rule;
  return /^(\.?\/)?[*/]+$/.test(specifier) ? { text, tool } : { text, tool: 'read', specifier };
}

/**
 * Whether a path with one leading slash, which is relative in a rule, spells out the home directory or `root`. A
 * top-level directory such as `/app` is not enough: projects have directories of that name.
 */
export const isMisplacedAbsolutePath = (specifier: string, root: string) =>
  [homedir(), root].some(
    (directory) =>
      (directory === '/root' || directory.lastIndexOf('/') > 0) && `${specifier}/`.startsWith(`${directory}/`),
  );

/** `*` stands for any text. Each piece is searched for once, so no pattern can take long. */
export function matchesWildcards(pattern: string, text: string): boolean {
  const [first = '', ...pieces] = pattern.split('*');
  const last = pieces.pop();
  if (last === undefined) return text === first;
  let at = first.length;
  for (const piece of pieces) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return text.startsWith(first) && text.endsWith(last) && text.length - last.length >= at;
}
