import type { Member } from '../../store/schema.ts';
import type { Tx } from '../../store/store.ts';
import { getMember, setMember } from '../../team/members.ts';

/** What `members.session` holds for an ACP agent. */
export interface Memory {
  /** Its name for the conversation, once its model has accepted a prompt in it. */
  id?: string;
  /** Its last prompt did not run to its end. */
  isOpen?: boolean;
  /** The conversation's cost, as it last reported it. */
  usd?: number;
}

export const remembered = ({ session }: Member): Memory => JSON.parse(session ?? '{}');

export async function remember(tx: Tx, name: string, change: Memory): Promise<void> {
  await setMember(tx, name, { session: JSON.stringify({ ...remembered(await getMember(tx, name)), ...change }) });
}
