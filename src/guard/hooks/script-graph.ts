import { readFileSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Hook } from '../../config/hooks.ts';
import { isWithin } from '../../host/paths.ts';
import { hasCode } from '../../host/refusal.ts';
import {
  computesPaths,
  findsProjectByLocation,
  isShellText,
  listImportPaths,
  listMentionedPaths,
  loadsComputedCode,
  removeImports,
  SCRIPT_FILE,
  SHELL_FILE,
} from './script-text.ts';
import { findArgumentCalls, findShellCalls, PROJECT_ROOT, type ShellCall, type ShellCalls } from './shell-calls.ts';

/* The scripts that a hook or an MCP server can reach, in one version of the project. */

const MAX_ANALYSED_BYTES = 1_000_000;
const HOOKS_DIRECTORY = join(PROJECT_ROOT, '.claude/hooks');
/** Installed programs, which are not analysed. */
const INSTALLED_PATH = /^\/(usr|s?bin|nix|opt\/homebrew)\/|\/(node_modules|\.?venv)\//;
/** These may hold keys, so they are never copied into a worktree. */
const PRIVATE_FILE = /\/(settings[^/]*\.json|[^/]*\.env[^/]*)$/;

export const isInProject = (path: string) => isWithin(PROJECT_ROOT, path);

const matchesInProject = (pattern: RegExp) => (path: string) =>
  isInProject(path) && pattern.test(relative(PROJECT_ROOT, path));

