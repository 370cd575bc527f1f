import * as z from 'zod';
import { explain } from '../host/refusal.ts';
import { expandPathPattern } from './path-patterns.ts';
import { matchesWildcards, notARule, type Rule, tryRule } from './rules.ts';
import { findSimilarName } from './spelling.ts';

/* A deny or ask rule that can never match restricts nothing, so it is an error. */

const OWN_TOOLS =
  `Read Write Edit Glob Grep Bash WebFetch Skill Agent AskUserQuestion TaskCreate TaskUpdate TaskList TaskGet
  TaskStop SendMessage ListAgents ListTeams ExitPlanMode Lease Wait`.split(/\s+/);

/** Current and former tools of Claude Code that the built-in agent lacks. Rules for them are accepted as they are. */
const CLAUDE_CODE_TOOLS =
  `AgentOutputTool Artifact BashOutput BashOutputTool Cd CodeHost Config CronCreate CronDelete CronList
  EndConversation EnterPlanMode EnterWorktree ExitWorktree KillBash KillShell ListConnectors ListMcpResources
  ListMcpResourcesTool ListPlugins ListSkills LSP McpEvents MCPSearch Monitor NotebookEdit NotebookRead PowerShell
  ProposeGoal PushNotification ReadMcpResource ReadMcpResourceTool ReadNotifications RemoteTrigger REPL ReportFindings
  ScheduleWakeup SearchMcpRegistry SearchPlugins SearchSkills SendFeedback SendUserFile SendUserMessage SetGoal
  ShareOnboardingGuide SlashCommand Sleep StructuredOutput SubagentHandback SuggestConnectors SuggestPluginInstall
  SuggestSkills TaskOutput TeamCreate TeamDelete Teammate TodoRead TodoWrite ToolSearch WaitForMcpServers WebSearch
  Workflow`.split(/\s+/);

const KNOWN_TOOLS = [...OWN_TOOLS, ...CLAUDE_CODE_TOOLS];

/** An MCP server's tools and an external agent's own are not known until they run. */
const DYNAMIC_TOOL = /^(mcp__|agent__|mcp_?\*|\*).*(?<!\.)$/;
const PATH_TOOL = /^(read|write|edit|glob|grep)$/;
const PARAMETER = /^\w+\s*:\s*\S/;
/** A tool's main input has its own syntax. Matched as a raw parameter, another spelling of it would evade the rule. */
const MAIN_PARAMETER = /^(command|file_path|path|url)\s*:(?!\*$)/;

/** `tool` is a parsed rule's, in lower case. */
export const isKnownTool = (tool: string) =>
  (DYNAMIC_TOOL.test(tool) && !tool.endsWith('__')) ||
  KNOWN_TOOLS.some((name) => matchesWildcards(tool, name.toLowerCase()));

/** Why the path pattern cannot match what its author means, if it cannot. */
function findPathPatternError(pattern: string): string | undefined {
  if (/^(\$\{\w+\}|\$[A-Z_]+|%\w+%)(\/|$)/.test(pattern)) return 'variables are not expanded; write ~/ or ./';
  if (/^(["'`]).*\1$/s.test(pattern)) return 'the quotes would be part of the path';
  if (pattern.endsWith(':*')) return 'the suffix :* is for commands; write * or /**';
  if (/(?<!\\)\\[a-z\d]/i.test(pattern) && !/^[a-z]:/i.test(pattern)) return 'directories are separated by /';
  if (/(?<!\\), /.test(pattern)) return 'each path needs its own entry; write \\, for a comma in a name';
  try {
    expandPathPattern(pattern);
    return undefined;
  } catch (error) {
    return explain(error);
  }
}

function findSpecifierError({ tool, specifier }: Rule): string | undefined {
  const isOwnTool = OWN_TOOLS.some((name) => name.toLowerCase() === tool);
  if (!specifier || (!isOwnTool && !tool.startsWith('mcp__'))) return undefined;
  if (isOwnTool && MAIN_PARAMETER.test(specifier)) return "the tool's main input is written with no parameter name";
  if (PATH_TOOL.test(tool)) return findPathPatternError(specifier);
  if (tool === 'webfetch')
    return /^(domain\s*:\s*([^\s/:,]+|\[[\da-f:]+\])$|prompt\s*:)/i.test(specifier)
      ? undefined
      : 'it takes one host with no scheme, port or path, as in WebFetch(domain:example.com)';
  if (/^(bash|agent|skill)$/.test(tool) || PARAMETER.test(specifier)) return undefined;
  return 'this tool takes only a parameter, as in Tool(name:value)';
}

/** Why `text` cannot work as a deny or ask rule, if it cannot. */
function findRestrictionError(text: string): string | undefined {
  const rule = tryRule(text);
  if (!rule) return notARule(text);
  if (!isKnownTool(rule.tool)) {
    const expected = findSimilarName(KNOWN_TOOLS, rule.tool) ?? 'a name such as Bash or mcp__server__tool';
    return `The rule "${text}" names no known tool (expected ${expected}).`;
  }
  const cause = findSpecifierError(rule);
  return cause && `The rule "${text}" cannot match: ${cause}.`;
}

/** A string schema that reports `findError`'s result. `isSentence` marks a message that is complete without the key. */
const createValidatedString = (findError: (text: string) => string | undefined) =>
  z
    .string('must be text')
    .trim()
    .min(1, 'must not be empty')
    .superRefine((text, context) => {
      const message = text && findError(text);
      if (message) context.addIssue({ code: 'custom', message, input: text, params: { isSentence: true } });
    });

export const restrictingRuleSchema = createValidatedString(findRestrictionError);

/** Other products' names for what the built-in tools do. A rule with one is meant for such a tool. */
const TOOL_SYNONYM =
  /shell|terminal|exec|command|bash|^(sh|run|cmd|git|web|fetch|search|view|update|create|delete)|file/i;

/** Whether `text` can be the bare name of a tool that a later version of Claude Code has added. */
const isNewToolName = (text: string) =>
  /^([A-Z][a-z\d]+)+$/.test(text) && !TOOL_SYNONYM.test(text) && !findSimilarName(OWN_TOOLS, text);

/** For Claude Code's settings, from which the user cannot remove a rule that Claude Code needs. */
export const sharedRestrictingRuleSchema = createValidatedString((text) =>
  isNewToolName(text) ? undefined : findRestrictionError(text),
);

export const restrictingPathSchema = createValidatedString((pattern) => {
  const cause = findPathPatternError(pattern);
  return cause && `The path "${pattern}" cannot match: ${cause}.`;
});
