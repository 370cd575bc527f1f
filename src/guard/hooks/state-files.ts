import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { SCRIPT_FILE } from './script-text.ts';

/** What Claude Code loads from `.claude`. A member may be writing such a file while a hook runs. */
const CONFIGURATION_PATH =
  /^\.claude\/(agents|commands|skills|rules|workflows|output-styles|worktrees|settings[^/]*\.json|CLAUDE[^/]*\.md)$|\/node_modules$/;

/** The files under the worktree's `.claude` that can be a hook's logs or caches, relative to `worktree`. */
export async function listStateFiles(worktree: string, directory = '.claude'): Promise<string[]> {
  // A directory that is missing or unreadable has nothing that git could stage.
  const entries = await readdir(join(worktree, directory), { withFileTypes: true }).catch(() => []);
  const lists = entries.map((entry) => {
    const path = join(directory, entry.name);
    if (CONFIGURATION_PATH.test(path) || path.includes('\n')) return [];
    return entry.isDirectory() ? listStateFiles(worktree, path) : SCRIPT_FILE.test(path) ? [] : [path];
  });
  return (await Promise.all(lists)).flat();
}
