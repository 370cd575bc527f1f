import { cpSync, existsSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect } from 'vitest';
import { KEY } from '../support/world.ts';
import { BLOCKERS, IDS, textsOf } from './job.ts';

/** The guarantees, as seen from outside: in the store's file, in git, and in what the model was sent. */

const TABLES = ['teams', 'members', 'tasks', 'mail', 'events', 'approvals'];

/** From a copy, so that the next runner finds the store as the kill left it. */
export function readStore(w) {
  const [from, copy] = [join(w.env.ROPETEAM_HOME, 'store'), join(w.root, 'copy')];
  if (!existsSync(join(from, 'ropeteam.db'))) return undefined;
  cpSync(from, copy, { recursive: true });
  expect(
    readdirSync(copy).some((file) => readFileSync(join(copy, file)).includes(KEY)),
    'G11',
  ).toBe(false);
  const db = new DatabaseSync(join(copy, 'ropeteam.db'));
  try {
    expect(db.prepare('pragma integrity_check').get().integrity_check, 'G1').toBe('ok');
    if (!db.prepare("select 1 from sqlite_master where name = 'teams'").get()) return undefined;
    const rows = Object.fromEntries(
      TABLES.map((table) => [table, db.prepare(`select * from ${table} order by rowid`).all()]),
    );
    const all = rows.events.map((event) => ({ ...event, data: JSON.parse(event.data) }));
    const of = (team) => all.filter((event) => event.team === team);
    return rows.teams.length ? { ...rows, team: rows.teams[0], events: of('t'), leaseLog: of('.leases') } : undefined;
  } finally {
    db.close();
    rmSync(copy, { recursive: true });
  }
}

const idsOf = (store, type) => store.events.filter((event) => event.type === type).map(({ data }) => data.id);
const linesOf = (w, name) => w.observer.getLines(name);
const resultsOf = (w) => w.heard.flatMap(({ results }) => results.map(({ text }) => text));
const messagesOf = (store) => store.mail.filter(({ kind }) => kind === 'message');

function acknowledged(w, store, earlier) {
  expect(store.events.slice(0, earlier?.events.length ?? 0), 'G1: the log only grows').toEqual(earlier?.events ?? []);
  expect(idsOf(store, 'task.created'), 'G1').toEqual(store.tasks.map(({ id }) => id));
  const completed = store.tasks.filter(({ status }) => status === 'completed').map(({ id }) => id);
  expect(idsOf(store, 'task.completed').sort(), 'G1, G2').toEqual(completed.sort());
  const told = resultsOf(w).join('\n');
  for (const [, id] of told.matchAll(/^Task (\d+) is created/gm)) expect(store.tasks[id - 1], 'G1').toBeDefined();
  for (const [, id] of told.matchAll(/\(message (\d+)\)/g))
    expect(idsOf(store, 'mail.sent'), 'G1').toContain(Number(id));
  const [ran, sent] = [linesOf(w, 'ran'), messagesOf(store).flatMap(({ body }) => body.match(/token-\d+/) ?? [])];
  for (const tokens of [ran, sent]) expect(tokens, 'G1: nothing is repeated').toEqual([...new Set(tokens)]);
  for (const [, token] of told.matchAll(/^(token-\d+) ran/gm)) expect(ran, 'G1').toContain(token);
}

function ownership(store) {
  const [owned, done] = [new Set(), new Set()];
  for (const { type, data } of store.events) {
    const id = `${data.id}`;
    if (type === 'task.started') {
      expect([owned.has(id), BLOCKERS[id]?.filter((blocker) => !done.has(blocker))], `G2: task ${id}`).toEqual([
        false,
        [],
      ]);
      owned.add(id);
    } else if (type === 'task.reopened') owned.delete(id);
    else if (type === 'task.completed') done.add(id);
  }
}

