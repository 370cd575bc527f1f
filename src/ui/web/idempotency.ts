import { createHash } from 'node:crypto';
import { HTTPException } from 'hono/http-exception';
import type { Store, Tx } from '../../store/store.ts';
import { USER } from '../../team/teams.ts';
import type { Outcome } from './route.ts';

/** Keys belong to no team, since a start has none yet. No team can have this name. */
const KEYS = '.web';
const LONGEST_KEY = 255;

const underWay = new Map<string, Promise<unknown>>();

/** Either of these makes work happen once, even if the server dies before it has answered. */
export interface Key {
  /** For an action's call. */
  id: string;
  /** Records the outcome within the work's own transaction. */
  use(tx: Tx, outcome: Outcome): Promise<unknown>;
}

type Work = (key?: Key) => Promise<Outcome>;

async function recorded(all: Store, key: string, request: string, work: Work) {
  const row = { team: KEYS, member: USER, id: key };
  const fingerprint = createHash('sha256').update(request).digest('base64url');
  const earlier = await all.db
    .selectFrom('calls')
    .select('reply')
    .where((eb) => eb.and(row))
    .executeTakeFirst();
  if (earlier) {
    const first: { fingerprint: string; outcome: Outcome } = JSON.parse(earlier.reply);
    if (first.fingerprint === fingerprint) return { outcome: first.outcome, isRepeat: true };
    throw new HTTPException(422, { message: 'This Idempotency-Key was used for another request. Send a new one.' });
  }
  const use: Key['use'] = ({ db }, outcome) =>
    db
      .insertInto('calls')
      .values({ ...row, reply: JSON.stringify({ fingerprint, outcome }) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  const outcome = await work({ id: `${key} ${fingerprint}`, use });
  await all.team(KEYS).write((tx) => use(tx, outcome));
  return { outcome, isRepeat: false };
}

/** Does `work` once for each key, and gives every repeat the first outcome. A refusal leaves the key unused. */
export async function oncePerKey(all: Store, key: string | undefined, request: string, work: Work) {
  if (!key) return { outcome: await work(), isRepeat: false };
  if (key.length > LONGEST_KEY)
    throw new HTTPException(400, { message: `The Idempotency-Key has more than ${LONGEST_KEY} characters. Hash it.` });
  while (underWay.has(key)) await Promise.allSettled([underWay.get(key)]);
  const result = recorded(all, key, request, work).finally(() => underWay.delete(key));
  underWay.set(key, result);
  return result;
}
