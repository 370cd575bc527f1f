import type { Hook } from '../config/hooks.ts';
import { matchesWildcards } from '../config/rules.ts';
import { isInternalVariable, listWithheldVariables, selectCommandVariables } from '../host/command-variables.ts';
import { MEMBER_VARIABLE, selectVariables } from '../host/environment.ts';
import { containsCredential } from '../host/secret-detection.ts';
import { some } from '../host/text.ts';
import { isCheckWorktree } from '../team/worktree-records.ts';
import type { Site } from './site.ts';

const UNATTENDED = { GIT_EDITOR: 'true', GIT_TERMINAL_PROMPT: '0', PAGER: 'cat', GIT_PAGER: 'cat' };
const MAX_LISTED_VARIABLES = 20;

const matchesPassEnv = (patterns: string[], name: string) =>
  patterns.includes(name) || (!isInternalVariable(name) && patterns.some((pattern) => matchesWildcards(pattern, name)));

/** The environment of whatever runs for a member or a gate: the allow-list, `--pass-env` and the settings' `env`. */
export function environmentOf({ team, project, ports }: Site, name: string): NodeJS.ProcessEnv {
  const { first, last } = ports(name);
  // A check may count on its usual port, and only one runs at a time.
  const own = { ROPETEAM_PORTS: `${first}-${last}`, ...(!isCheckWorktree(name) && { PORT: `${first}` }) };
  const inherited = selectCommandVariables((variable) => matchesPassEnv(team.options.passEnv ?? [], variable));
  return { ...inherited, ...UNATTENDED, ...own, ...project.env, [MEMBER_VARIABLE]: name };
}

const extractWords = (text: string) => new Set(text.match(/\w+/g));

/**
 * The variables that a command hook requests: those in its `allowedEnvVars`, and those that its command line names.
 * Naming a credential is enough only for a Notification hook, whose output reaches no model.
 */
export function selectHookVariables({ event, command, args = [], allowedEnvVars = [] }: Hook): NodeJS.ProcessEnv {
  const words = extractWords([command, ...args].join(' '));
  return selectVariables(
    (name, value) =>
      !isInternalVariable(name) &&
      (allowedEnvVars.includes(name) ||
        (words.has(name) && (event === 'Notification' || !containsCredential(name, value)))),
  );
}

/**
 * A note for a failed command that names the variables withheld from its `env`, or '' if there are none. Names that
 * occur in `commandAndOutput` come first.
 */
export function describeWithheldVariables(env: NodeJS.ProcessEnv, commandAndOutput: string): string {
  const words = extractWords(commandAndOutput);
  const names = listWithheldVariables(env).sort((a, b) => Number(words.has(b)) - Number(words.has(a)));
  if (!names.length) return '';
  return `\n[These environment variables were withheld from it: ${some(names, MAX_LISTED_VARIABLES)}. If it needs one, the user can pass it with --pass-env NAME.]`;
}
