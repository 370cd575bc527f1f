import { randomUUID } from 'node:crypto';
import { constants, existsSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { filesUnder } from '../../config/files.ts';
import type { Hook } from '../../config/hooks.ts';
import { isWithin } from '../../host/paths.ts';
import { Refusal } from '../../host/refusal.ts';
import { digest } from '../../host/text.ts';
import { realTarget } from '../paths.ts';
import { PROJECT_VARIABLE } from '../scripts.ts';
import { isInProject, readScript, type ScriptCall, type ScriptGraph, type ScriptNode } from './script-graph.ts';
import { SCRIPT_FILE } from './script-text.ts';
import { PROJECT_ROOT, replaceShellWords } from './shell-calls.ts';

/*
 * Hooks run outside the sandbox, so they never run a member's version of a script. Where shell text names a script, the
 * word is replaced with a variable that leads to the starting snapshot's version. A script that is reached in any other way runs
 * from the worktree, and only after it has been compared with the snapshot.
 */

const REWRITTEN_PREFIX = '.ropeteam-pinned.';

/** A script that has to run from the worktree differs from the snapshot. */
export class ModifiedScriptError extends Refusal {
  constructor(path: string) {
    super(
      `${relative(PROJECT_ROOT, path)} differs from its version at the team's start, and a hook or an MCP server would run it outside the sandbox. Restore it, or leave that change to the user.`,
    );
  }
}

export interface PinningContext {
  /** Analyses the snapshot. */
  graph: ScriptGraph;
  worktree: string;
  /** Whether git ignores this path of the worktree, so that a file placed there does not land. */
  isIgnored(relativePath: string): Promise<boolean>;
  excludeFromCommits(relativePaths: string[]): Promise<void>;
}

export interface PinnedCommand {
  argv: string[];
  /** The variables that the replaced words refer to. */
  env: Record<string, string>;
  /** Copies in the worktree, which the caller deletes when the command has ended. */
  temporaryPaths: string[];
}

type Command = Pick<Hook, 'command' | 'args'> & Partial<Pick<Hook, 'event'>>;

const getVariableName = ({ path, prefersWorktree }: ScriptCall) =>
  `ROPETEAM_SCRIPT_${digest(`${prefersWorktree} ${path}`).slice(0, 12)}`;

const isExecutable = (path: string) => !!(statSync(path).mode & constants.S_IXUSR);

const rewrites = new WeakMap<ScriptNode, ReturnType<typeof replaceShellWords>>();

function rewriteShellText(node: ScriptNode) {
  const calls = node.calls.filter(({ path }) => isInProject(path));
  const replacements = new Map(calls.map((call) => [call.word, `"$${getVariableName(call)}"`]));
  const rewrite = rewrites.get(node) ?? replaceShellWords(node.shellText ?? '', replacements);
  rewrites.set(node, rewrite);
  return rewrite;
}

/** Resolves the scripts of one command against the present state of the worktree. */
class ScriptPinner {
  readonly env: Record<string, string> = {};
  /** The content of each temporary copy, by its path in the worktree. */
  readonly #copies = new Map<string, { original: string; text: string | Buffer }>();
  readonly #context: PinningContext;
  readonly #isHook: boolean;
  /** It judges a call and not the code, so it must not import a member's code. */
  readonly #isGuard: boolean;
  readonly #snapshotPaths = new Map<string, string>();

  constructor(context: PinningContext, isHook: boolean, { event }: Command) {
    this.#context = context;
    this.#isHook = isHook;
    this.#isGuard = event === 'PreToolUse' || event === 'PermissionRequest';
  }

  #locateInWorktree = (path: string) => join(this.#context.worktree, relative(PROJECT_ROOT, path));

  #isUnchanged(path: string): boolean {
    if (!isInProject(path)) return true;
    const [original, current] = [this.#context.graph.locate(path), this.#locateInWorktree(path)];
    // A checkout may convert line endings.
    const readNormalized = (file: string) => readScript(file)?.toString('latin1').replaceAll('\r\n', '\n');
    const text = readNormalized(original);
    if (text !== readNormalized(current)) return false;
    // A guard that cannot start blocks nothing.
    return text === undefined || !isExecutable(original) || isExecutable(current);
  }

  /** Whether a symbolic link, which a member may have made, would redirect a write to this path of the worktree. */
  #isRedirected(target: string): boolean {
    const { worktree } = this.#context;
    return realTarget(target) !== join(realpathSync(worktree), relative(worktree, target));
  }

  /** A worktree lacks the checkout's ignored scripts, so one that has to run from there is copied in. */
  async #installIfIgnored(path: string): Promise<void> {
    const { graph, isIgnored } = this.#context;
    const [source, target] = [graph.locate(path), this.#locateInWorktree(path)];
    if (!isInProject(path) || existsSync(target) || !existsSync(source)) return;
    if (this.#isRedirected(target) || !(await isIgnored(relative(PROJECT_ROOT, path)))) return;
    await mkdir(dirname(target), { recursive: true });
    await copyFile(source, target, constants.COPYFILE_FICLONE);
  }

  async #verifyDirectory(directory: string, shouldInstall: boolean, callerPath?: string): Promise<void> {
    const listScripts = async (location: string) =>
      (await filesUnder(location))
        .filter(
          (file) =>
            !basename(file).startsWith(REWRITTEN_PREFIX) &&
            !/\/(node_modules|worktrees)\//.test(file.slice(location.length)),
        )
        .filter((file) => SCRIPT_FILE.test(file) || isExecutable(file))
        .map((file) => join(directory, relative(location, file)));
    if (shouldInstall)
      for (const path of await listScripts(this.#context.graph.locate(directory))) await this.#installIfIgnored(path);
    const modified = (await listScripts(this.#locateInWorktree(directory))).find(
      (path) => path !== callerPath && !this.#isUnchanged(path),
    );
    if (modified) throw new ModifiedScriptError(modified);
  }

  async #verifyDirectories(
    { directories, dataFiles = [], shellText = '' }: ScriptNode,
    ownPath?: string,
  ): Promise<void> {
    for (const path of dataFiles) await this.#installIfIgnored(path);
    // Only a glob can reach a script that the text does not name.
    for (const directory of directories)
      await this.#verifyDirectory(directory, /hook\S*\/\*/i.test(shellText), ownPath);
  }

  /** For scripts that run as they are in the worktree: they, and all that they reach, must be unchanged. */
  async #verify(paths: string[]): Promise<void> {
    const { graph } = this.#context;
    for (const path of graph.listReachable(paths)) {
      await this.#installIfIgnored(path);
      if (!this.#isUnchanged(path)) throw new ModifiedScriptError(path);
      await this.#verifyDirectories(graph.getScript(path));
    }
  }

  /** The path from which the snapshot's version runs: that of a rewritten copy, if it calls other scripts. */
  async #pinToSnapshot(path: string): Promise<string> {
    const { graph } = this.#context;
    const known = this.#snapshotPaths.get(path);
    if (known) return known;
    const [node, original] = [graph.getScript(path), graph.locate(path)];
    const { text, replacedWords } = rewriteShellText(node);
    // A linked directory may lead to the user's own files, where nothing is written.
    const canRewrite =
      replacedWords.size > 0 && isWithin(realpathSync(graph.locate(PROJECT_ROOT)), realTarget(dirname(original)));
    const pinned = canRewrite ? join(dirname(original), REWRITTEN_PREFIX + basename(original)) : original;
    this.#snapshotPaths.set(path, pinned);
    if (canRewrite && readScript(pinned)?.toString() !== text) {
      writeFileSync(`${pinned}.tmp`, text, { mode: statSync(original).mode });
      renameSync(`${pinned}.tmp`, pinned);
    }
    await this.pinReferences(node, canRewrite ? replacedWords : new Set(), path);
    return pinned;
  }

  async #resolveCall({ path, prefersWorktree }: ScriptCall): Promise<string> {
    const { graph } = this.#context;
    const { needsWorktree, importsProjectCode } = graph.getScript(path);
    const dependsOnLocation = this.#isHook && (needsWorktree || (importsProjectCode && !this.#isGuard));
    if (!dependsOnLocation && !prefersWorktree) return this.#pinToSnapshot(path);
    const isUnchanged =
      existsSync(graph.locate(path)) && graph.listReachable([path]).every((each) => this.#isUnchanged(each));
    if (!isUnchanged) return dependsOnLocation ? this.#pinToWorktree(path) : this.#pinToSnapshot(path);
    await this.#verify([path]);
    return this.#locateInWorktree(path);
  }

  /** The path of a temporary copy of the snapshot's version, in the script's own directory of the worktree. */
  async #pinToWorktree(path: string): Promise<string> {
    const [node, original] = [this.#context.graph.getScript(path), this.#context.graph.locate(path)];
    const [known] = [...this.#copies].find(([, copy]) => copy.original === original) ?? [];
    if (known) return known;
    const target = join(dirname(this.#locateInWorktree(path)), `${REWRITTEN_PREFIX}${randomUUID()}.${basename(path)}`);
    if (this.#isRedirected(target)) throw new ModifiedScriptError(path);
    const { text, replacedWords } = rewriteShellText(node);
    this.#copies.set(target, { original, text: node.shellText ? text : readFileSync(original) });
    // Its imports resolve in the worktree.
    await this.#verify(node.imports);
    await this.pinReferences({ ...node, imports: [] }, replacedWords, path);
    return target;
  }

  /** Writes the temporary copies, and returns their paths. */
  async writeCopies(): Promise<string[]> {
    const { worktree, excludeFromCommits } = this.#context;
    const paths = [...this.#copies.keys()];
    await excludeFromCommits(paths.map((path) => relative(worktree, path)));
    for (const [path, { original, text }] of this.#copies) {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text, { flag: 'wx', mode: statSync(original).mode });
    }
    return paths;
  }

  /** Sets the variable of each call whose word is in `replacedWords`, and verifies whatever else `node` can run. */
  async pinReferences(node: ScriptNode, replacedWords: Set<string>, ownPath?: string): Promise<void> {
    const unpinned = [...node.mentions];
    for (const call of node.calls) {
      if (replacedWords.has(call.word)) this.env[getVariableName(call)] = await this.#resolveCall(call);
      else unpinned.push(call.path);
    }
    for (const path of node.imports) {
      if (isInProject(path)) await this.#pinToSnapshot(path);
      else unpinned.push(path);
    }
    await this.#verify(unpinned);
    await this.#verifyDirectories(node, ownPath);
  }
}

/**
 * How to start `command` so that it runs only the snapshot's scripts. Throws `ModifiedScriptError` if that is not
 * possible. Only a hook judges the worktree, so any other program can always start from the snapshot.
 */
export async function pinCommand(context: PinningContext, command: Command, isHook: boolean): Promise<PinnedCommand> {
  const pinner = new ScriptPinner(context, isHook, command);
  const node = context.graph.analyseCommand(command);
  if (!command.args) {
    const { text, replacedWords } = rewriteShellText(node);
    await pinner.pinReferences(node, replacedWords);
    return { argv: ['bash', '--norc', '-c', text], env: pinner.env, temporaryPaths: await pinner.writeCopies() };
  }
  const words = [command.command ?? '', ...command.args];
  const calls = new Map(
    node.calls.flatMap((call) => (isInProject(call.path) && words.includes(call.word) ? [[call.word, call]] : [])),
  );
  await pinner.pinReferences(node, new Set(calls.keys()));
  const argv = words.map((word) => {
    const call = calls.get(word);
    return (call && pinner.env[getVariableName(call)]) || word.replace(PROJECT_VARIABLE, () => context.worktree);
  });
  return { argv, env: pinner.env, temporaryPaths: await pinner.writeCopies() };
}
