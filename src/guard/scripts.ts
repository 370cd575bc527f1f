import { basename, normalize } from 'node:path';
import type { Hook } from '../config/hooks.ts';
import { analyseShell } from './shell.ts';

const INTERPRETERS = /^((ba|da|z)?sh|node|bun|deno|uv|npx|python[\d.]*|ruby|perl|tsx|source|\.)$/;

/** The files that a command runs as scripts, as it spells them. */
export function scriptsRunBy(words: readonly string[]): string[] {
  const [program = '', ...args] = words;
  const script = INTERPRETERS.test(basename(program))
    ? args.find((arg) => !/^(run|tsx|-[eux]+)$/.test(arg))
    : undefined;
  return [...(program.includes('/') ? [program] : []), ...(script && !script.startsWith('-') ? [script] : [])];
}

export const PROJECT_VARIABLE = /\$\{?CLAUDE_PROJECT_DIR\}?/g;

function hookScriptWords({ command = '', args }: Pick<Hook, 'command' | 'args'>): string[] {
  return args
    ? scriptsRunBy([command, ...args])
    : analyseShell(command).commands.flatMap(({ words }) => scriptsRunBy(words));
}

/** The repository's own files that these hooks run, from its top. */
export function hookScripts(hooks: Hook[]): string[] {
  const paths = hooks.flatMap(hookScriptWords).map((word) => normalize(word.replace(PROJECT_VARIABLE, '.')));
  return [...new Set(paths.filter((path) => !/^([/~$]|\.\.)/.test(path)))];
}
