import type { Member } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import { withdrawApprovals } from './approvals.ts';
import { stopSubagents } from './departures.ts';
import { clearDrafts } from './drafts.ts';
import { getMember, isGone, setMember } from './members.ts';
import { releaseHolds } from './tasks.ts';
import { USER } from './teams.ts';
import { closeOpenCalls } from './transcripts.ts';

/** Asks the runner to break off a member's turn. It then rests until it gets new mail. Returns whether it was working. */
export async function interrupt(tx: Tx, { name, state }: Member): Promise<boolean> {
  if (state !== 'working') return false;
  await setMember(tx, name, { interrupted: 1 });
  // The mail that it was answering would wake it again at once.
  await tx.db
    .updateTable('mail')
    .set({ wakes: 0 })
    .where('team', '=', tx.team)
    .where('state', '=', 'queued')
    .where('recipient', '=', name)
    .execute();
  tx.emit(USER, 'member.interrupted', `the user interrupts ${name}`, { name });
  return true;
}

/** Tidies up after a turn that the runner has broken off, so that no later turn runs its open calls. */
export async function closeBrokenTurn(tx: Tx, name: string, why: string): Promise<void> {
  await closeOpenCalls(tx, name, `Interrupted: ${why}.`);
  await withdrawApprovals(tx, { member: name, kind: 'permission' });
  await stopSubagents(tx, name);
  await releaseHolds(tx, name);
  await clearDrafts(tx, name);
  const member = await getMember(tx, name);
  if (!isGone(member)) await setMember(tx, name, { state: 'idle', lastText: null, retryAt: null });
  tx.emit(name, 'turn.ended', `${name} is idle`, { hasText: false });
}
