import { rmSync } from 'node:fs';
import { gitFailure, tryGit, type Where } from './git.ts';
import { formatPathInput, type StatusEntry, statFile } from './status.ts';

const MAX_ATTEMPTS = 10;

const isUnstable = ({ absolutePath, modifiedAtMs }: StatusEntry) => statFile(absolutePath)?.mtimeMs !== modifiedAtMs;

/**
 * Stages `files` in `index`. Git fails if a file vanishes or shrinks while it is read, as under a bundler in watch mode.
 * The next attempt then omits the untracked files that have changed since they were listed.
 */
export async function addFiles(index: Where, configFlags: string[], files: StatusEntry[], attempt = 1): Promise<void> {
  if (!files.length) return;
  const args = [...configFlags, 'update-index', '--add', '--remove', '--replace', '--stdin'];
  const result = await tryGit(index, args, formatPathInput(files));
  if (result.code === 0) return;
  const unstable = new Set(files.filter(isUnstable));
  if (!unstable.size || attempt === MAX_ATTEMPTS) throw gitFailure(args, result);
  const remaining = files.filter((file) => file.kind !== 'untracked' || !unstable.has(file));
  // A killed git leaves its lock on the private index.
  if (index.env?.GIT_INDEX_FILE) rmSync(`${index.env.GIT_INDEX_FILE}.lock`, { force: true });
  await addFiles(index, configFlags, remaining, attempt + 1);
}
