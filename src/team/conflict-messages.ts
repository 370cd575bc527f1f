import { DISPLACED_SUFFIX, type InspectedConflict } from '../git/conflicts.ts';
import { git, type Where } from '../git/git.ts';
import { count, paragraphs } from '../host/text.ts';
import type { Scope } from '../store/store.ts';
import { tasksOf, title } from './tasks.ts';

const MAX_LISTED_CONFLICTS = 30;
const MAX_COMMITS_PER_CONFLICT = 3;

/** The path as the member knows it. */
export const getConflictPath = ({ path }: Pick<InspectedConflict, 'path'>) => path.replace(DISPLACED_SUFFIX, '');

/** The start of a conflict's line. It is the same in every message about that conflict. */
export function formatConflictHeading(conflict: InspectedConflict): string {
  const kind = conflict.kind === 'binary' ? 'binary (or -merge attribute)' : conflict.kind;
  return `- ${getConflictPath(conflict)}: ${kind} conflict`;
}

/** Names the tasks whose commits in `range` changed `paths`. */
async function describeAuthors(scope: Scope, where: Where, range: string, paths: string[]): Promise<string> {
  const args = ['--literal-pathspecs', 'rev-list', '--first-parent', `-${MAX_COMMITS_PER_CONFLICT}`, range, '--'];
  const commits = (await git(where, [...args, ...paths])).split('\n').filter(Boolean);
  if (!commits.length) return 'the team branch';
  const tasks = await tasksOf(scope)
    .select(['id', 'subject', 'owner', 'commit'])
    .where('commit', 'in', commits)
    .execute();
  const describeCommit = (commit: string) => {
    const task = tasks.find((each) => each.commit === commit);
    return task ? `${title(task)} by ${task.owner}` : `commit ${commit.slice(0, 10)}`;
  };
  return commits.map(describeCommit).join(' and ');
}

function describeWorktreeState({ path, hasMarkers, mergedBlob, ours, theirs }: InspectedConflict): string {
  if (hasMarkers) return 'The file has conflict markers.';
  if (!mergedBlob) return 'Check where each file belongs.';
  const version = mergedBlob === theirs?.blob ? 'your version' : mergedBlob === ours?.blob ? 'their version' : 'a mix';
  if (DISPLACED_SUFFIX.test(path))
    return `The worktree has ${version} of the file as ${getConflictPath({ path })}~COMMIT; rename or delete that.`;
  return `The worktree has only ${version} at this path.`;
}

/** One line for each conflict: its kind, the other task, the state of the worktree, and both versions. */
export async function describeConflicts(
  scope: Scope,
  where: Where,
  conflicts: InspectedConflict[],
  [ours, theirs]: [string, string],
): Promise<string[]> {
  return Promise.all(
    conflicts.map(async (conflict, index) => {
      const heading = formatConflictHeading(conflict);
      if (index >= MAX_LISTED_CONFLICTS) return `${heading}.`;
      const authors = await describeAuthors(scope, where, `${theirs}..${ours}`, conflict.relatedPaths);
      const summary = `${heading} with ${authors}. ${describeWorktreeState(conflict)}`;
      if (conflict.hasMarkers && conflict.kind === 'content') return summary;
      const otherPaths = conflict.relatedPaths.filter(
        (path) => getConflictPath({ path }) !== getConflictPath(conflict),
      );
      const formatVersion = (command?: string) => (command ? `\`${command}\`` : 'no file at this path');
      return [
        summary,
        ...(otherPaths.length ? [`  It also involves: ${otherPaths.join(', ')}`] : []),
        `  Your version: ${formatVersion(conflict.showTheirs)}`,
        `  Their version: ${formatVersion(conflict.showOurs)}`,
      ].join('\n');
    }),
  );
}

/** Joins the lines of `describeConflicts` and adds the instruction. */
export function formatConflictList(lines: string[]): string {
  const omittedCount = lines.length - MAX_LISTED_CONFLICTS;
  return paragraphs(
    lines.slice(0, MAX_LISTED_CONFLICTS).join('\n'),
    omittedCount > 0 && `There are ${count(omittedCount, 'more conflict')}.`,
    'Keep what both sides meant. Each file lands exactly as you leave it in the worktree.',
  );
}
