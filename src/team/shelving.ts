import type { TeamStore } from '../store/store.ts';
import { setTask, tasksInWorktree, tasksOf } from './tasks.ts';
import { forgetChanges } from './touches.ts';
import type { Saved, WorktreeFiles } from './worktree-files.ts';

/** Saves the work of tasks that were taken from a member, so that whoever gets them next starts from it. */
export async function saveLeftTasks(
  store: TeamStore,
  name: string,
  worktree?: WorktreeFiles,
): Promise<Saved | undefined> {
  const taken = await tasksOf(store).select(['id', 'saved']).where('leftWith', '=', name).orderBy('id').execute();
  // Work at the gates may yet be refused, when its owner is no longer there to have it back.
  const left = [...taken, ...(await tasksInWorktree(store, name)).filter((task) => task.snapshot)];
  const saved = await worktree?.saveWork({ all: left.length > 0, label: left[0] && `task-${left[0].id}` });
  await store.write(async (tx) => {
    await forgetChanges(tx, name);
    for (const task of left) await setTask(tx, task.id, { leftWith: null, saved: saved?.commit ?? task.saved });
  });
  return saved;
}
