import { lstatSync, type PathLike, type Stats } from 'node:fs';
import { hasCode } from '../host/refusal.ts';
import { git, type Where } from './git.ts';
import { unquotePath } from './quoted-paths.ts';
import type { Tree } from './repository.ts';

/** A path at which the working tree differs from the index. */
export interface StatusEntry {
  kind: 'modified' | 'deleted' | 'untracked' | 'repository';
  path: string;
  /** The path as a line for `--stdin`. */
  quotedPath: string;
  absolutePath: Buffer;
  sizeBytes: number;
  modifiedAtMs: number;
  /** The blob in the index, for a regular file whose mode is unchanged. */
  indexBlob?: string;
}

export interface Status {
  entries: StatusEntry[];
  /** Ignored files, and ignored directories with a trailing slash. */
  ignored: string[];
}

const GITLINK_MODE = '160000';
/** "dirty" keeps git from running inside a submodule, under settings that a member may have written. */
const STATUS_FLAGS = [
  '--porcelain=v2',
  '--untracked-files=all',
  '--ignored=matching',
  '--ignore-submodules=dirty',
  '--no-renames',
];

/** Returns undefined if `path` does not exist, also where a file has replaced one of its directories. */
export function statFile(path: PathLike): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, 'ENOTDIR')) return undefined;
    throw error;
  }
}

export function createEntry(
  tree: Tree,
  kind: StatusEntry['kind'],
  printedPath: string,
  indexBlob?: string,
): StatusEntry {
  const quotedPath = printedPath.replace(/\/("?)$/, '$1');
  const pathBytes = unquotePath(quotedPath);
  const absolutePath = Buffer.concat([Buffer.from(`${tree.path}/`), pathBytes]);
  const info = kind === 'deleted' ? undefined : statFile(absolutePath);
  const [sizeBytes, modifiedAtMs] = [info?.size ?? 0, info?.mtimeMs ?? 0];
  return { kind, path: `${pathBytes}`, quotedPath, absolutePath, sizeBytes, modifiedAtMs, indexBlob };
}

function parseTrackedLine(tree: Tree, line: string): StatusEntry | undefined {
  const fields = line.split(' ');
  if (fields[0] === 'u')
    return createEntry(tree, fields[6] === '000000' ? 'deleted' : 'modified', fields.slice(10).join(' '));
  const [type, states = '', , , indexMode = '', fileMode, , indexBlob] = fields;
  const path = fields.slice(8).join(' ');
  if (type !== '1' || states.endsWith('.')) return undefined;
  if (states.endsWith('D')) return createEntry(tree, 'deleted', path);
  if (fileMode === GITLINK_MODE && indexMode !== GITLINK_MODE) return createEntry(tree, 'repository', path);
  return createEntry(tree, 'modified', path, indexMode === fileMode && /^100/.test(indexMode) ? indexBlob : undefined);
}

/** Compares the files with the index, and writes no object. `configFlags` are `-c` options for git. */
export async function readStatus(tree: Tree & Where, configFlags: string[]): Promise<Status> {
  const output = await git(tree, [...configFlags, '-c', 'core.quotePath=true', 'status', ...STATUS_FLAGS]);
  const status: Status = { entries: [], ignored: [] };
  for (const line of output.split('\n')) {
    if (line.startsWith('! ')) status.ignored.push(`${unquotePath(line.slice(2))}`);
    // With all untracked files listed, only a nested repository is listed as a directory.
    else if (line.startsWith('? '))
      status.entries.push(createEntry(tree, /\/"?$/.test(line) ? 'repository' : 'untracked', line.slice(2)));
    else {
      const entry = parseTrackedLine(tree, line);
      if (entry) status.entries.push(entry);
    }
  }
  return status;
}

/** The paths of `entries` as input for a `--stdin` option. */
export const formatPathInput = (entries: Pick<StatusEntry, 'quotedPath'>[]) =>
  entries.map(({ quotedPath }) => `${quotedPath}\n`).join('');
