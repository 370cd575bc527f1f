import { basename, resolve } from 'node:path';
import { isWithin } from '../host/paths.ts';
import { oneLine } from '../host/text.ts';
import { decidePath } from './decide-path.ts';
import { gitHabit, gitSubcommand } from './git-habits.ts';
import { realTarget } from './paths.ts';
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
import { matchesCommand } from './rules.ts';
import { analyseShell, type Redirect, type SimpleCommand } from './shell.ts';
import { destroys, editsFiles, launches, onlyLooks, pushes, readsWidely } from './usual-commands.ts';

/** Allowing one job of these should not allow them all. */
const HAS_SUBCOMMANDS = /^(git|gh|npm|pnpm|yarn|bun|deno|cargo|go|pip3?|uv|docker|kubectl|terraform|dotnet)$/;
/** Setting these cannot change which code a command runs. */
const HARMLESS_VARIABLE =
  /^(CI|NODE_ENV|NO_COLOR|FORCE_COLOR|DEBUG|TZ|LANG|LC_\w+|TERM|PORT|RUST_(LOG|BACKTRACE)|PYTHONUNBUFFERED)$/;

/** One command line, as it is being judged. */
interface Line {
  policy: Policy;
  /** Every folder that one of its commands may start in; undefined if a `cd` cannot be followed. */
  folders: string[] | undefined;
}

function foldersOf(policy: Policy, commands: SimpleCommand[]): string[] | undefined {
  let folders = [policy.folder];
  for (const { words, isDynamic } of commands.filter(({ words }) => /^(cd|pushd|popd)$/.test(words[0] ?? ''))) {
    const [, path = '-'] = words;
    if (isDynamic[1] || /^[-~]/.test(path) || folders.length > 16) return undefined;
    folders = [...folders, ...folders.map((folder) => resolve(folder, path))];
  }
  return folders;
}

/** Where a word may lead, or undefined if only the running shell knows. `..` after a link is the kernel's to resolve. */
function pathsOf({ folders }: Line, word: string, isDynamic = false): string[] | undefined {
  if (isDynamic || word.startsWith('~') || /[^./][^/]*\/+\.\.(\/|$)/.test(word)) return undefined;
  return word.startsWith('/') ? [word] : folders?.map((folder) => resolve(folder, word));
}

function operandsOf(line: Line, { words, isDynamic }: SimpleCommand): (string[] | undefined)[] {
  return words
    .slice(1)
    .flatMap((word, i) =>
      word.startsWith('-') && !isDynamic[i + 1] ? [] : [pathsOf(line, word.replace(/^[oi]f=/, ''), isDynamic[i + 1])],
    );
}

const staysInside = (line: Line, command: SimpleCommand, writes: boolean) =>
  operandsOf(line, command).every((paths) =>
    paths?.every((path) => decidePath(line.policy, path, writes).kind === 'allow'),
  );