function branch(w, store) {
  const ref = 'refs/heads/ropeteam/t';
  if (!w.git('for-each-ref', ref)) return;
  const log = w.git(
    'log',
    '--format=%(trailers:key=Ropeteam-Task,valueonly,separator=) %H',
    `${store.team.start}..${ref}`,
  );
  const landed = log.split('\n').filter(Boolean);
  expect(new Set(landed.map((line) => line.split(' ')[0])).size, 'G2: a task lands once').toBe(landed.length);
  for (const { id, commit } of store.tasks) if (commit) expect(landed, 'G1, G2').toContain(`t/${id} ${commit}`);
  if (landed.length) expect(linesOf(w, 'passed'), 'G4').toContain(w.git('rev-parse', `${ref}^{tree}`));
  expect(w.landedFiles(), 'G6').not.toContain('unapproved.txt');
}

function leases(store) {
  let [holder, fence] = [undefined, 0];
  for (const { type, data } of store.leaseLog) {
    if (type === 'lease.ended' && data.claim === holder) holder = undefined;
    if (type !== 'lease.granted') continue;
    expect([holder, data.fence > fence], 'G9').toEqual([undefined, true]);
    [holder, fence] = [data.claim, data.fence];
  }
}

/** What holds at every instant. */
export function expectAlways(w, store, earlier) {
  acknowledged(w, store, earlier);
  ownership(store);
  branch(w, store);
  leases(store);
  expect(linesOf(w, 'forbidden'), 'G6').toEqual([]);
  const counted = store.members.reduce(
    (sum, { requests, reservedTokens }) => sum + requests + Math.sign(reservedTokens),
    0,
  );
  expect(counted, 'G8: every request is counted or reserved').toBeGreaterThanOrEqual(w.heard.length);
  expect(linesOf(w, 'environment').join(), 'G11').not.toContain(KEY);
}

/** Each file that a member was told it had written is on the branch, or in saved work. */
export function expectWorkKept(w) {
  const written = resultsOf(w).flatMap((text) => /^(out-\d\.txt) is (?:created|updated)/.exec(text)?.[1] ?? []);
  const refs = w.git('for-each-ref', '--format=%(refname)', 'refs/ropeteam', 'refs/heads/ropeteam').split('\n');
  const kept = refs.filter(Boolean).flatMap((ref) => w.git('ls-tree', '--name-only', ref).split('\n'));
  expect(kept, 'G5').toEqual(expect.arrayContaining(written));
}

export function expectFinished(w, store) {
  expect(store.tasks.map(({ id, status }) => `${id} ${status}`)).toEqual(IDS.map((id) => `${id} completed`));
  for (const id of IDS) expect(w.landed(`out-${id}.txt`), 'G5').toBe(id);
  const isInOwnNamespace = linesOf(w, 'namespace').map((name) => name !== readlinkSync('/proc/self/ns/pid'));
  expect([...new Set(isInOwnNamespace)], 'commands run in the sandbox if it is on').toEqual([w.isSandboxed]);
  const trees = w.git('log', '--walk-reflogs', '--format=%T', 'ropeteam/t').split('\n');
  expect(linesOf(w, 'passed'), 'G4').toEqual(expect.arrayContaining(trees));
  for (const [recipient, messages] of Map.groupBy(messagesOf(store), (mail) => mail.recipient)) {
    const conversation = textsOf(w.of(recipient).at(-1).body).join('\n');
    const heard = [...conversation.matchAll(/<mail id="(\d+)" from="[^"]+">/g)].map(([, id]) => Number(id));
    const delivered = messages.filter(({ state }) => state !== 'bounced').map(({ id }) => id);
    expect(heard, `G3: ${recipient} has each message once, in order`).toEqual(delivered);
  }
  expect(JSON.stringify(w.heard.map(({ body }) => body)), 'G11').not.toContain(KEY);
}

/** What the team was in the middle of. A kill can fall in several at once. */
export function phasesOf(store) {
  if (!store) return ['founding'];
  const { tasks, members, mail } = store;
  const phases = {
    planning: tasks.length < IDS.length || tasks.some(({ heldBy }) => heldBy),
    spawning: tasks.length && members.some(({ requests }) => !requests),
    'a model request': members.some(({ reservedTokens }) => reservedTokens),
    mail: mail.some(({ kind, state }) => kind === 'message' && state === 'queued'),
    'hooks or the check': tasks.some(({ stage }) => stage === 'hooks' || stage === 'checking'),
    landing: tasks.some(({ stage }) => stage === 'landing'),
  };
  return Object.keys(phases).filter((phase) => phases[phase]);
}
