import { type Change, changesBetween, isAncestor } from '../git/commits.ts';
import { combineCommits } from '../git/merged-base.ts';
import { replayCommits } from '../git/replay.ts';
import type { Repository } from '../git/repository.ts';
import { paragraphs, some } from '../host/text.ts';
import { findApproval } from '../team/approvals.ts';
import type { Submission } from '../team/landing.ts';
import { ownBase } from '../team/own-work.ts';
import { listDroppedCommits, mergeOntoTip } from '../team/sync-merge.ts';
import { title } from '../team/tasks.ts';
import { getTeam, RUNTIME } from '../team/teams.ts';
import { type Candidate, gate } from './candidate.ts';
import type { Site } from './site.ts';

/** The files that only a rewritten commit had, and that `changes` does not delete from `onto`. */
async function listRestoredFiles(
  { store }: Site,
  repository: Repository,
  incoming: string,
  onto: string,
  changes: Change[],
): Promise<string[]> {
  const [first, ...others] = await listDroppedCommits(store, repository, onto, incoming);
  if (!first) return [];
  const listDeleted = async (from: string) =>
    (await changesBetween(repository, from, incoming)).flatMap(({ status, path }) => (status === 'D' ? path : []));
  const removedByUser = await listDeleted(await combineCommits(repository, [first, ...others]));
  const onBranch = new Set(await listDeleted(onto));
  const statuses = new Map(changes.map(({ path, status }) => [path, status]));
  return removedByUser.filter((path) => (statuses.has(path) ? statuses.get(path) !== 'D' : onBranch.has(path)));
}

/** A conflict resolution needs the user's approval to keep a file that the user removed by rewriting history. */
async function gateRestoredFiles(site: Site, task: Submission, paths: string[]): Promise<Candidate | undefined> {
  if (!paths.length) return undefined;
  const files = some(paths, 30);
  const key = `restored ${task.id} ${task.submittedAt}`;
  const answer = await findApproval(site.store, key);
  if (answer?.state === 'approved') return undefined;
  if (answer?.state === 'denied')
    return { refusal: paragraphs(`The user removed ${files} from the history. Delete each of them.`, answer.note) };
  const detail = `You removed ${files} by rewriting your history, and ${task.owner} has kept that content.\nApprove to keep it on the team's branch. Deny to have it deleted.`;
  return { question: { ...gate(task), key, title: `let ${title(task)} restore files that you removed`, detail } };
}

/** The commit makes the user's commits count as merged, so one that lacks their changes would undo them at `merge`. */
export async function droppedIncoming(
  site: Site,
  repository: Repository,
  task: Submission,
  onto: string,
  changes: Change[],
): Promise<Candidate | undefined> {
  if (!task.incoming) return undefined;
  const { store } = site;
  const restored = await listRestoredFiles(site, repository, task.incoming, onto, changes);
  const objection = await gateRestoredFiles(site, task, restored);
  if (objection) return objection;
  const { tree, conflicts } = await mergeOntoTip(store, repository, onto, task.incoming);
  const brought = (await changesBetween(repository, onto, tree)).map(({ path }) => path);
  const clean = new Set(brought.filter((path) => !conflicts.includes(path)));
  if (!clean.size || changes.some(({ path }) => clean.has(path))) return undefined;
  const files = some([...clean], 30);
  const key = `dropped ${task.id} ${task.submittedAt}`;
  const answer = await findApproval(store, key);
  if (answer?.state === 'approved') return undefined;
  if (answer?.state === 'denied') {
    const cause = `It leaves out the user's changes to ${files}. The task starts again from them: keep them.`;
    return { refusal: paragraphs(cause, answer.note), sync: 'reset' };
  }
  const detail = `Your commits change ${files} with no conflict, and ${task.owner} has kept none of that.\nApprove, and merging the team's branch undoes those changes. Deny to start the task again from your commits.`;
  return { question: { ...gate(task), key, title: `let ${title(task)} leave out your changes`, detail } };
}

export const parentsOf = (task: Submission, onto: string) => [onto, ...(task.incoming ? [task.incoming] : [])];

/** Whether `onto` has the commit of the sync `task`, and no commit that this sync drops. */
export async function isAlreadySynced(
  { store }: Site,
  repository: Repository,
  task: Submission,
  onto: string,
): Promise<boolean> {
  if (!(await isAncestor(repository, task.snapshot, onto))) return false;
  return !(await listDroppedCommits(store, repository, onto, task.incoming)).length;
}

/**
 * The parents of the commit that lands `task` on `onto`. A sync that drops rewritten commits rebases the branch: its
 * only parent is the team's own commits, replayed onto the user's.
 */
export async function createLandingParents(
  { store }: Site,
  repository: Repository,
  task: Submission,
  onto: string,
  signingTimeoutMs: number,
): Promise<string[]> {
  const { incoming } = task;
  if (!incoming || !(await listDroppedCommits(store, repository, onto, incoming)).length) return parentsOf(task, onto);
  const base = await ownBase(store, await getTeam(store), repository.gitDir);
  const { head, replacements } = await replayCommits(repository, { base, tip: onto, onto: incoming, signingTimeoutMs });
  const text = `the team's commits are rebased onto ${incoming.slice(0, 7)}; the branch was at ${onto}`;
  await store.write(async (tx) =>
    tx.emit(RUNTIME, 'branch.rebasing', text, { formerTip: onto, id: task.id, replacements }),
  );
  return [head];
}
