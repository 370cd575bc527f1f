import { basename, dirname, join, normalize } from 'node:path';
import { matchesWildcards } from '../config/rules.ts';
import { packageScripts } from '../config/usual-check.ts';
import { fileAt } from '../git/commits.ts';
import { git, splitNul, type Where } from '../git/git.ts';
import { once } from '../host/serial.ts';
import { scriptsRunBy } from './scripts.ts';
import { analyseShell } from './shell.ts';
import { isTestSource } from './test-files.ts';

/** Follows the check command to the package scripts, script files and makefiles that it runs, at any depth. */

type Scripts = Record<string, string | undefined>;

const SCRIPT_RUNNER = /^(npm|pnpm|yarn|bun|turbo|lerna|nx|npm-run-all2?|run-[sp]|concurrently)$/;
const OTHER_PACKAGES =
  /^(turbo|lerna|nx|workspaces?|recursive|-[rwCF]|-ws|--(workspaces?|recursive|filter|prefix|dir|cwd)(=.*)?)$/;
export const MAKEFILES = ['GNUmakefile', 'makefile', 'Makefile'];
const HARNESS_PATH =
  /(^|\/)(scripts?|tools|ci)\/|(^|[/._-])(tests?|specs?|checks?|lint|verify|validate|run(ner)?)([/._-]|$)/i;

export const isMakefile = (path: string) => MAKEFILES.includes(basename(path)) || path.endsWith('.mk');

/** The script names or patterns that one command may run, each with its `pre` and `post` script. */
function listScriptPatterns(words: string[]): string[] {
  const start = words.findIndex((word) => SCRIPT_RUNNER.test(basename(word)) || word === '--run');
  const operands = start < 0 ? [] : words.slice(start + 1).filter((word) => !word.startsWith('-'));
  return operands
    .map((word) => word.replace(/^(npm|pnpm|yarn|bun):/, '').replace(/^(t|tst)$/, 'test'))
    .filter((name) => /^\w/.test(name))
    .flatMap((name) => [`pre${name}`, name, `post${name}`]);
}

const selectScripts = (patterns: Iterable<string>, scripts: Scripts) =>
  Object.keys(scripts).filter((name) => [...patterns].some((pattern) => matchesWildcards(pattern, name)));

export interface SourceTree {
  readFile(path: string): Promise<string | undefined>;
  listManifests(): Promise<string[]>;
}

export const openSourceTree = (where: Where, commit: string): SourceTree => ({
  readFile: (path) => fileAt(where, commit, path),
  listManifests: once(async () =>
    splitNul(await git(where, ['ls-tree', '-r', '-z', '--name-only', commit])).filter(
      (path) => basename(path) === 'package.json',
    ),
  ),
});

export interface CheckScripts {
  /** The text of each script file and makefile, by path. It is empty if the file does not exist. */
  files: Map<string, string>;
  packageScripts: { name: string; command: string }[];
  /** For each package.json that the check uses, the patterns of the scripts that it runs. */
  manifests: Map<string, Set<string>>;
}

/** Whether a script that matches `patterns` differs. A package that had none of them is still free to add them. */
export function hasChangedScripts(patterns: Set<string>, oldManifest?: string, newManifest?: string): boolean {
  const [before, after] = [packageScripts(oldManifest), packageScripts(newManifest)];
  const names = selectScripts(patterns, { ...before, ...after });
  return names.some((name) => before[name]) && names.some((name) => before[name] !== after[name]);
}

/** Drops a computed directory, such as `$(dirname "$0")/` or `$ROOT/`. */
const stripComputedPrefix = (word: string) => word.replace(/^.*(\$\w+|[)}`])"?\//, '');

/**
 * A script file also runs the program under test, which members must be free to edit. Returns whether `path` is instead
 * a part of the check: by its name, or as a shell script whose output `source` does not capture.
 */
function isHarnessFile(path: string, source: string): boolean {
  const isCaptured = (line: string) => {
    const [before = '', after] = line.split(basename(path));
    return after !== undefined && (/(\$\([^)]*|`[^`]*)$/.test(before) || /^[^|&;]*(\|(?!\|)| > ?[^\s&/])/.test(after));
  };
  return HARNESS_PATH.test(path) || (/\.(ba|z)?sh$/.test(path) && !source.split('\n').some(isCaptured));
}

export async function findCheckScripts(command: string, tree: SourceTree): Promise<CheckScripts> {
  const result: CheckScripts = { files: new Map(), packageScripts: [], manifests: new Map() };

  async function visitFile(path: string, directory: string): Promise<void> {
    if (result.files.has(path) || /^(\/|\.\.)/.test(path)) return;
    const text = (await tree.readFile(path)) ?? '';
    result.files.set(path, text);
    if (isMakefile(path)) {
      for (const [, included = ''] of text.matchAll(/^-?include +(\S+)/gm))
        await visitFile(join(directory, included), directory);
      for (const [, recipe = ''] of text.matchAll(/^\t[@+-]*(.+)/gm))
        await visitCommand(recipe.replaceAll('$(MAKE)', 'make'), [directory], true);
    } else if (/^#!.*sh\b/.test(text) || /^[^.]*$|\.(ba|z)?sh$/.test(basename(path))) {
      await visitCommand(text, [directory, dirname(path)], true);
    }
  }

  async function visitPackage(manifest: string, patterns: string[]): Promise<void> {
    const known = result.manifests.get(manifest) ?? new Set();
    const added = patterns.filter((pattern) => !known.has(pattern));
    if (!added.length) return;
    result.manifests.set(manifest, known.union(new Set(added)));
    const scripts = packageScripts(await tree.readFile(manifest));
    for (const name of selectScripts(added, scripts)) {
      result.packageScripts.push({ name, command: `${scripts[name]}` });
      await visitCommand(`${scripts[name]}`, [dirname(manifest)]);
    }
  }

  async function visitCommand(source: string, startDirectories: string[], isInFile = false): Promise<void> {
    const directories = new Set(startDirectories);
    for (const { words } of analyseShell(source).commands) {
      const [program = '', operand = '.'] = words;
      if (/^(cd|pushd)$/.test(program) && directories.size < 16)
        for (const directory of [...directories]) directories.add(join(directory, stripComputedPrefix(operand)));
      const patterns = listScriptPatterns(words);
      const files = scriptsRunBy(words).map(stripComputedPrefix);
      for (const directory of directories) {
        // Members are meant to edit a test file, even one that is run directly.
        for (const path of files.filter((file) => !file.startsWith('/')).map((file) => join(directory, file)))
          if (!isTestSource(path) && (!isInFile || isHarnessFile(path, source))) await visitFile(path, directory);
        if (program === 'make') {
          const readFlag = (flag: string) => (words.includes(flag) ? words[words.indexOf(flag) + 1] : undefined);
          const makeDirectory = normalize(join(directory, readFlag('-C') ?? '.'));
          for (const name of [readFlag('-f') ?? MAKEFILES].flat())
            await visitFile(join(makeDirectory, name), makeDirectory);
        }
        if (!directory.startsWith('..')) await visitPackage(join(directory, 'package.json'), patterns);
      }
      if (patterns.length && words.some((word) => OTHER_PACKAGES.test(word)))
        for (const manifest of await tree.listManifests()) await visitPackage(manifest, patterns);
    }
  }

  await visitCommand(command, ['.']);
  return result;
}
