import type { Member, Task } from '../store/schema.ts';
import type { Snapshot } from './worktree-records.ts';

export interface ToolCallInput {
  tool: string;
  input: Record<string, unknown>;
}

/** Where a member works. Getting it ready overlaps with the model's request; tools wait for it. */
export interface Workspace {
  readonly folder: string;
  /** Resolves when the files are in place. `writes` says that the caller is about to change some. */
  forFiles(writes: boolean): Promise<void>;
  /** Resolves when the folder is also ready to build. The caller may change files until it calls the result. */
  forShell(): Promise<() => void>;
  /** Brings the files up to date for a turn that is starting. */
  prepare(member: Member): Promise<void>;
  /** Brings in the work that a task depends on, for a member that has claimed it in mid-turn. */
  catchUp(task: Task): Promise<void>;
  /** Records the files that a tool call writes, so that ignored ones count as the member's work. */
  recordToolCall?(call: ToolCallInput): Promise<void>;
  /** Records which lines the member is changing, if it may have changed any since the last time. */
  survey(): Promise<void>;
  snapshot(): Promise<Snapshot>;
  /** In the pool: records its files for the next push to the remote. */
  checkpoint(): Promise<void>;
  /** Saves the work that was taken from the member, and then clears the folder or removes it. */
  shelve(remove: boolean): Promise<void>;
}
