import type { AgentSettings } from '../../config/agents.ts';
import type { Options } from '../../config/options.ts';
import type { Rule } from '../../config/rules.ts';
import { vendorOf } from '../../config/vendors.ts';
import { findProgram } from '../../host/environment.ts';
import { Refusal } from '../../host/refusal.ts';
import { about, type Policy } from '../policy.ts';
import { matchesCommand } from '../rules.ts';
import { onlyLooks } from '../usual-commands.ts';
import { selectEditRules } from './rule-globs.ts';

export const INSTALL_LINE = 'Install it with: sudo apt-get install bubblewrap socat util-linux';
export const SANDBOX_OFF = 'The sandbox is off. Pass --sandbox auto, or remove that restriction.';

/** Why there will be no sandbox, if that is known without trying it. */
export function predictMissingSandbox({ sandbox }: Options): string | undefined {
  if (sandbox === 'off') return SANDBOX_OFF;
  const program = process.platform === 'linux' && ['bwrap', 'socat', 'nsenter'].find((name) => !findProgram(name));
  return program ? `The sandbox needs ${program}, which is not on PATH. ${INSTALL_LINE}` : undefined;
}

/** Why a run with no sandbox cannot go on, if `options` has a restriction that only the sandbox enforces. */
export function describeUnenforcedOption(options: Options, cause: string): string | undefined {
  const name = (['denyRead', 'denyWrite', 'denyHost'] as const).find((key) => options[key]?.length);
  return name && `Only the sandbox can enforce ${name} (${options[name]?.[0]}). ${cause}`;
}

/** These only read too, but `onlyLooks` does not vouch for every use of them. */
const OTHER_READING_PROGRAM = /^(env|printenv|sort|strings|base64|xxd|od|less|more)$/;

/** Whether a `Bash` rule is about a command that only reads, as `cat *` and `git *` are and `rm -rf *` is not. */
function coversReadingCommand({ specifier = '*' }: Rule): boolean {
  const words = specifier.replace(/:?\*$/, '').split(/\s+/).filter(Boolean);
  return onlyLooks(words) || OTHER_READING_PROGRAM.test(words[0] ?? '') || matchesCommand(specifier, ['git', 'status']);
}

/**
 * Refuses an agent CLI that would act against a rule without asking. `missingSandboxCause` says why there is no sandbox,
 * which otherwise enforces the rules on paths.
 */
export function requireEnforceableRules(
  agent: string,
  settings: AgentSettings | undefined,
  { deny, ask }: Pick<Policy, 'deny' | 'ask'>,
  missingSandboxCause?: string,
): void {
  const isPlain = settings?.protocol === 'plain';
  const { asksBeforeReading, runsReadingCommandsUnasked } = vendorOf(agent);
  const commandRule = about([...deny, ...ask], 'Bash').find(
    (rule) => isPlain || (runsReadingCommandsUnasked && coversReadingCommand(rule)),
  );
  if (commandRule) {
    const commands = isPlain ? 'its commands' : 'commands that only read';
    throw new Refusal(
      `The agent ${agent} runs ${commands} without asking, so the rule ${commandRule.text} cannot bind it. Use another agent, or remove that rule; a Read deny rule protects a file.`,
    );
  }
  const [pathRule] = [
    ...(isPlain || !asksBeforeReading ? about(deny, 'Read') : []),
    ...(isPlain ? selectEditRules(deny) : []),
  ];
  if (pathRule && missingSandboxCause)
    throw new Refusal(
      `Only the sandbox can enforce the deny rule ${pathRule.text} on the agent ${agent}. ${missingSandboxCause}`,
    );
}
