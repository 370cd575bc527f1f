import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { text as readAll } from 'node:stream/consumers';
import picomatch from 'picomatch';
import * as z from 'zod';
import { isUnreadable } from '../../../guard/decide-path.ts';
import { childEnvironment, maskAcrossCut } from '../../../host/environment.ts';
import { startChild } from '../../../host/processes.ts';
import { Refusal } from '../../../host/refusal.ts';
import { ripgrepPath } from '../../../host/ripgrep.ts';
import { oneLine } from '../../../host/text.ts';
import globText from './descriptions/glob.md';
import grepText from './descriptions/grep.md';
import { pathInput, readyPath, shownPath } from './files.ts';
import { defineTool, type Output, type ToolContext } from './tool.ts';

const TIMEOUT_MS = 60_000;
const USUAL_LINES = 200;

interface Search {
  args: string[];
  /** Ripgrep prints bare paths, rather than lines that start with one. Either way a NUL ends the path. */
  pathsOnly: boolean;
  keeps?(path: string): boolean;
  offset?: number;
  limit: number;
}

async function* records(stream: NodeJS.ReadableStream, pathsOnly: boolean): AsyncGenerator<string> {
  if (!pathsOnly) return yield* createInterface({ input: stream, crlfDelay: Infinity });
  yield* (await readAll(stream)).split('\0').filter(Boolean);
}

/** Ripgrep cuts a long line, possibly inside a secret. */
function maskCutLine(line: string): string {
  const index = line.search(/ \[\.\.\. (omitted end of long line|\d+ more match(es)?)\]$/);
  return index < 0 ? line : maskAcrossCut(line.slice(0, index), line.slice(index)).join('');
}

/** Links are not followed, and files that a Read rule denies are left out. */
async function search(context: ToolContext, { args, pathsOnly, keeps, offset = 0, limit }: Search): Promise<Output> {
  const { folder } = context.workspace;
  const policy = await context.guard.policy();
  const files = new Set<string>();
  const enough = new AbortController();
  const deadline = AbortSignal.timeout(TIMEOUT_MS);
  const signal = AbortSignal.any([context.signal, enough.signal, deadline]);
  const common = ['--no-config', '--hidden', '--glob=!.git', '--null', '--sort=path'];
  const child = startChild([ripgrepPath(), ...common, ...args], { cwd: folder, env: childEnvironment(), signal });
  child.stdin.end();
  const errors = readAll(child.stderr);
  const lines: string[] = [];
  for await (const record of records(child.stdout, pathsOnly)) {
    const [file = '', rest] = record.split('\0');
    const path = resolve(folder, file);
    if ((!pathsOnly && rest === undefined) || isUnreadable(policy, path) || keeps?.(path) === false) continue;
    const shown = shownPath(context, path);
    if (!pathsOnly) files.add(shown);
    if (lines.push(rest === undefined ? shown : `${shown}:${maskCutLine(rest)}`) > offset + limit) break;
  }
  const isCut = lines.length > offset + limit;
  if (isCut) enough.abort();
  child.stdout.resume();
  const [code, stderr] = await Promise.all([child.ended, errors]);
  context.signal.throwIfAborted();
  if (deadline.aborted) throw new Refusal('The search took over a minute. Narrow it with a path.');
  if (code > 1 && !lines.length && !stderr.includes('No files were searched')) throw new Refusal(oneLine(stderr, 500));
  const note = isCut ? [`[there are more than these ${limit}; narrow the search]`] : [];
  return {
    text: [...lines.slice(offset, offset + limit), ...note].join('\n') || 'Nothing matches.',
    files: [...files],
  };
}

export const glob = defineTool({
  name: 'Glob',
  description: globText,
  input: z.object({ pattern: pathInput, path: pathInput.optional() }),
  overlaps: () => true,
  async run({ pattern, path = '.' }, context) {
    const scanned = picomatch.scan(pattern);
    const base = await readyPath(context, resolve(context.workspace.folder, path, scanned.base), false);
    const matches = picomatch(scanned.glob || '**', { dot: true, basename: !pattern.includes('/') });
    const keeps = (file: string) => !scanned.glob || matches(relative(base, file));
    if (!existsSync(base)) return { text: 'Nothing matches.' };
    return search(context, { args: ['--files', '--', base], pathsOnly: true, keeps, limit: USUAL_LINES });
  },
});

const lineCount = z.coerce.number().int().min(0).max(10_000).optional();

export const grep = defineTool({
  name: 'Grep',
  description: grepText,
  input: z.object({
    pattern: z.string().min(1, 'is empty').max(10_000),
    path: pathInput.optional(),
    glob: pathInput.optional(),
    type: pathInput.optional(),
    output_mode: z
      .enum(['files_with_matches', 'content', 'count'], 'must be files_with_matches, content or count')
      .optional(),
    '-i': z.boolean().optional(),
    '-A': lineCount,
    '-B': lineCount,
    '-C': lineCount,
    multiline: z.boolean().optional(),
    head_limit: lineCount,
    offset: lineCount,
  }),
  overlaps: () => true,
  async run(input, context) {
    const { output_mode: mode = 'files_with_matches' } = input;
    const args = [
      { files_with_matches: '--files-with-matches', content: '--line-number', count: '--count' }[mode],
      '--with-filename',
      '--max-columns=500',
      '--max-columns-preview',
      input['-i'] && '--ignore-case',
      input.multiline && '--multiline',
      input.multiline && '--multiline-dotall',
      input.glob && `--glob=${input.glob}`,
      input.type && `--type=${input.type}`,
      ...(['-C', '-A', '-B'] as const).map((flag) => input[flag] && `${flag}${input[flag]}`),
      `--regexp=${input.pattern}`,
      '--',
      await readyPath(context, input.path ?? '.', false),
    ].filter((arg) => typeof arg === 'string');
    const limit = input.head_limit || USUAL_LINES;
    return search(context, { args, pathsOnly: mode === 'files_with_matches', offset: input.offset, limit });
  },
});
