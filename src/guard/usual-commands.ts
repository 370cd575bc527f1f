import { gitSubcommand } from './git-habits.ts';

/** What is known of everyday programs. Each list errs toward asking. */

const LOOKERS =
  'ls cat head tail wc grep rg find diff cmp stat du cut tr nl basename dirname realpath pwd echo true false which cd sleep'.split(
    ' ',
  );
const GIT_LOOKERS = 'status diff log show blame ls-files rev-parse shortlog describe'.split(' ');

/** Flags with which one of those writes, runs a program, follows links or reads a file that no operand names. */
const RISKY_FLAG =
  /^-(exec|execdir|ok|okdir|delete|fprint\w*|fls|follow|files0-from)$|^--(pre|hostname-bin|output|ext-diff|textconv|no-index|contents|follow|deref|file|from-file|to-file|exclude-from|ignore-file|search-zip)|^-[a-zA-Z]*[LRf]/;

export function onlyLooks(words: readonly string[]): boolean {
  const [program = '', ...args] = words;
  if (program === 'git')
    return (
      GIT_LOOKERS.includes(args[0] ?? '') &&
      !args.some((arg) => /^--(output|ext-diff|textconv|no-index|contents)/.test(arg))
    );
  if (!LOOKERS.includes(program) || (program === 'cd' && (args.length !== 1 || args[0] === '-'))) return false;
  return program === 'ls' || !args.some((arg) => RISKY_FLAG.test(arg));
}

/** These show the contents of files that their operands do not name. */
export const readsWidely = ([program = '']: readonly string[]) => ['grep', 'rg', 'diff', 'git'].includes(program);

export const editsFiles = ([program = '', ...args]: readonly string[]) =>
  ['mkdir', 'touch', 'cp', 'mv', 'rm', 'rmdir'].includes(program) && args.every((arg) => /^-[rRfpv]+$|^[^-]/.test(arg));

export const destroys = (program: string, args: readonly string[]) =>
  ['rm', 'rmdir', 'mv', 'shred', 'truncate', 'dd', 'chmod', 'chown'].includes(program) ||
  (program === 'find' && args.includes('-delete'));

export function pushes(words: readonly string[]): boolean {
  return ['push', 'send-pack'].includes(gitSubcommand(words)[0] ?? '');
}

/** A prefix rule cannot vouch for what these go on to run. */
export function launches([program = '', ...args]: readonly string[]): boolean {
  return (
    ['watch', 'setsid', 'ionice', 'flock'].includes(program) ||
    (program === 'find' && args.some((arg) => /^-(exec|ok|delete)/.test(arg)))
  );
}
