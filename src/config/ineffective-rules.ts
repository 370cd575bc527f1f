import { Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import type { Options } from './options.ts';
import type { Project } from './project.ts';
import { isKnownTool } from './rule-validation.ts';
import { normalizeMcpName, parseRule, type Rule, TEAM_TOOLS } from './rules.ts';
import type { Layer } from './settings.ts';
import { findSimilarName } from './spelling.ts';

/* Deny and ask rules that are valid, but match no call of this team. They may be meant for Claude Code alone. */

const listRestrictions = ({ deny = [], ask = [] }: Options) => [...deny, ...ask];

const removeDigits = (name: string) => name.replace(/\d/g, '');

/** The server that an MCP rule names, unless it has a wildcard or is one of `serverNames`. */
function findUnknownServer({ tool }: Rule, serverNames: string[]): string | undefined {
  const name = normalizeMcpName(tool);
  if (serverNames.some((server) => `${name}__`.startsWith(`mcp__${server}__`))) return undefined;
  return /^mcp__([^*]+?)(__|$)/.exec(name)?.[1];
}

/**
 * Returns a warning for each kind of ineffective rule. Throws for a misspelt MCP server, unless the rule is in user or
 * managed settings, which also serve other projects' servers.
 */
export function checkIneffectiveRules(options: Options, project: Project, layers: Layer[]): string[] {
  const texts = [...listRestrictions(options), ...project.roles.flatMap((role) => role.disallowedTools ?? [])];
  const rules = [...new Set(texts)].map(parseRule);
  const globalTexts = layers.flatMap((layer) => (layer.isFolders ? [] : listRestrictions(layer.options)));
  const serverNames = [project, ...project.roles]
    .flatMap(({ servers = {} }) => Object.keys(servers))
    .map((name) => normalizeMcpName(`mcp__${name.toLowerCase()}`).slice('mcp__'.length));

  function namesUnknownServer(rule: Rule): boolean {
    const server = serverNames.length ? findUnknownServer(rule, serverNames) : undefined;
    const similar = server && findSimilarName(serverNames, server);
    // `db1` and `db2` are different servers.
    if (similar && removeDigits(similar) !== removeDigits(server) && !globalTexts.includes(rule.text))
      throw new Refusal(`The rule "${rule.text}" names no configured MCP server (expected ${similar}). Correct it.`);
    return !!server;
  }

  const kinds: [string, (rule: Rule) => boolean][] = [
    ['name no tool that ropeteam knows', ({ tool }) => !isKnownTool(tool)],
    [`name none of the MCP servers ${some(serverNames)}`, namesUnknownServer],
    ['name a team tool, which members always have', ({ tool, specifier }) => !specifier && TEAM_TOOLS.test(tool)],
  ];
  return kinds.flatMap(([cause, isOfKind]) => {
    const matching = rules.filter(isOfKind).map(({ text }) => text);
    return matching.length ? [`These deny or ask rules have no effect, as they ${cause}: ${some(matching)}.`] : [];
  });
}
