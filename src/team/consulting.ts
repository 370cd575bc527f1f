import type { Member } from '../store/schema.ts';
import type { TeamStore } from '../store/store.ts';
import { stopMember, subagentReport } from './departures.ts';
import { post } from './mail.ts';
import { addMember, getMember } from './members.ts';
import { RUNTIME } from './teams.ts';

const MOST_REQUESTS = 50;

export interface Consultation extends Pick<Member, 'agent' | 'model'> {
  purpose: string;
  /** The member in whose worktree it looks. With none, it gets its own, at the tip. */
  parent: string | null;
  priced: boolean;
  prompt: string;
}

/** Asks a read-only subagent, in a fresh context, and returns its answer; undefined if it failed. */
export async function consult(
  store: TeamStore,
  { prompt, ...seat }: Consultation,
  signal: AbortSignal,
): Promise<string | undefined> {
  const name = await store.write(async (tx) => {
    const added = await addMember(tx, {
      ...seat,
      kind: 'subagent',
      role: null,
      readOnly: true,
      maxTurns: MOST_REQUESTS,
    });
    await post(tx, { kind: 'brief', sender: RUNTIME, recipient: added, body: prompt });
    return added;
  });
  try {
    const report = await store.until(() => subagentReport(store, name), signal);
    return (await getMember(store, name)).state === 'failed' ? undefined : report;
  } finally {
    await store.write(async (tx) =>
      stopMember(tx, await getMember(tx, name), { by: RUNTIME, why: 'its answer is no longer needed' }),
    );
  }
}
