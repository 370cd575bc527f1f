import { Refusal } from '../host/refusal.ts';
import { commitTree, resolveCommit, treeOf } from './commits.ts';
import { git } from './git.ts';
import { findOperationInProgress, type Repository, type Tree } from './repository.ts';
import { withAllStaged } from './snapshots.ts';

/** The commit that a team starts from: `base`, or else the checkout as the user sees it. */
export async function startingCommit(repository: Repository, checkout: Tree, base?: string) {
  const commit = await resolveCommit(checkout, base ?? 'HEAD');
  if (!commit && base) throw new Refusal(`--base ${base} is not a commit here. Name a branch, a tag or a commit.`);
  if (!commit) {
    throw new Refusal(
      'This repository has no commits. Make one first: git add -A && git commit --allow-empty -m Start',
    );
  }
  if (base) return { commit, isDirty: false, omitted: [] };
  const operation = await findOperationInProgress(checkout);
  if (operation) throw new Refusal(`${operation} To start from a commit instead, pass --base REF.`);
  const [{ files, omitted }, committed] = await Promise.all([
    withAllStaged(repository, checkout, async (staged) => ({ ...staged, files: await git(staged, ['write-tree']) })),
    treeOf(checkout, commit),
  ]);
  if (files === committed) return { commit, isDirty: false, omitted };
  return { commit: await commitTree(repository, files, [commit], 'Uncommitted changes'), isDirty: true, omitted };
}
