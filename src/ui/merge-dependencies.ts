import { Refusal } from '../host/refusal.ts';
import type { TeamStore } from '../store/store.ts';
import type { MergeDependencies } from '../team/merge.ts';

const cancellation = new AbortController();
const runningMerges = new Set<Promise<unknown>>();

/** Calls `run`, which may perform the `merge` action, with the dependencies that the lower layers cannot import. */
export function withMergeDependencies<T>(
  store: TeamStore,
  onProgress: (text: string) => void,
  run: (mergeDependencies: MergeDependencies) => Promise<T>,
): Promise<T> {
  const running = run({
    checkMergedTree: async (commits, signal) =>
      (await import('../runner/merge-check.ts')).checkMergedTree(store, commits, signal),
    onProgress,
    signal: cancellation.signal,
  });
  runningMerges.add(running);
  return running.finally(() => runningMerges.delete(running));
}

/** Call it before the process exits. It resolves once every merge is either cancelled or complete. */
export async function cancelMerges(): Promise<void> {
  cancellation.abort(new Refusal('The merge was interrupted.'));
  await Promise.allSettled(runningMerges);
}
