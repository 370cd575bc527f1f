import { MOST } from '../config/limits.ts';
import type { Mail, Member } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import { hasTasksToCome } from './dispatch.ts';
import { notify, queuedMail } from './mail.ts';
import { setMember } from './members.ts';
import { LEAD, USER } from './teams.ts';

type Waiting = Pick<Mail, 'recipient' | 'kind' | 'sender' | 'urgent'> & { last: number };

export async function wakingMail(tx: Tx): Promise<Map<string, Waiting[]>> {
  const groups = ['recipient', 'kind', 'sender', 'urgent'] as const;
  const rows = await queuedMail(tx)
    .select((eb) => [...groups, eb.fn.max('id').as('last')])
    .where('wakes', '=', 1)
    .groupBy(groups)
    .execute();
  return Map.groupBy(rows, (row) => row.recipient);
}

/** Two members can thank each other for ever. The lead's own requests are bounded instead. */
async function holdMail(tx: Tx, member: Member): Promise<boolean> {
  if (member.mailHeld) return false;
  await setMember(tx, member.name, { mailHeld: 1 });
  await notify(
    tx,
    LEAD,
    `${member.name} has been woken ${MOST.mailWakes} times by mail alone, so its mail is now held. ` +
      'If the exchange is worth going on with, message it; otherwise leave it, or stop it.',
  );
  return true;
}

/** Sets an idle member to work if it has a reason to, in `member` as in the store. Returns whether anything changed. */
export async function wake(tx: Tx, member: Member, mail: Waiting[]): Promise<boolean> {
  if ((member.state !== 'idle' && member.state !== 'new') || member.heldBy || member.shelve || member.guest)
    return false;
  const isTeammate = member.kind === 'teammate';
  if (!mail.length) return false;
  if (isTeammate && mail.every(({ kind }) => kind === 'brief') && (await hasTasksToCome(tx, member))) return false;
  const isChatter = isTeammate && mail.every(({ kind, sender }) => kind === 'message' && sender !== USER);
  if (isChatter && member.mailWakes >= MOST.mailWakes) return holdMail(tx, member);
  const counted = isChatter ? { mailWakes: member.mailWakes + 1 } : {};
  await setMember(tx, member.name, {
    state: 'working',
    asked: 0,
    hooksDue: 0,
    interrupted: 0,
    activeAt: tx.now,
    ...counted,
  });
  tx.emit(member.name, 'turn.began', `${member.name} is working`);
  member.state = 'working';
  return true;
}
