import { createHash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { relative, resolve } from 'node:path';
import * as z from 'zod';
import { decidePath } from '../../../guard/decide-path.ts';
import { realTarget } from '../../../guard/paths.ts';
import { isWithin } from '../../../host/paths.ts';
import { ifExists, Refusal } from '../../../host/refusal.ts';
import type { ToolContext } from './tool.ts';

const LARGEST_FILE_MB = 64;

export const pathInput = z.string().min(1, 'is empty').max(4096);

/** The real path of a file, once the workspace is ready for this use of it. */
export async function readyPath(context: ToolContext, given: string, writes: boolean): Promise<string> {
  await context.workspace.forFiles(writes);
  const path = realTarget(resolve(context.workspace.folder, given));
  // A link may have been swapped while the call waited for a hook or the person.
  const decision = decidePath(await context.guard.policy(), path, writes);
  if (decision.kind === 'deny') throw new Refusal(decision.reason);
  return path;
}

/** A file's bytes, or undefined if there is none. */
export async function loadFile(path: string): Promise<Buffer | undefined> {
  const info = await ifExists(stat(path));
  if (!info) return undefined;
  if (!info.isFile()) throw new Refusal(`${path} is not a file. List a folder with Glob.`);
  if (info.size > LARGEST_FILE_MB * 2 ** 20)
    throw new Refusal(`${path} is over ${LARGEST_FILE_MB} MB. Search it with Grep.`);
  return readFile(path);
}

export const hashOf = (bytes: Uint8Array) => createHash('sha1').update(bytes).digest('base64');

export const shownPath = ({ workspace: { folder } }: ToolContext, path: string) =>
  isWithin(folder, path) ? relative(folder, path) : path;
