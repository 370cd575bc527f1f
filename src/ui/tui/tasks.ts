import { count } from '../../host/text.ts';
import type { TaskView } from '../../team/status.ts';
import { taskRows } from '../cli/views.ts';
import { fit, padded, safe, widest } from './lines.ts';
import { accent, bad, dim, good, type Paint, plain } from './theme.ts';

/** In the order in which they earn a place in a short list. */
const LOOKS: Record<TaskView['status'], [rank: number, mark: string, colour: Paint]> = {
  failed: [0, '✗', bad],
  in_progress: [1, '▸', accent],
  pending: [2, '○', dim],
  completed: [3, '✓', good],
  deleted: [4, ' ', dim],
};

export const progressOf = (tasks: TaskView[]) =>
  `${tasks.filter((task) => task.status === 'completed').length}/${count(tasks.length, 'task')}`;

/** The tasks with their owners, stages and blockers, in at most `most` lines. */
export function drawTasks(tasks: TaskView[], most: number, width: number): string[] {
  if (!tasks.length) return [dim('  No tasks yet.')];
  const chosen = tasks
    .toSorted((a, b) => LOOKS[a.status][0] - LOOKS[b.status][0])
    .slice(0, tasks.length > most ? most - 1 : most)
    .sort((a, b) => Number(a.id) - Number(b.id));
  // A row says how its blockers stand, so they go along, and the rest of a large board does not.
  const blockers = new Set(chosen.flatMap((task) => task.blockedBy));
  const rows = taskRows([...chosen, ...tasks.filter(({ id }) => blockers.has(id))]);
  const shown = chosen.map(({ status }, index) => ({ look: LOOKS[status], row: (rows[index] ?? []).map(safe) }));
  const [ids = 0, stages = 0, owners = 0, subjects = 0] = [0, 1, 2, 3].map((n) =>
    widest(shown.map(({ row }) => row[n] ?? '')),
  );
  const lines = shown.map(
    ({ look: [, mark, colour], row: [id = '', stage = '', owner = '', subject = '', notes = ''] }) => {
      const title = (stage === 'completed' ? dim : plain)(
        padded(subject, Math.min(subjects, Math.floor(width * 0.42))),
      );
      const columns = [title, padded(owner, Math.min(owners, 16)), padded(colour(stage), stages), dim(notes)];
      return fit(`  ${colour(mark)} ${dim(`#${id}`.padEnd(ids + 1))} ${columns.join('  ').trimEnd()}`, width);
    },
  );
  const missing = tasks.length - shown.length;
  return missing ? [...lines, dim(`    … ${count(missing, 'more task')} (/tasks)`)] : lines;
}
