import { clip, paragraphs, quoted } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { Scope } from '../store/store.ts';
import { blockersOf } from './dependencies.ts';
import { filesOf, title } from './tasks.ts';

const RESULTS_ROOM = 40_000;

/** A task's whole text, with the results of the tasks that it waited for. */
export async function describeTask(scope: Scope, task: Task): Promise<string> {
  const blockers = await blockersOf(scope, task.id);
  const room = Math.max(200, Math.floor(RESULTS_ROOM / blockers.length));
  const before = blockers.map((blocker) => {
    const line = `- ${title(blocker)}: ${blocker.status}`;
    return blocker.result ? `${line}\n${quoted(clip(blocker.result, room))}` : line;
  });
  const files = filesOf(task);
  return paragraphs(
    `Task ${task.id}, from ${task.author}: ${task.subject}`,
    task.description,
    files.length && `Files: ${files.join(', ')}`,
    task.check && `It must also pass: ${task.check}`,
    before.length && `It comes after:\n${before.join('\n')}`,
  );
}
