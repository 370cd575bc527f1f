import type { Change } from '../git/commits.ts';
import type { Member } from '../store/schema.ts';
import type { NewApproval } from '../team/approvals.ts';
import type { Submission } from '../team/landing.ts';

/** Work that cannot land yet. `sync` is what the owner's worktree needs, where that is not the usual. */
export type Blocked = { refusal: string; sync?: Member['sync'] } | { question: NewApproval };

export type Candidate =
  | { commit: string; changes: Change[]; message: string }
  /** The task adds nothing. */
  | { commit: null; changes: Change[] }
  | Blocked;

export const gate = ({ id, owner }: Submission) => ({ kind: 'gate' as const, member: owner, task: id });
