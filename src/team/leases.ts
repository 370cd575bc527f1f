import { hostname } from 'node:os';
import { isAlive, isLocal, type ProcessRecord, thisProcess } from '../host/liveness.ts';
import { isMarkAlive } from '../host/marks.ts';
import { rejectSecrets } from '../host/placeholders.ts';
import { Refusal } from '../host/refusal.ts';
import type { Claim } from '../store/schema.ts';
import { nextId, type Scope, type Tx } from '../store/store.ts';
import { notify } from './mail.ts';
import { GUESTS, USER } from './teams.ts';

/** Leases belong to no team. This is the name of their log. */
export const LEASES = '.leases';

export const LEASE_MS = 60_000;
/** A holder that has not reached the store for this long stops, since another machine may soon take its lease. */
export const CUT_OFF_MS = LEASE_MS - 15_000;
export const TAKE_UP_MS = 120_000;
/** A dead runner's commands are killed at once, but are not recorded, so its leases are given this long. */
const WAKE_MS = 2000;

const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.:/@-]{0,199}$/u;
const OPEN: Claim['state'][] = ['waiting', 'granted', 'held', 'revoked'];

/** The processes of a claim. While any of them lives, its lease is not handed on. */
export interface Holding {
  processes: ProcessRecord[];
  /** Carried by all that the holder's command starts. */
  mark?: string;
}

const openClaims = ({ db }: Pick<Scope, 'db'>) =>
  db.selectFrom('claims').selectAll().where('state', 'in', OPEN).orderBy('id');

export const holderOf = ({ holderTeam, holder }: Claim) => (holderTeam ? `${holderTeam}/${holder}` : holder);

/** Leases belong to no team, so whoever decides about one has to be their only writer too. */
const locked = (tx: Tx) => tx.within(LEASES);

/** A name is for all machines, unless it ends in a machine's name, or in `@here` for this one's. */
export const leaseName = (given: string) => given.replace(/@here$/, () => `@${hostname()}`);

export async function resourceOf(tx: Tx, name: string) {
  const { db } = locked(tx);
  if (!NAME.test(name)) throw new Refusal(`"${name}" cannot be a lease's name: use letters, digits and _ . : / @ -`);
  return (
    (await db.selectFrom('resources').selectAll().where('name', '=', name).executeTakeFirst()) ?? {
      name,
      holders: 1,
      probe: null,
      fence: 0,
    }
  );
}

async function saveResource(tx: Tx, name: string, change: { holders?: number; probe?: string | null; fence?: number }) {
  const row = { ...(await resourceOf(tx, name)), ...change };
  await tx.db
    .insertInto('resources')
    .values(row)
    .onConflict((conflict) => conflict.column('name').doUpdateSet(row))
    .execute();
  return row;
}

