import { formatSizedFile } from '../git/size-limits.ts';
import { paragraphs, some } from '../host/text.ts';
import type { Scope, Tx } from '../store/store.ts';
import { formatConflictList } from './conflict-messages.ts';
import { eventData } from './events.ts';
import { isSubmission, refuse } from './landing.ts';
import { notify } from './mail.ts';
import { getTask, tasksOf } from './tasks.ts';
import { RUNTIME } from './teams.ts';
import type { ExcludedFiles, Snapshot } from './worktree-records.ts';

/** What a member wrote and a submission lacks. The owner is told, and the report names it. */

export async function notifyOfExcludedFiles(tx: Tx, name: string, files: Required<ExcludedFiles>): Promise<void> {
  const { ignoredPaths, oversized } = files;
  const body = paragraphs(
    ignoredPaths.length &&
      `Git ignores ${some(ignoredPaths, 20)}, so that will not land and the check will not see it. If it is part of your work, move it, or add a negated pattern ("!path") to .gitignore.`,
    oversized.length &&
      `${some(oversized.map(formatSizedFile), 20)} is too large for git, so that will not land and the check will not see it. Delete it, or if it is part of your work, track it with Git LFS.`,
  );
  await notify(tx, name, body, { quiet: true });
}

/** Rejects the submitted task `id` for a conflict that its owner has not been told of. Otherwise records what it lacks. */
export async function reviewOmissions(tx: Tx, id: number, { conflicts = [], oversized = [] }: Snapshot): Promise<void> {
  const task = conflicts.length || oversized.length ? await getTask(tx, id) : undefined;
  if (!task || !isSubmission(task)) return;
  const rejections = (await eventData(tx, ['task.refused'])).filter((rejection) => rejection.id === id);
  const unannounced = conflicts.filter(({ heading }) => !rejections.some(({ cause }) => `${cause}`.includes(heading)));
  if (unannounced.length) {
    const list = formatConflictList(unannounced.map(({ description }) => description));
    return refuse(tx, task, `It has unresolved conflicts with work that has landed.\n${list}`, null);
  }
  const risks = [
    ...conflicts.map(({ risk }) => risk),
    ...oversized.map((file) => `landed without ${task.owner}'s ${formatSizedFile(file)}, which is too large for git`),
  ];
  tx.emit(RUNTIME, 'work.omitted', `task ${id} is submitted without a part of ${task.owner}'s work`, {
    id,
    snapshot: task.snapshot,
    risks,
  });
}

const selectStrings = (value: unknown) => (Array.isArray(value) ? value.map(String) : []);

/** The report's lines about what members wrote and the branch lacks. `landedPaths` are the files that the team changed. */
export async function describeOmittedWork(scope: Scope, landedPaths: string[]): Promise<string[]> {
  const events = await eventData(scope, ['work.omitted', 'work.saved', 'work.unsaved']);
  if (!events.length) return [];
  const completed = await tasksOf(scope).select(['id', 'snapshot']).where('status', '=', 'completed').execute();
  const omitted = events
    .filter((event) => completed.some(({ id, snapshot }) => id === event.id && snapshot === event.snapshot))
    .flatMap(({ id, risks }) => selectStrings(risks).map((risk) => `Task ${id} ${risk}.`));
  const landed = new Set(landedPaths);
  // A later event of a member replaces an earlier one for the same path.
  const ignored = new Map(
    events.flatMap(({ name, ref, repository, ignoredPaths }) =>
      selectStrings(ignoredPaths).flatMap((path) =>
        landed.has(path)
          ? []
          : [[`${name} ${path}`, { ref: repository ? `${ref} of the worker's ${repository}` : ref, path }] as const],
      ),
    ),
  );
  const ignoredLines = [...Map.groupBy(ignored.values(), ({ ref }) => ref)].map(
    ([ref, files]) =>
      `Files that were written but did not land, because git ignores them: ${some(files.map(({ path }) => path))} (saved in ${ref})`,
  );
  const unsaved = [...new Set(events.flatMap(({ paths }) => selectStrings(paths)))];
  const unsavedLine = `Ignored by git and too large to save, so \`clean\` keeps the worktree: ${some(unsaved)}`;
  return [...new Set(omitted), ...ignoredLines, ...(unsaved.length ? [unsavedLine] : [])];
}
