import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { registerHooks } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileFunction } from 'node:vm';
import { claudeFolder, readText } from '../config/files.ts';
import { isWithin, packageRoot } from '../host/paths.ts';
import { Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import type { Workflow } from '../team/teams.ts';
import type { AgentOptions } from './api.d.ts';
import { agent, log, parallel, phase, pipeline } from './calls.ts';

const META = /^(\s*)export(\s+const\s+meta\b)/m;

/** Nearest first, and the user's own last. */
function claudeFolders(folder: string, root: string): string[] {
  const above = folder !== root && isWithin(root, folder) ? claudeFolders(dirname(folder), root) : [];
  return [join(folder, '.claude/workflows'), ...(above.length ? above : [join(claudeFolder(), 'workflows')])];
}

export async function readScript(file: string): Promise<string> {
  const source = await readText(file);
  if (source === undefined) throw new Refusal(`The script ${file} is gone. Put it back, then resume.`);
  return source;
}

/** A path, or the name of one of Claude Code's workflows. `isFolders` says that the checkout chose the file. */
export async function findScript(name: string, folder: string, root: string) {
  const path = resolve(folder, name);
  if (existsSync(path) && (await stat(path)).isFile()) {
    if (!/\.m?[jt]s$/.test(path)) throw new Refusal(`${name} is no script. Name a .ts, .js, .mts or .mjs file.`);
    const source = await readScript(path);
    const format: Workflow['format'] = META.test(source) && !/^import\s/m.test(source) ? 'claude' : 'module';
    return { file: path, format, isFolders: false };
  }
  const folders = claudeFolders(folder, root).filter(existsSync);
  const files = (await Promise.all(folders.map(async (at) => (await readdir(at)).map((each) => join(at, each)))))
    .flat()
    .filter((file) => file.endsWith('.js'));
  const file = files.find((each) => basename(each, '.js') === name.replace(/^\//, ''));
  if (file) return { file, format: 'claude' as const, isFolders: !isWithin(claudeFolder(), file) };
  const known = files.length ? ` Workflows here: ${some(files.map((each) => basename(each, '.js')))}.` : '';
  throw new Refusal(`There is no file or workflow "${name}". Give the path of a script.${known}`);
}

/** Claude Code's `agent` may edit, and gives the bare answer or null. */
async function claudeAgent(prompt: string, given: AgentOptions & { agentType?: string } = {}): Promise<unknown> {
  const { schema, label, model, agentType: role } = given;
  const answer = await agent(prompt, { schema, label, model, role, land: true });
  return answer.status === 'done' ? answer.value : null;
}

function runClaudeScript(file: string, source: string, args: unknown): unknown {
  const globals = { agent: claudeAgent, parallel, pipeline, phase, log, args };
  const body = `return (async () => {${source.replace(META, '$1      $2')}\n})();`;
  return compileFunction(body, Object.keys(globals), { filename: file })(...Object.values(globals));
}

/** Whatever its folder's package.json says, the file is a module, and `ropeteam` in it is this very ropeteam. */
export async function importScript(file: string): Promise<unknown> {
  const url = pathToFileURL(file).href;
  const library = pathToFileURL(join(packageRoot(), 'bin/library.js')).href;
  registerHooks({
    resolve(specifier, context, next) {
      if (specifier === 'ropeteam') return { url: library, format: 'module', shortCircuit: true };
      if (specifier !== url) return next(specifier, context);
      return { url, format: file.endsWith('ts') ? 'module-typescript' : 'module', shortCircuit: true };
    },
  });
  return (await import(url)).default;
}

/** Runs a user's script to its end, and gives its result. */
export async function runScript({ file, format, args, folder }: Workflow, source: string): Promise<unknown> {
  if (folder && !existsSync(folder)) throw new Refusal(`${folder}, where the run was started, is gone`);
  if (folder) process.chdir(folder);
  if (format === 'claude') return runClaudeScript(file, source, args);
  const exported = await importScript(file);
  return typeof exported === 'function' ? exported(args) : exported;
}
