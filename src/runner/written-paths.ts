import { basename, join, relative, resolve } from 'node:path';
import { isGeneratedFile } from '../git/generated-paths.ts';
import { analyseShell } from '../guard/shell.ts';
import { isWithin } from '../host/paths.ts';
import type { ToolCallInput } from '../team/workspace.ts';

const MAX_DIRECTORY_CHANGES = 4;

/** The files that the command `words` creates. The last operand of `cp` or `mv` may be a file or a directory. */
function listOutputOperands([program = '', ...args]: string[]): string[] {
  const operands = args.filter((arg) => !arg.startsWith('-'));
  if (program === 'tee') return operands;
  const target = /^(cp|mv)$/.test(program) && operands.pop();
  return target ? [target, ...operands.map((source) => join(target, basename(source)))] : [];
}

/** The analysis does not order redirections and `cd`, so each path is resolved in every directory that the line enters. */
function listShellOutputs(source: string, root: string): string[] {
  const { commands, redirects } = analyseShell(source);
  const changes = commands.filter(({ words }) => words[0] === 'cd').slice(0, MAX_DIRECTORY_CHANGES);
  const directories = [root];
  for (const { words } of changes) directories.push(...directories.map((each) => resolve(each, words[1] ?? '')));
  return [
    ...redirects.flatMap(({ path, writes }) => (writes ? [path] : [])),
    ...commands.flatMap(({ words }) => listOutputOperands(words)),
  ]
    .filter((path) => !isGeneratedFile(path))
    .flatMap((path) => directories.map((directory) => resolve(directory, path)));
}

/** The paths, relative to `root`, that a Write, an Edit or a shell command names as its output. */
export function listWrittenPaths({ tool, input }: ToolCallInput, root: string): string[] {
  const { file_path: filePath, command } = input;
  const paths = new Set([
    ...(/^(Write|Edit)$/.test(tool) && typeof filePath === 'string' ? [resolve(root, filePath)] : []),
    ...(tool === 'Bash' && typeof command === 'string' ? listShellOutputs(command, root) : []),
  ]);
  return [...paths].flatMap((path) =>
    isWithin(root, path) && path !== root && !/[\0\n]/.test(path) ? [relative(root, path)] : [],
  );
}