function reachesOutside(line: Line, { words }: SimpleCommand): boolean {
  const { folder, scratch } = line.policy;
  // A glob stays below its fixed part, so here it counts as the path that it spells.
  const operands = operandsOf(line, {
    words,
    isDynamic: words.map((word) => /[$`{]/.test(word)),
    assigned: [],
    isWrapper: false,
  });
  return operands.some(
    (paths) => !paths?.every((path) => [folder, scratch].some((own) => isWithin(own, realTarget(path)))),
  );
}

/** Deny and ask rules, and what needs the person by default. They see past variables, paths and git's own flags. */
function restrict(line: Line, command: SimpleCommand): Decision {
  const { policy } = line;
  const { words, isDynamic } = command;
  const [program = '', ...args] = words;
  const forms = [
    words,
    [basename(program), ...args],
    ...(gitSubcommand(words).length ? [['git', ...gitSubcommand(words)]] : []),
  ];
  const ruled = restriction(policy, ['Bash'], (specifier) => forms.some((form) => matchesCommand(specifier, form)));
  const habit = gitHabit(words, policy.folder === policy.root);
  if (ruled.kind === 'deny') return ruled;
  if (habit) return deny(habit);

  // A computed argument may turn out to be what a rule names.
  const known = isDynamic.indexOf(true);
  const mayMatch = (specifier: string) =>
    known > 0 && `${specifier} `.startsWith(`${[basename(program), ...words.slice(1, known)].join(' ')} `);
  const doubt = restriction(policy, ['Bash'], mayMatch);
  if (doubt.kind !== 'allow')
    return strictest([
      ruled,
      {
        kind: 'ask',
        reason: `A rule may cover "${oneLine(words.join(' '), 80)}", whose arguments are computed.`,
        always: true,
      },
    ]);

  const risk = pushes(words)
    ? 'It pushes.'
    : !policy.isSandboxed &&
      destroys(basename(program), args) &&
      reachesOutside(line, command) &&
      'It may destroy files outside your worktree.';
  if (!risk || policy.mode === 'bypassPermissions') return ruled;
  // Only a rule that spells it out will do.
  const isNamed = about(policy.allow, 'Bash').some(
    ({ specifier = '*' }) =>
      (pushes(words) ? /push/.test(specifier) : /\//.test(specifier) || !specifier.includes('*')) &&
      matchesCommand(specifier, words),
  );
  return isNamed
    ? ruled
    : {
        kind: 'ask',
        reason: risk,
        always: true,
        rule: pushes(words) ? 'Bash(git push *)' : `Bash(${oneLine(words.join(' '), 200)})`,
      };
}

function permit(line: Line, command: SimpleCommand): Decision {
  const { policy } = line;
  const { words, assigned, isWrapper } = command;
  const variables = assigned.filter((name) => !HARMLESS_VARIABLE.test(name)).map((name) => `${name}=`);
  const whole = [...variables, ...words];
  if (isWrapper || !whole.length) return ALLOW;
  const matches = (specifier: string) =>
    matchesCommand(specifier, whole) && !(launches(words) && specifier.includes('*'));
  if (!roleHas(policy, 'Bash', matches)) {
    return deny(`Your role's tools do not include the command "${oneLine(whole.join(' '), 80)}".`);
  }
  if (policy.isSandboxed && !policy.asksInSandbox) return { kind: 'allow', by: 'the sandbox' };
  const hidesFiles = about([...policy.deny, ...policy.ask], 'Read').length > 0;
  if (onlyLooks(whole) && !(hidesFiles && readsWidely(words)) && staysInside(line, command, false)) return ALLOW;
  if (policy.lock === 'plan') return deny(LOCKED.plan);
  if (policy.mode === 'acceptEdits' && editsFiles(whole) && staysInside(line, command, true))
    return { kind: 'allow', by: 'acceptEdits mode' };
  const rule = variables.length
    ? `Bash(${variables[0]}*)`
    : launches(words)
      ? `Bash(${oneLine(words.join(' '), 200)})`
      : `Bash(${words.slice(0, HAS_SUBCOMMANDS.test(words[0] ?? '') && /^[a-z][\w-]*$/.test(words[1] ?? '') ? 2 : 1).join(' ')} *)`;
  return (
    allowance(policy, ['Bash'], matches) ?? {
      kind: 'ask',
      reason: `No rule allows "${oneLine(whole.join(' '), 80)}"${policy.isSandboxed ? '' : ' outside a sandbox'}.`,
      rule,
    }
  );
}

/** For what the rules cannot see. It is harmless only if no rule could have minded. */
function unseen(policy: Policy, why: string, tools: string[]): Decision {
  const reason = `The rules cannot judge this command: ${why}. Write it plainly.`;
  if (policy.lock === 'plan' && !policy.isSandboxed) return deny(LOCKED.plan);
  if (
    about([...policy.deny, ...policy.ask], ...tools).length ||
    about(policy.only ?? [], 'Bash').some((rule) => rule.specifier)
  ) {
    return { kind: 'ask', reason, always: true };
  }
  return policy.isSandboxed && !policy.asksInSandbox
    ? ALLOW
    : (allowance(policy, ['Bash'], () => false) ?? { kind: 'ask', reason, rule: 'Bash' });
}

function redirect(line: Line, { path, writes, isDynamic }: Redirect): Decision {
  const { policy } = line;
  const paths = pathsOf(line, path, isDynamic);
  // In the sandbox, the kernel keeps reads and writes in bounds, and only rules on edits need a look.
  if (!paths)
    return unseen(
      policy,
      `the file ${path} is computed`,
      policy.isSandboxed ? (writes ? ['Edit'] : []) : ['Read', 'Edit'],
    );
  const judged = paths.filter((each) => !policy.isSandboxed || isWithin(policy.folder, each));
  const decision = strictest(judged.map((each) => decidePath(policy, each, writes)));
  const isOutside = decision.kind === 'ask' && !decision.always;
  return (isOutside && allowance(policy, ['Bash'], () => false)) || decision;
}

/** Every nested command and redirect is judged, and the strictest answer stands. */
export function decideShell(policy: Policy, source: string): Decision {
  const { commands, guesses, redirects, opaque } = analyseShell(source);
  const line = { policy, folders: foldersOf(policy, [...commands, ...guesses]) };
  return strictest([
    restriction(policy, ['Bash'], (specifier) => matchesCommand(specifier, [source.trim()])),
    ...[...commands, ...guesses].map((command) => restrict(line, command)),
    ...redirects.map((each) => redirect(line, each)),
    opaque ? unseen(policy, opaque, ['Bash']) : ALLOW,
    ...commands.map((command) => permit(line, command)),
  ]);
}
