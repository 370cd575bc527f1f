import { resolve } from 'node:path';
import picomatch from 'picomatch';
import { matchesWildcards, type Rule, TEAM_TOOLS } from '../config/rules.ts';
import { coversPath, decidePath, grantsPath } from './decide-path.ts';
import { decideShell } from './decide-shell.ts';
import {
  ALLOW,
  about,
  allowance,
  type Decision,
  deny,
  LOCKED,
  type Policy,
  restriction,
  roleHas,
  strictest,
} from './policy.ts';
import { matchesCommand, matchesDomain, matchesTool } from './rules.ts';
import { analyseShell } from './shell.ts';

/** A tool call under Claude Code's names, whichever agent makes it. */
export interface ToolUse {
  tool: string;
  input: Record<string, unknown>;
}

const WRITERS = ['Write', 'Edit'];

/** The names that rules use for a tool: `Edit` covers all that write, and `Read` all that read. */
const namesOf = (tool: string) => [
  tool,
  ...(tool === 'Write' ? ['Edit'] : tool === 'Grep' || tool === 'Glob' ? ['Read'] : []),
];

/** Why the member does not have this tool at all. A plan's lock passes, so it takes no tool away. */
export function toolBan(policy: Policy, tool: string): string | undefined {
  const { lock, only } = policy;
  if (TEAM_TOOLS.test(tool)) return undefined;
  if (lock === 'delegate' && (tool === 'Bash' || WRITERS.includes(tool))) return LOCKED.delegate;
  if (lock === 'role' && WRITERS.includes(tool)) return LOCKED.role;
  if (only && !about(only, tool).length) return `Your role does not have ${tool}.`;
  const rule = about(policy.deny, ...namesOf(tool)).find(({ specifier }) => !specifier);
  return rule && `The rule ${rule.text} denies this.`;
}

const field = ({ input }: ToolUse, name: string) => (typeof input[name] === 'string' ? input[name] : undefined);

/** The file or folder that a file tool works on. */
export function pathOf(use: ToolUse): string | undefined {
  if (use.tool === 'Glob')
    return `${field(use, 'path') ?? '.'}/${picomatch.scan(field(use, 'pattern') ?? '').base}`.replace(/^.*\/\//, '/');
  if (use.tool === 'Grep') return field(use, 'path') ?? '.';
  return ['Read', ...WRITERS].includes(use.tool) ? field(use, 'file_path') : undefined;
}

/** What a specifier in brackets is compared with, for tools that have a main subject. */
function matchesSubject(use: ToolUse, specifier: string): boolean {
  if (use.tool === 'WebFetch') return matchesDomain(specifier, URL.parse(field(use, 'url') ?? '')?.hostname ?? '');
  const subject =
    use.tool === 'Agent'
      ? (field(use, 'subagent_type') ?? 'general-purpose')
      : use.tool === 'Skill'
        ? field(use, 'skill')
        : undefined;
  return !!subject && specifier.split(',').some((each) => matchesCommand(each.toLowerCase(), [subject.toLowerCase()]));
}

/** `Tool(name:value)`, on a top-level parameter. */
function matchesParameter({ input }: ToolUse, specifier: string): boolean {
  const [, name = '', value = ''] = /^(\w+)\s*:\s*(.+)$/.exec(specifier) ?? [];
  return Object.hasOwn(input, name) && typeof input[name] !== 'object' && matchesWildcards(value, String(input[name]));
}

/** For a hook's `if`. Like a deny rule, it sees every command in a line, and doubt counts as a match. */
export function matchesUse(policy: Policy, { tool, specifier }: Rule, use: ToolUse): boolean {
  if (!namesOf(use.tool).some((name) => matchesTool(tool, name))) return false;
  if (!specifier || matchesSubject(use, specifier) || matchesParameter(use, specifier)) return true;
  const path = pathOf(use);
  if (path) return coversPath(policy, specifier, resolve(policy.folder, path));
  const { commands, guesses, opaque } = analyseShell(use.tool === 'Bash' ? (field(use, 'command') ?? '') : '');
  return !!opaque || [...commands, ...guesses].some(({ words }) => matchesCommand(specifier, words));
}

function decideBash(policy: Policy, use: ToolUse): Decision {
  const command = field(use, 'command') ?? '';
  if (!policy.isSandboxed || !use.input.dangerouslyDisableSandbox) return decideShell(policy, command);
  if (policy.deniesUnsandboxedCommands)
    return deny('The settings have allowUnsandboxedCommands: false. Run it without dangerouslyDisableSandbox.');
  const leaving: Decision = {
    kind: 'ask',
    reason: 'It would run outside the sandbox.',
    always: policy.mode !== 'bypassPermissions',
  };
  return strictest([decideShell({ ...policy, isSandboxed: false }, command), leaving]);
}

/** `blockReadsOutsideWorkingDirectories` and its counterpart for writes, which no allow rule or mode overrides. */
function decideFileAccess(policy: Policy, path: string, writes: boolean): Decision {
  const isBlocked = writes ? policy.blocksOutsideWrites : policy.blocksOutsideReads;
  // With no rules, only a path outside the member's directories needs approval.
  if (
    isBlocked &&
    decidePath({ ...policy, allow: [], ask: [], deny: [], root: policy.trees }, path, writes).kind === 'ask'
  )
    return deny(`The settings block ${writes ? 'writes' : 'reads'} outside the working directories.`);
  return decidePath(policy, path, writes);
}

function decideByKind(policy: Policy, use: ToolUse, onlyReads: boolean): Decision {
  const { tool } = use;
  const path = pathOf(use);
  if (tool === 'Bash') return decideBash(policy, use);
  const matches = (specifier: string) =>
    path === undefined ? matchesSubject(use, specifier) : grantsPath(policy, specifier, path);
  if (!TEAM_TOOLS.test(tool) && !roleHas(policy, tool, matches))
    return deny(`Your role's tools do not include this use of ${tool}.`);
  if (path !== undefined) return decideFileAccess(policy, path, WRITERS.includes(tool));
  if (TEAM_TOOLS.test(tool) || ['Agent', 'Skill', 'AskUserQuestion'].includes(tool)) return ALLOW;
  if (tool !== 'WebFetch' && policy.lock && !onlyReads) return deny(LOCKED[policy.lock]);
  const rule = tool === 'WebFetch' ? `WebFetch(domain:${URL.parse(field(use, 'url') ?? '')?.hostname})` : tool;
  return allowance(policy, [tool], matches) ?? { kind: 'ask', reason: `No rule allows ${rule}.`, rule };
}

/** What the rules say of a call: deny, then ask, then allow. `onlyReads` is an MCP tool's own word on itself. */
export function decideUse(policy: Policy, use: ToolUse, onlyReads = false): Decision {
  const ban = toolBan(policy, use.tool);
  if (ban) return deny(ban);
  const named = (rules: Rule[]) => (TEAM_TOOLS.test(use.tool) ? rules.filter((rule) => rule.specifier) : rules);
  const matches = (specifier: string) => matchesSubject(use, specifier) || matchesParameter(use, specifier);
  const decision = strictest([
    restriction({ deny: named(policy.deny), ask: named(policy.ask) }, [use.tool], matches),
    decideByKind(policy, use, onlyReads),
  ]);
  // With no rule to suggest, neither `--allow` nor "always allow" is offered.
  return decision.kind === 'ask' && policy.hasManagedRulesOnly ? { ...decision, rule: undefined } : decision;
}
