import { type Merge, mergeFrom, treeOf } from './commits.ts';
import { git } from './git.ts';
import type { Repository } from './repository.ts';
import { publicCommit } from './signing.ts';

export interface ReplayRequest {
  /** The commits to replay are the first parents from `tip` back to `base`, without merge commits. */
  base: string;
  tip: string;
  onto: string;
  signingTimeoutMs?: number;
}

export interface ReplayResult {
  /** The last new commit. */
  head: string;
  /** The new commit for each original. `null` marks the commit that conflicts, and all later ones. */
  replacements: Record<string, string | null>;
}

/**
 * Cherry-picks commits with their authors and messages, without a working tree. It skips a commit that becomes empty,
 * and stops before the first one that conflicts.
 */
export async function replayCommits(repository: Repository, request: ReplayRequest): Promise<ReplayResult> {
  const { base, tip, onto, signingTimeoutMs } = request;
  const format = ['-z', '--no-show-signature', '--format=%H%n%an%n%ae%n%aI%n%B'];
  const range = ['--first-parent', '--no-merges', '--reverse', tip, `^${base}`, `^${onto}`, '--'];
  const replacements: ReplayResult['replacements'] = {};
  let head = onto;
  let hasConflict = false;
  for (const record of (await git(repository, ['log', ...format, ...range])).split('\0').filter(Boolean)) {
    const [commit = '', name, email, date, ...messageLines] = record.split('\n');
    const merge: Merge | undefined = hasConflict ? undefined : await mergeFrom(repository, `${commit}^`, head, commit);
    if (!merge || merge.conflicts.length) {
      hasConflict = true;
      replacements[commit] = null;
      continue;
    }
    const { tree } = merge;
    if (tree === (await treeOf(repository, head))) continue;
    const env = { ...repository.env, GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    head = await publicCommit({ ...repository, env }, tree, [head], messageLines.join('\n'), signingTimeoutMs);
    replacements[commit] = head;
  }
  return { head, replacements };
}
