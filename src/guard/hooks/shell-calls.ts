import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, resolve } from 'node:path';
import { forEachChild, parse, type SyntaxNode } from 'unbash';
import { analyseShell } from '../shell.ts';

/* Finds the scripts that shell text runs, by evaluating the usual ways of spelling their paths. */

/** Stands for the top of the project in the paths of this module, since each member has its own worktree. */
export const PROJECT_ROOT = '/<project>';

const SHELL = /^((ba|da|z|k)?sh|source|\.)$/;
const INTERPRETER = /^(node|bun|bunx|deno|uv|npx|python[\d.]*|ruby|perl|php|tsx|ts-node|pwsh|g?awk)$/;
/** Arguments between an interpreter and its script: flags, subcommands and a second interpreter. */
const LEADING_ARGUMENT = /^([-+].*|run|pipefail|tsx|ts-node|python[\d.]*)$/;
const FLAG_WITH_VALUE = /^--(import|loader|require|with|python|project|directory|env-file)$|^-r$/;
const INLINE_CODE_FLAG = /^(-[cemp]|--(eval|print))$/;
const INLINE_FILE_USE = /["']\.\/|\.claude|\.(sh|py|[cm]?js)\b/;
const FILE_READER = /^(cat|jq|yq|e?grep|rg|head|tail|sed|g?awk|cut|sort)$/;

const OWN_PATH = String.raw`"?\$(?:0|\{0\}|BASH_SOURCE|\{BASH_SOURCE(?:\[0\])?(?::-\$0)?\})"?`;
const OWN_DIRECTORY = new RegExp(
  String.raw`\$\(\s*dirname (?:-- )?(?:${OWN_PATH}|"?\$\((?:realpath|readlink -f) ${OWN_PATH}\)"?)\s*\)|\$\{(?:0|BASH_SOURCE(?:\[0\])?)%/\*\}`,
  'g',
);
const CANONICAL_DIRECTORY = /\$\(\s*cd (?:-[-P] )?([^&;$]+?)\s*(?:[&2]?>[^;]*?)?(?:&&|;)\s*pwd(?: -P)?\s*\)/g;
const GIT_TOP_LEVEL = /\$\(\s*git rev-parse --show-toplevel[^()]*\)/g;
const VARIABLE = /\$(\w+)|\$\{(\w+)(?::?[-=?][^{}]*)?\}/g;

export interface ShellCall {
  /** The script's word, without its quotes. */
  word: string;
  /** The absolute paths that it may mean. A relative word has one for each directory that the text changes into. */
  paths: string[];
  isRelative: boolean;
  /** A shell reads it, whatever its name and first line. */
  isShell: boolean;
}

export interface ShellCalls {
  calls: ShellCall[];
  /** The text also runs something whose path is not known here. */
  isDynamic: boolean;
  /** The files that it reads by an absolute path, such as a guard's list of patterns. */
  inputs?: { word: string; path: string }[];
}

type Expand = (word: string) => string | undefined;

function listNodes(node: SyntaxNode, nodes: SyntaxNode[] = []): SyntaxNode[] {
  nodes.push(node);
  forEachChild(node, (child) => void listNodes(child, nodes));
  return nodes;
}

/** Returns a function that gives a word's value, or undefined if only the running shell knows it. */
function createExpander(nodes: SyntaxNode[], scriptPath?: string): Expand {
  const variables = new Map<string, string | undefined>([['HOME', homedir()]]);
  function expand(word: string): string | undefined {
    const value = word
      .replace(/^~(?=\/)/, homedir)
      .replace(OWN_DIRECTORY, (text) => (scriptPath ? dirname(scriptPath) : text))
      .replace(GIT_TOP_LEVEL, PROJECT_ROOT)
      .replace(/\$\(pwd\)|\$PWD\b|\$\{PWD\}/g, '.')
      .replace(VARIABLE, (text, plain?: string, braced = '') =>
        (plain ?? braced) === 'CLAUDE_PROJECT_DIR' ? PROJECT_ROOT : (variables.get(plain ?? braced) ?? text),
      )
      .replace(CANONICAL_DIRECTORY, (_, directory: string) => directory.replaceAll('"', ''));
    return /[$`*?]/.test(value) ? undefined : value;
  }
  for (const node of nodes) {
    if (node.type !== 'Assignment') continue;
    const value = node.value.type === 'Word' && !node.append ? expand(node.value.value) : undefined;
    // Which of two different values holds depends on the control flow.
    variables.set(node.name, variables.has(node.name) && variables.get(node.name) !== value ? undefined : value);
  }
  return expand;
}

/** The words of one command that name scripts. An undefined entry stands for code that is not in a file. */
function selectScriptWords([program = '', ...args]: readonly string[], expand: Expand): (string | undefined)[] {
  const value = expand(program);
  const name = basename(value ?? '');
  if (value === undefined || name === 'eval') return [undefined];
  const ownWords = value.includes('/') ? [program] : [];
  if (!SHELL.test(name) && !INTERPRETER.test(name)) return ownWords;
  const index = args.findIndex((arg, at) => !LEADING_ARGUMENT.test(arg) && !FLAG_WITH_VALUE.test(args[at - 1] ?? ''));
  const flags = args.slice(0, index < 0 ? undefined : index);
  const preloaded = flags.filter((arg) => arg.startsWith('./') || arg.includes('$'));
  // `analyseShell` lists the commands in a shell's `-c` text.
  if (SHELL.test(name) && flags.some((flag) => /^-\w*c/.test(flag))) return ownWords;
  if (flags.some((flag) => /^--(test|version)$/.test(flag))) return ownWords;
  const isInline = !SHELL.test(name) && flags.some((flag) => INLINE_CODE_FLAG.test(flag));
  if (!isInline) return [...ownWords, ...preloaded, args[index]];
  const loadsFile = flags.includes('-m') || INLINE_FILE_USE.test(args[index] ?? '');
  return [...ownWords, ...preloaded, ...(loadsFile ? [undefined] : [])];
}

function findCalls(commands: (readonly string[])[], expand: Expand): ShellCalls {
  const result: ShellCalls = { calls: [], isDynamic: false };
  // A `cd` may be in a subshell or a branch, so every earlier directory stays possible.
  let directories = [PROJECT_ROOT];
  let isDirectoryKnown = true;
  for (const words of commands) {
    if (/^(cd|pushd)$/.test(words[0] ?? '')) {
      const target = expand(words.findLast((word) => !word.startsWith('-')) ?? '');
      if (target === undefined) isDirectoryKnown = false;
      else
        directories = [...new Set([...directories.map((each) => resolve(each, target)), ...directories])].slice(0, 16);
    }
    for (const word of selectScriptWords(words, expand)) {
      const value = word === undefined ? undefined : expand(word);
      const isRelative = !!value && !isAbsolute(value);
      if (!value || (isRelative && !isDirectoryKnown)) result.isDynamic = true;
      if (!word || !value) continue;
      const paths = [...new Set(directories.map((directory) => resolve(directory, value)))];
      result.calls.push({
        word,
        paths,
        isRelative,
        isShell: word !== words[0] && SHELL.test(basename(words[0] ?? '')),
      });
    }
  }
  return result;
}

/** `scriptPath` is the file that has the text, if it is not a command line. */
export function findShellCalls(text: string, scriptPath?: string): ShellCalls {
  const { commands, guesses, redirects, opaque } = analyseShell(text);
  if (opaque && /too (deeply|many)|more than/.test(opaque)) return { calls: [], isDynamic: true };
  const expand = createExpander(listNodes(parse(text)), scriptPath);
  const { calls, isDynamic } = findCalls(
    commands.map(({ words }) => words),
    expand,
  );
  const inputs = [
    ...commands.flatMap(({ words: [program = '', ...args] }) => (FILE_READER.test(program) ? args : [])),
    ...redirects.flatMap(({ path, writes }) => (writes ? [] : [path])),
  ].flatMap((word) => {
    const path = expand(word);
    return path && isAbsolute(path) ? [{ word, path: resolve(path) }] : [];
  });
  // What a launcher such as `env` or `xargs` starts is only a guess, so it cannot be replaced.
  return { calls, inputs, isDynamic: isDynamic || guesses.length > 0 || !!opaque?.includes('not parse') };
}

/** The same for a program that is started with no shell. */
export function findArgumentCalls(argv: readonly string[]): ShellCalls {
  const inline =
    SHELL.test(basename(argv[0] ?? '')) && /^-\w*c/.test(argv[1] ?? '') ? findShellCalls(argv[2] ?? '') : undefined;
  const { calls, isDynamic } = findCalls([argv], createExpander([]));
  return { calls: [...calls, ...(inline?.calls ?? [])], isDynamic: isDynamic || !!inline?.isDynamic };
}

/**
 * Replaces each word of `text` that is a key of `replacements`, except in a string comparison or a `case` pattern.
 * Returns the new text and the words that were found: one inside a quoted `sh -c` text is not.
 */
export function replaceShellWords(text: string, replacements: Map<string, string>) {
  const replacedWords = new Set<string>();
  let [result, offset] = ['', 0];
  const nodes = replacements.size ? listNodes(parse(text)) : [];
  const casePatterns = new Set(
    nodes.flatMap((node) => (node.type === 'CaseItem' ? node.pattern.map(({ pos }) => pos) : [])),
  );
  const words = nodes.filter((node) => node.type === 'Word').filter(({ pos }) => !casePatterns.has(pos));
  for (const { value, text: source, pos, end } of words.sort((a, b) => a.pos - b.pos)) {
    const replacement = replacements.get(value);
    if (!replacement || pos < offset || text.slice(pos, end) !== source) continue;
    if (/=\s+$/.test(text.slice(Math.max(0, pos - 4), pos)) || /^\s+[!=]?=\s/.test(text.slice(end, end + 6))) continue;
    result += text.slice(offset, pos) + replacement;
    offset = end;
    replacedWords.add(value);
  }
  return { text: result + text.slice(offset), replacedWords };
}
