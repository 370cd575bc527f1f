import type { ClaudeTask } from '../config/claude-tasks.ts';
import { MOST } from '../config/limits.ts';
import { Refusal } from '../host/refusal.ts';
import { clip, oneLine } from '../host/text.ts';
import type { Tx } from '../store/store.ts';
import { addDependency } from '../team/dependencies.ts';
import { createTask } from '../team/task-edits.ts';
import { completeTask } from '../team/task-states.ts';
import { USER } from '../team/teams.ts';

export interface Imported {
  added: number;
  /** Links that were left out, such as cycles, which Claude Code allows. */
  notes: string[];
}

/** Adds a Claude Code task list. Its owners are gone, so open tasks become pending for anyone. Importing again adds only new ones. */
export async function importTasks(tx: Tx, list: string, tasks: ClaudeTask[]): Promise<Imported> {
  const ids = new Map<string, number>();
  const open = new Set<string>();
  let added = 0;
  for (const { id, subject, description, status } of tasks) {
    const { task, isNew } = await createTask(tx, USER, {
      subject: oneLine(subject, MOST.subject),
      description: clip(description, MOST.text),
      key: `claude:${list}:${id}`,
    });
    ids.set(id, task.id);
    if (!isNew) continue;
    added++;
    if (status === 'completed') await completeTask(tx, { ...task, kind: 'checklist' }, { commit: null, verdict: null });
    else open.add(id);
  }
  const notes = new Set<string>();
  const links = tasks.flatMap(({ id, blockedBy, blocks }) => [
    ...blockedBy.map((other) => [id, other]),
    ...blocks.map((other) => [other, id]),
  ]);
  for (const [waiter = '', blocker = ''] of links.filter(([waiter = '']) => open.has(waiter))) {
    try {
      const [from, to] = [ids.get(waiter), ids.get(blocker)];
      if (!from || !to) throw new Refusal('The list has no such task.');
      await addDependency(tx, from, to);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      notes.add(`Left out that ${waiter} waits for ${blocker}. ${error.message}`);
    }
  }
  return { added, notes: [...notes] };
}
