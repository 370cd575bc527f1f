import { join } from 'node:path';
import { commitTree } from './commits.ts';
import { git } from './git.ts';
import { quotePath } from './quoted-paths.ts';
import type { Repository } from './repository.ts';
import { withTemporaryDirectory } from './temporary-directory.ts';

export interface TreeEdits {
  /** These paths become what they are in `source`, or are deleted if it lacks them. */
  restored: string[];
  source: string;
  /** New text for regular files, by path. */
  rewritten: Map<string, string>;
}

/** Returns a child of `commit` with these edits. No worktree is touched. */
export async function commitTreeEdits(repository: Repository, commit: string, edits: TreeEdits): Promise<string> {
  const { restored, source, rewritten } = edits;
  const formatEntry = (mode: string, id: string, path: string) => `${mode} ${id}\t${quotePath(path)}`;
  const entries = restored.map((path) => formatEntry('0', '0'.repeat(commit.length), path));
  if (restored.length)
    entries.push(await git(repository, ['--literal-pathspecs', 'ls-tree', source, '--', ...restored]));
  for (const [path, text] of rewritten)
    entries.push(formatEntry('100644', await git(repository, ['hash-object', '-w', '--stdin'], text), path));
  return withTemporaryDirectory(async (directory) => {
    const staged = { gitDir: repository.gitDir, env: { GIT_INDEX_FILE: join(directory, 'index') } };
    await git(staged, ['read-tree', commit]);
    await git(staged, ['update-index', '--index-info'], `${entries.filter(Boolean).join('\n')}\n`);
    return commitTree(repository, await git(staged, ['write-tree']), [commit], 'Restored tests');
  });
}
