import { findAddedMarkers } from '../git/added-markers.ts';
import { type Change, changesBetween, commitTree, fileAt, type Merge } from '../git/commits.ts';
import { DISPLACED_SUFFIX, inspectConflicts } from '../git/conflicts.ts';
import type { Repository } from '../git/repository.ts';
import { isPrivate, workRef } from '../git/submodules.ts';
import { PLACEHOLDER_ADVICE } from '../host/placeholders.ts';
import { clip, inert, oneLine, paragraphs, some } from '../host/text.ts';
import { findApproval } from '../team/approvals.ts';
import { describeConflicts, formatConflictList, getConflictPath } from '../team/conflict-messages.ts';
import type { Submission } from '../team/landing.ts';
import { mergeOntoTip } from '../team/sync-merge.ts';
import { isBareSync, title } from '../team/tasks.ts';
import { worktreePath } from '../team/worktree.ts';
import { ASTRAY, UNCHANGED } from '../team/worktree-records.ts';
import { type Candidate, gate } from './candidate.ts';
import { gateFilesAnswer } from './gate-approval.ts';
import { passCommitHooks } from './git-hooks.ts';
import type { Site } from './site.ts';
import { droppedIncoming, isAlreadySynced, parentsOf } from './sync-candidate.ts';

function commitMessage({ team, id, kind, subject, result, owner }: Submission): string {
  const body = result && result.trim() !== subject && inert(clip(result, kind === 'changes' ? 2000 : 4000));
  return paragraphs(oneLine(subject, 200), body, `Ropeteam-Task: ${team}/${id}\nRopeteam-Member: ${owner}`);
}

/** Nothing is put back without the person's word: it may have been they who moved it. */
async function astray({ store }: Site, task: Submission): Promise<Candidate> {
  const key = `astray ${task.id} ${task.submittedAt}`;
  const answer = await findApproval(store, key);
  const cause = "Your worktree's HEAD has left the commit that it started from, so your changes cannot be told apart.";
  if (answer?.state === 'denied') return { refusal: paragraphs(`${cause} Put HEAD back.`, answer.note), sync: null };
  if (answer?.state === 'approved') {
    return {
      refusal: `${cause} They are saved under refs/ropeteam/, and the worktree is reset. Make them again, and leave HEAD alone.`,
      sync: 'reset',
    };
  }
  const detail = `HEAD in ${worktreePath(store, task.owner)} no longer descends from the commit that the work started from.\nApprove to save its files to a ref and start the task again from the tip. Deny to send it back as it is.`;
  return {
    question: { ...gate(task), key, title: `reset the worktree of ${title(task)}, whose HEAD was moved`, detail },
  };
}

/** Git would record only a pointer to a repository inside the worktree, and none of its files. */
async function strayRepositories(repository: Repository, commit: string, changes: Change[]): Promise<string[]> {
  const added = changes.flatMap(({ isRepository, status, path }) => (isRepository && status !== 'M' ? [path] : []));
  const modules = (added.length && (await fileAt(repository, commit, '.gitmodules'))) || '';
  return added.filter((path) => !modules.includes(path));
}

/** A pointer to a commit that only this machine has would break every other clone. */
async function submoduleWork({ team }: Site, changes: Change[]): Promise<Candidate | undefined> {
  for (const { path, ids } of changes.filter((change) => change.isRepository)) {
    const [before, after = ''] = ids.split(' ');
    if (await isPrivate(team.root, path, after))
      return {
        refusal: `It changes files inside the submodule ${path}, which is another repository, so they cannot land. The user's copy of it has them as ${workRef(after)}. Put ${path} back as it is in ${before}, and say in your result what has to change there.`,
      };
  }
  return undefined;
}

async function rejectConflicts(
  { store }: Site,
  repository: Repository,
  merge: Merge,
  commits: [string, string],
): Promise<Candidate> {
  const conflicts = await inspectConflicts(repository, merge, commits);
  const paths = some([...new Set(conflicts.map(getConflictPath))], 30);
  const lines = await describeConflicts(store, repository, conflicts, commits);
  return { refusal: `It conflicts with work that has landed, in ${paths}.\n${formatConflictList(lines)}` };
}

/** Merges a task's snapshot onto a commit, and applies the gates that come before the check. */
export async function buildCandidate(
  site: Site,
  repository: Repository,
  task: Submission,
  onto: string,
): Promise<Candidate> {
  if (task.snapshot === UNCHANGED && !task.incoming) return { commit: null, changes: [] };
  if (task.incoming) await site.mirror?.fetch();
  if (isBareSync(task) && (await isAlreadySynced(site, repository, task, onto))) return { commit: null, changes: [] };
  if (task.snapshot === ASTRAY) return astray(site, task);
  const submitted = task.snapshot === UNCHANGED ? onto : task.snapshot;
  const merge = await mergeOntoTip(site.store, repository, onto, submitted);
  if (merge.conflicts.length) return rejectConflicts(site, repository, merge, [onto, submitted]);
  const { tree } = merge;
  const message = commitMessage(task);
  const plain = await vet(site, repository, task, onto, { tree, message });
  if (!('message' in plain) || isBareSync(task)) return plain;
  const hooked = await passCommitHooks(site, repository, { commit: plain.commit, parent: onto, tree, message });
  if ('refusal' in hooked) return hooked;
  // What a hook has rewritten is members' work too.
  return hooked.tree === tree && hooked.message === message ? plain : vet(site, repository, task, onto, hooked);
}

/** Commits the tree, and applies the gates that need only the diff. */
async function vet(
  site: Site,
  repository: Repository,
  task: Submission,
  onto: string,
  { tree, message }: { tree: string; message: string },
): Promise<Candidate> {
  const [changes, { marked, masked }, commit] = await Promise.all([
    changesBetween(repository, onto, tree),
    findAddedMarkers(repository, onto, tree),
    commitTree(repository, tree, parentsOf(task, onto), message),
  ]);
  const candidate = { commit, changes, message };
  if (isBareSync(task)) return candidate;
  if (!changes.length && !task.incoming) return { commit: null, changes };
  if (marked.length) return { refusal: `It adds conflict markers, in ${some(marked, 30)}.` };
  if (masked.length)
    return { refusal: `It adds a "ropeteam-masked" placeholder, in ${some(masked, 30)}. ${PLACEHOLDER_ADVICE}` };
  const displaced = changes.flatMap(({ status, path }) =>
    status === 'A' && DISPLACED_SUFFIX.test(path) ? [path] : [],
  );
  if (displaced.length)
    return { refusal: `It adds ${some(displaced, 30)}, which git created for conflicts. Rename or delete each file.` };
  const nested = await strayRepositories(repository, commit, changes);
  if (nested.length)
    return { refusal: `${some(nested)} has a .git of its own, so its files would not land. Remove that .git.` };
  return (
    (await submoduleWork(site, changes)) ??
    (await droppedIncoming(site, repository, task, onto, changes)) ??
    (await gateFilesAnswer(site, repository, task, onto, commit, changes)) ??
    candidate
  );
}
