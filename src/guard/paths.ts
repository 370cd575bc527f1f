import { readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { hasCode, Refusal } from '../host/refusal.ts';

const MOST_LINKS = 40;

/** Where a path leads once every link is followed, even if its last parts, or a link's target, do not exist yet. */
export function realTarget(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (links > MOST_LINKS || !hasCode(error, 'ENOENT', 'ENOTDIR'))
      throw new Refusal(`Cannot resolve the path ${path}.`);
  }
  const entry = join(realTarget(dirname(path), links), basename(path));
  let target: string;
  try {
    target = readlinkSync(entry);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EINVAL')) return entry;
    throw error;
  }
  return realTarget(resolve(dirname(entry), target), links + 1);
}