export async function configureResource(tx: Tx, name: string, change: { holders?: number; probe?: string | null }) {
  rejectSecrets('--probe', change.probe ?? '', 'Have the probe read it from a file.');
  const row = await saveResource(tx, name, change);
  tx.within(LEASES).emit(
    USER,
    'lease.configured',
    `${name} takes ${row.holders} at once${row.probe ? `, after \`${row.probe}\`` : ''}`,
    row,
  );
  return row;
}

function log(tx: Tx, claim: Claim, type: string, what: string, data = {}): void {
  const facts = { name: claim.name, claim: claim.id, fence: claim.fence, ...data };
  for (const team of [LEASES, claim.holderTeam]) {
    if (team)
      tx.within(team).emit(
        team === LEASES ? holderOf(claim) : claim.holder,
        `lease.${type}`,
        `${holderOf(claim)} ${what}`,
        facts,
      );
  }
}

export async function setClaim(tx: Tx, claim: Claim, change: Partial<Claim>): Promise<Claim> {
  await locked(tx).db.updateTable('claims').set(change).where('id', '=', claim.id).execute();
  return { ...claim, ...change };
}

export const currentClaim = (scope: Pick<Scope, 'db'>, { id }: Claim) =>
  openClaims(scope).where('id', '=', id).executeTakeFirst();

/** Joins the queue. `holderTeam` is null for a script. */
export async function requestLease(
  tx: Tx,
  name: string,
  holderTeam: string | null,
  holder: string,
  holding: Holding,
): Promise<Claim> {
  await resourceOf(tx, name);
  const row = {
    name,
    holderTeam,
    holder,
    holding: JSON.stringify(holding),
    state: 'waiting' as const,
    since: tx.now,
    expiresAt: tx.now + LEASE_MS,
  };
  const id = await nextId(locked(tx), 'claims');
  const claim = await tx.db
    .insertInto('claims')
    .values({ ...row, team: LEASES, id })
    .returningAll()
    .executeTakeFirstOrThrow();
  log(tx, claim, 'requested', `asks for ${name}`);
  return claim;
}

/** A claim ends once, by its id, so a stale holder cannot release a newer lease. */
export async function endClaim(tx: Tx, claim: Claim, result: string): Promise<void> {
  const current = await currentClaim(locked(tx), claim);
  if (!current) return;
  await setClaim(tx, current, { state: 'ended' });
  log(tx, current, 'ended', `is done with ${claim.name}: ${result}`, { result });
}

/** Ends a claim against its holder's will, and tells a member so. */
export async function loseClaim(tx: Tx, claim: Claim, why: string, { quiet = false } = {}): Promise<void> {
  await endClaim(tx, claim, why);
  const what = claim.state === 'waiting' ? 'your place in the queue for' : 'your lease on';
  if (claim.holderTeam)
    await notify(
      tx.within(claim.holderTeam),
      claim.holder,
      `You have lost ${what} ${claim.name}: ${why}. Acquire it again if you still need it.`,
      { quiet },
    );
}

/** The holder's own process stops its commands and then ends the claim. Until it has, nobody else gets the lease. */
export async function revokeClaim(tx: Tx, claim: Claim, why: string): Promise<void> {
  if (claim.state === 'held')
    log(
      tx,
      await setClaim(tx, claim, { state: 'revoked', note: why }),
      'revoked',
      `must give up ${claim.name}: ${why}`,
    );
  else if (claim.state !== 'revoked') await loseClaim(tx, claim, why);
}

/** A holder here lasts as long as its processes, even past its expiry. One elsewhere lasts until that. */
async function reap(tx: Tx, claim: Claim): Promise<boolean> {
  const { processes, mark }: Holding = JSON.parse(claim.holding);
  const isHere = processes.every(isLocal);
  const hasLapsed = claim.state === 'granted' && tx.now - claim.since > TAKE_UP_MS;
  if (!hasLapsed && isHere && (processes.some(isAlive) || (mark && isMarkAlive(mark)))) return false;
  const isOver = hasLapsed || tx.now >= claim.expiresAt || (isHere && (!!mark || claim.state === 'waiting'));
  if (isOver)
    await loseClaim(tx, claim, hasLapsed ? 'it was not taken up in time' : isHere ? 'its process ended' : 'it expired');
  else if (isHere && claim.expiresAt > tx.now + WAKE_MS) await setClaim(tx, claim, { expiresAt: tx.now + WAKE_MS });
  return isOver;
}

/** The claims on a resource, or on all, in order, once those that are over have been ended. */
export async function liveClaims(tx: Tx, name?: string): Promise<Claim[]> {
  const live: Claim[] = [];
  const open = openClaims(locked(tx));
  for (const claim of await (name ? open.where('name', '=', name) : open).execute()) {
    if (!(await reap(tx, claim))) live.push(claim);
  }
  return live;
}

/** How many claims must end before this one's turn comes. */
export async function ahead(tx: Tx, claim: Claim): Promise<number> {
  const before = (await liveClaims(tx, claim.name)).filter(
    (other) => other.id !== claim.id && (other.id < claim.id || other.state !== 'waiting'),
  );
  return Math.max(0, before.length + 1 - (await resourceOf(tx, claim.name)).holders);
}

export async function grant(tx: Tx, claim: Claim): Promise<Claim> {
  const { fence } = await saveResource(tx, claim.name, { fence: (await resourceOf(tx, claim.name)).fence + 1 });
  const granted = await setClaim(tx, claim, {
    state: 'granted',
    fence,
    since: tx.now,
    note: null,
    expiresAt: tx.now + LEASE_MS,
  });
  log(tx, granted, 'granted', `is granted ${claim.name} (fencing number ${fence})`);
  return granted;
}

export async function takeUp(tx: Tx, claim: Claim): Promise<Claim> {
  log(tx, claim, 'started', `starts using ${claim.name}`);
  return setClaim(tx, claim, { state: 'held', since: tx.now });
}

/**
 * Renews all of one holder's claims, or all of one team's. A guest's seat is renewed with its claims, so one whose
 * laptop slept has it back, unless another has taken it.
 */
export async function renewClaims(
  tx: Tx,
  which: { id: number } | { holderTeam: string; holder?: string },
): Promise<void> {
  await locked(tx)
    .db.updateTable('claims')
    .set({ expiresAt: tx.now + LEASE_MS })
    .where('state', 'in', OPEN)
    .where((eb) => eb.and(which))
    .execute();
  if (!('holder' in which) || which.holderTeam !== GUESTS || !which.holder) return;
  const seat = tx.within(GUESTS).db.updateTable('members').set({ activeAt: tx.now, state: 'idle' });
  const own = seat.where('team', '=', GUESTS).where('name', '=', which.holder);
  await own.where('guest', '=', JSON.stringify(thisProcess())).execute();
}

export const teamClaims = (scope: Scope) => openClaims(scope).where('holderTeam', '=', scope.team).execute();
