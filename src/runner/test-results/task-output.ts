// Separates the output of the tasks that npm, pnpm, Turborepo or concurrently ran for one command.
import { captureAll, splitBefore } from './test-run.ts';

export interface TaskOutput {
  /** The package or task, where the output has several. */
  name?: string;
  lines: string[];
}

/** For each tool that prefixes a task's lines: a line that declares a task, and the pattern of the prefix. */
const PREFIX_FORMATS = [
  { declaration: /^(\S+ \S+)\$ /, prefix: /^(\S+ \S+): ?/ }, // pnpm
  { declaration: /^([^\s:]+:\S+): cache (miss|hit|bypass)/, prefix: /^([^\s:]+:\S+):(?: |$)/ }, // Turborepo
  { declaration: /^\[([^\]]+)\] .* exited with code \w+$/, prefix: /^\[([^\]]+)\] ?/ }, // concurrently
];
const SCRIPT_HEADER = /^> (?:(\S+)@\S* )?[\w:.-]+(?: \/.*)?$/;
const FAILED_WORKSPACE = /^npm (?:error|ERR!) +(?:in )?workspace:? (@?[^@\s]+)/;

function splitByPrefix(lines: string[]): { prefixedTasks: TaskOutput[]; plainLines: string[] } {
  const formats = PREFIX_FORMATS.map(({ declaration, prefix }) => ({
    prefix,
    linesByTask: new Map(captureAll(lines, declaration).map((name): [string, string[]] => [name, []])),
  })).filter(({ linesByTask }) => linesByTask.size);
  const plainLines = lines.filter(
    (line) =>
      !formats.some(({ prefix, linesByTask }) => {
        const [text = '', name = ''] = prefix.exec(line) ?? [];
        return linesByTask.get(name)?.push(line.slice(text.length));
      }),
  );
  const prefixedTasks = formats.flatMap(({ linesByTask }) =>
    [...linesByTask].map(([name, lines]) => ({ name, lines })),
  );
  return { prefixedTasks, plainLines };
}

/** npm and pnpm start each script with `> package@version script` and `> command`. */
function splitByScriptHeader(lines: string[]): TaskOutput[] {
  const isHeader = (line: string, index: number) => SCRIPT_HEADER.test(line) && !!lines[index + 1]?.startsWith('> ');
  const sections = splitBefore(lines, (line, index) => index === 0 || isHeader(line, index));
  const packageNames = sections.map(([header = '']) => SCRIPT_HEADER.exec(header)?.[1]);
  const hasSeveralPackages = new Set(packageNames.filter(Boolean)).size > 1;
  return sections.map((section, index) => ({
    // The header of a package without a version has no name.
    name: (hasSeveralPackages ? packageNames[index] : undefined) ?? captureAll(section, FAILED_WORKSPACE)[0],
    lines: section,
  }));
}

export function splitTaskOutputs(lines: string[]): TaskOutput[] {
  const { prefixedTasks, plainLines } = splitByPrefix(lines);
  return [...splitByScriptHeader(plainLines), ...prefixedTasks];
}

/** Returns how many tasks failed according to the tool that ran them, or Infinity if it stopped at the first. */
export function countFailedTasks(lines: string[]): number {
  const hasLine = (pattern: RegExp) => lines.some((line) => pattern.test(line));
  const turboTasks = captureAll(lines, /^ *Failed: +(\S+#.*)$/).flatMap((list) => list.split(', '));
  if (turboTasks.length && !hasLine(/command finished with error, but continuing/)) return Infinity;
  if (hasLine(/^\W*ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL|^--> Sending SIG\w+ to other processes/)) return Infinity;
  return Math.max(
    turboTasks.length,
    new Set(captureAll(lines, FAILED_WORKSPACE)).size,
    Number(captureAll(lines, /^Summary: (\d+) fails, \d+ passes$/).at(-1) ?? 0),
    captureAll(lines, /^\[([^\]]+)\] .* exited with code (?!0$)\w+$/).length,
  );
}
