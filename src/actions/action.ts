import type * as z from 'zod';
import type { Guard } from '../guard/guard.ts';
import { Refusal } from '../host/refusal.ts';
import { prepared } from '../store/prepared.ts';
import type { Member } from '../store/schema.ts';
import type { TeamStore, Tx } from '../store/store.ts';
import { getLiveMember } from '../team/members.ts';
import type { MergeDependencies } from '../team/merge.ts';
import { USER } from '../team/teams.ts';
import type { Workspace } from '../team/workspace.ts';
import { parseInput } from './input.ts';

/** Who is acting. It comes from the connection, never from an argument. */
export type Caller = { kind: 'person'; name: typeof USER; folder: string } | MemberCaller;

export interface MemberCaller {
  kind: Member['kind'];
  name: string;
  guard: Guard;
  workspace: Workspace;
}

export const person = (folder: string): Caller => ({ kind: 'person', name: USER, folder });

export interface Reply {
  text: string;
  /** The caller now waits, so its model need not be asked anything. */
  endsTurn?: boolean;
  /** The same facts, for a program. */
  data?: Record<string, unknown>;
}

export interface Call {
  store: TeamStore;
  caller: Caller;
  /** A repeat of a call with the same id changes nothing, and gets the same reply. */
  id?: string;
  signal?: AbortSignal;
  /** Required by the `merge` action. */
  mergeDependencies?: MergeDependencies;
}

export interface MemberCall extends Call {
  caller: MemberCaller;
  id: string;
}

export interface Context extends Call {
  /** The action's one transaction. Its result must be JSON. */
  write<T>(change: (tx: Tx) => Promise<T>): Promise<T>;
}

export interface Action<Input = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  who: readonly Caller['kind'][];
  /** It only reads or edits tasks, so its caller's new tasks stay held from dispatch. */
  staysOnBoard?: boolean;
  run(context: Context, input: Input): Promise<Reply>;
}

export const defineAction = <Input>(action: Action<Input>) => action;

const EARLIER = prepared<{ member: string; id: string }>()((db, { team, member, id }) =>
  db
    .selectFrom('calls')
    .select('reply')
    .where((eb) => eb.and({ team, member, id })),
);
const REMEMBER = prepared<{ member: string; id: string; reply: string }>()((db, { team, member, id, reply }) =>
  db.insertInto('calls').values({ team, member, id, reply }),
);

function writeOnce<T>({ store, caller, id }: Call, change: (tx: Tx) => Promise<T>): Promise<T> {
  return store.write(async (tx) => {
    const key = id ? { member: caller.name, id } : undefined;
    const [earlier] = key ? await tx.run(EARLIER, key) : [];
    if (earlier) return JSON.parse(earlier.reply);
    if (caller.kind !== 'person') await getLiveMember(tx, caller.name);
    const result = await change(tx);
    if (key) await tx.run(REMEMBER, { ...key, reply: JSON.stringify(result ?? null) });
    return result;
  });
}

/** The one way in: checks who asks and what they sent, then runs the action. */
export async function perform<Input>(action: Action<Input>, call: Call, input: unknown): Promise<Reply> {
  if (!action.who.includes(call.caller.kind)) throw new Refusal(`${action.name} is not for a ${call.caller.kind}.`);
  return action.run({ ...call, write: (change) => writeOnce(call, change) }, parseInput(action.input, input));
}