/** The directories that belong to the agents' configuration, not to the project's code. */
const isConfigurationPath = matchesInProject(/^\.(claude|ropeteam)(\/|$)/);
const isToolingPath = matchesInProject(/^(\.[^/]+|scripts?|tools?|tooling|bin|ci|[^/]*hooks?)\//);
const isTestPath = matchesInProject(/^(tests?|spec)\/|\.(test|spec)\.\w+$/);
/** Code that a gate is there to run as the member wrote it. */
const isCodeUnderTest = (path: string) =>
  !SHELL_FILE.test(path) && (isTestPath(path) || matchesInProject(/^(src|lib|dist|build|out|target)\//)(path));

export interface ScriptCall {
  word: string;
  path: string;
  /** It may load the project's code relative to itself, so it runs from the worktree while it is unchanged. */
  prefersWorktree: boolean;
}

/** A command line or a script. Paths in the project start with `PROJECT_ROOT`. */
export interface ScriptNode {
  /** Set for shell text, whose calls can be redirected. */
  shellText?: string;
  calls: ScriptCall[];
  /** Loaded relative to the script's own path. */
  imports: string[];
  /** Scripts that it may run in a way that cannot be redirected. */
  mentions: string[];
  /** Directories from which it may run any script. */
  directories: string[];
  /** Files in the configuration directories that it names, and may look for in the worktree. */
  dataFiles?: string[];
  /** Run from a copy, it would judge that copy. */
  needsWorktree?: boolean;
  /** It imports the project's code by a relative path. Run from a copy, it would test that copy's code. */
  importsProjectCode?: boolean;
}

export interface ScriptGraph {
  /** Where `path` is on disk, in this graph's version of the project. */
  locate(path: string): string;
  analyseCommand(command: Pick<Hook, 'command' | 'args'>): ScriptNode;
  getScript(path: string): ScriptNode;
  /** `paths` and all the scripts that they reach. */
  listReachable(paths: string[]): string[];
}

function statPath(path: string) {
  try {
    return statSync(path);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG', 'EACCES')) return undefined;
    throw error;
  }
}

/** Undefined unless `path` is a regular file of at most `maxBytes`. */
export function readScript(path: string, maxBytes = Infinity): Buffer | undefined {
  const stats = statPath(path);
  return stats?.isFile() && stats.size <= maxBytes ? readFileSync(path) : undefined;
}

const listReferences = ({ calls, imports, mentions }: ScriptNode) => [
  ...calls.map(({ path }) => path),
  ...imports,
  ...mentions,
];

/**
 * `directory` has the version of the project to analyse. `sharedRoot` is the checkout if members edit it directly, so
 * that an absolute path into it counts as the project's.
 */
export function createScriptGraph(directory: string, sharedRoot?: string): ScriptGraph {
  const nodes = new Map<string, ScriptNode>();
  const sourcedPaths = new Set<string>();
  const locate = (path: string) => (isInProject(path) ? join(directory, relative(PROJECT_ROOT, path)) : path);
  const isFile = (path: string) => !!statPath(locate(path))?.isFile();
  const toProjectPath = (path: string) =>
    sharedRoot && isWithin(sharedRoot, path) ? join(PROJECT_ROOT, relative(sharedRoot, path)) : path;
  const isShellScript = (path: string) =>
    sourcedPaths.has(path) || isShellText(path, readScript(locate(path), MAX_ANALYSED_BYTES)?.toString() ?? '');

  /** The files that a call may run. A missing one counts where a member could add it as a hook's script. */
  function resolveCall({ paths: spelled, word, isShell }: ShellCall, isNested: boolean): string[] {
    const paths = spelled.map(toProjectPath);
    if (isShell) for (const path of paths) sourcedPaths.add(path);
    const existing = paths.filter((path) => isFile(path) && !(isNested && !isShell && isCodeUnderTest(path)));
    if (paths.some(isFile)) return existing;
    const isScript = isShell || SHELL_FILE.test(word) || (!isNested && (SCRIPT_FILE.test(word) || word.includes('/')));
    // `npx @scope/package` and `uv run tool` name no file.
    return paths
      .slice(0, 1)
      .filter((path) => (isScript && !word.startsWith('@')) || (isConfigurationPath(path) && /[./]/.test(word)));
  }

  function listNamedPaths(text: string, ownPath?: string): string[] {
    const bases = [PROJECT_ROOT, HOOKS_DIRECTORY, ...(ownPath ? [dirname(ownPath)] : [])];
    const paths = listMentionedPaths(text).flatMap((name) => bases.map((base) => resolve(base, name)));
    return [...new Set(paths)].filter((path) => isInProject(path) && path !== ownPath && !INSTALLED_PATH.test(path));
  }

  /** For text that runs something whose path is unknown: whatever it names, and the directories of hook scripts. */
  function findPossibleTargets(text: string, ownPath?: string): Pick<ScriptNode, 'mentions' | 'directories'> {
    const ownDirectories = ownPath && isInProject(ownPath) ? [dirname(ownPath)] : [];
    const named = listNamedPaths(text, ownPath);
    const isScript = (path: string) => (SCRIPT_FILE.test(path) && isToolingPath(path)) || isShellScript(path);
    const isHookDirectory = (path: string) => /hook/i.test(path) && statPath(locate(path))?.isDirectory();
    const directories = [HOOKS_DIRECTORY, ...ownDirectories, ...named.filter(isHookDirectory)];
    return {
      mentions: named.filter((path) => isFile(path) && isScript(path)),
      directories: computesPaths(text) ? [...new Set(directories.filter(isConfigurationPath))] : [],
    };
  }

  function toNode({ calls, isDynamic, inputs = [] }: ShellCalls, text: string, ownPath?: string): ScriptNode {
    const possible = isDynamic ? findPossibleTargets(text, ownPath) : { mentions: [], directories: [] };
    const node: ScriptNode = { calls: [], imports: [], ...possible };
    const resolved = calls.map((call) => ({ ...call, paths: resolveCall(call, !!ownPath) }));
    for (const { word, paths, isRelative } of resolved) {
      const [path] = paths;
      // A word is replaced everywhere, so it has to mean one file.
      const meanings = new Set(resolved.flatMap((other) => (other.word === word ? other.paths : [])));
      if (!path || meanings.size > 1) node.mentions.push(...paths);
      else {
        const isProjectCode = !isConfigurationPath(path) && (INSTALLED_PATH.test(path) || !isShellScript(path));
        node.calls.push({
          word,
          path,
          prefersWorktree: isProjectCode && (isRelative || !!sharedRoot || isTestPath(path)),
        });
      }
    }
    // A guard's own data is part of the guard. An input that is piped into a shell is among `mentions`.
    for (const { word, path } of inputs)
      if (isConfigurationPath(path) && isFile(path)) node.calls.push({ word, path, prefersWorktree: false });
    return node;
  }

  function analyseScript(path: string): ScriptNode {
    const bytes = INSTALLED_PATH.test(path) ? undefined : readScript(locate(path), MAX_ANALYSED_BYTES);
    if (!bytes || bytes.includes(0)) return { calls: [], imports: [], mentions: [], directories: [] };
    const text = bytes.toString();
    const needsWorktree = isInProject(path) && !isTestPath(path) && findsProjectByLocation(path, text);
    if (isShellScript(path))
      return { ...toNode(findShellCalls(text, path), text, path), shellText: text, needsWorktree };
    // What a script at the top of the project or a test imports is the project's code.
    const hasOwnModules = dirname(path) !== PROJECT_ROOT && !isCodeUnderTest(path);
    const isOwnModule = (target: string) =>
      isConfigurationPath(target) || (hasOwnModules && (isWithin(dirname(path), target) || isToolingPath(target)));
    const targets = listImportPaths(path, text);
    const imports = targets.filter(isOwnModule);
    const importsProjectCode = targets.some((target) => isInProject(target) && !isOwnModule(target) && isFile(target));
    const isDynamic = !isCodeUnderTest(path) && loadsComputedCode(text);
    const dataFiles = (text.includes('CLAUDE_PROJECT_DIR') ? listNamedPaths(text, path) : []).filter(
      (file) => isConfigurationPath(file) && isFile(file) && !SCRIPT_FILE.test(file) && !PRIVATE_FILE.test(file),
    );
    return {
      ...toNode({ calls: [], isDynamic }, removeImports(text), path),
      imports,
      dataFiles,
      needsWorktree,
      importsProjectCode,
    };
  }

  function getScript(path: string): ScriptNode {
    const node = nodes.get(path) ?? analyseScript(path);
    nodes.set(path, node);
    return node;
  }

  return {
    locate,
    getScript,
    analyseCommand: ({ command = '', args }) =>
      args
        ? toNode(findArgumentCalls([command, ...args]), [command, ...args].join(' '))
        : { ...toNode(findShellCalls(command), command), shellText: command },
    listReachable(paths) {
      const reachable = new Set(paths);
      for (const path of reachable) for (const next of listReferences(getScript(path))) reachable.add(next);
      return [...reachable];
    },
  };
}

/** The files of the checkout at `root` that `commands` can run, relative to it. */
export function listProjectScripts(
  root: string,
  commands: Pick<Hook, 'command' | 'args'>[],
  isShared = false,
): string[] {
  const graph = createScriptGraph(root, isShared ? root : undefined);
  return graph
    .listReachable(commands.flatMap((command) => listReferences(graph.analyseCommand(command))))
    .filter((path) => isInProject(path) && statPath(graph.locate(path))?.isFile())
    .map((path) => relative(PROJECT_ROOT, path));
}
