import type { Message } from '../models/messages.ts';
import type { Mail } from '../store/schema.ts';
import type { Scope } from '../store/store.ts';
import { queuedMail } from './mail.ts';
import { RUNTIME, USER } from './teams.ts';

/** What has been said and done, read a page at a time for a person. */

export const PAGE = 100;

/** All rows after a position, or else the page that ends before one. Either way they come oldest first. */
export type Span = { after: number } | { before: number };

export interface PastMessage {
  position: number;
  at: number;
  message: Message;
}

export interface PastEvent {
  position: number;
  at: number;
  actor: string;
  type: string;
  text: string;
  data: Record<string, unknown>;
}

/** Unlike the member's model, a reader sees what came before a summary too. */
export async function pastMessages({ db, team }: Scope, member: string, span: Span): Promise<PastMessage[]> {
  const own = db.selectFrom('transcripts').select(['seq', 'at', 'entry']).where('team', '=', team);
  const all = own.where('member', '=', member).orderBy('seq', 'desc');
  const chosen = 'after' in span ? all.where('seq', '>', span.after) : all.where('seq', '<', span.before).limit(PAGE);
  return (await chosen.execute())
    .reverse()
    .map(({ seq, at, entry }) => ({ position: seq, at, message: JSON.parse(entry) }));
}

/** The log without its single steps, which the transcripts hold. */
export async function pastEvents({ db, team }: Scope, span: Span): Promise<PastEvent[]> {
  const own = db.selectFrom('events').selectAll().where('team', '=', team);
  const all = own.where('type', 'not like', 'step.%').orderBy('id', 'desc');
  const chosen = 'after' in span ? all.where('id', '>', span.after) : all.where('id', '<', span.before).limit(PAGE);
  return (await chosen.execute()).reverse().map((row) => ({ ...row, position: row.id, data: JSON.parse(row.data) }));
}

export type Letter = Pick<Mail, 'sender' | 'body'>;

const ENVELOPE = /<mail id="\d+" from="([^"]+)"[^>]*>\n(.*?)\n<\/mail>|<notice>\n(.*?)\n<\/notice>/gs;

/** Takes a transcript's user message apart again. No body can hold a label, so the senders are the true ones. */
export function lettersIn(text: string): Letter[] {
  const letters = [...text.matchAll(ENVELOPE)].map(([, sender = RUNTIME, mail, notice]) => ({
    sender,
    body: mail ?? notice ?? '',
  }));
  return letters.length ? letters : [{ sender: RUNTIME, body: text }];
}

/** Mail that no model has accepted yet, and that is therefore in no transcript. Quiet notices are left out. */
export function unreadMail(scope: Scope, member: string): Promise<Mail[]> {
  return queuedMail(scope)
    .selectAll()
    .where('recipient', '=', member)
    .where((eb) => eb.or([eb('sender', '!=', RUNTIME), eb('wakes', '=', 1)]))
    .orderBy('id')
    .limit(PAGE)
    .execute();
}

/** What the person last wrote to the teams of a checkout, oldest first. */
export async function pastPrompts({ db }: Pick<Scope, 'db'>, root: string): Promise<string[]> {
  const rows = await db
    .selectFrom('mail')
    .select('body')
    .where('team', 'in', db.selectFrom('teams').select('name').where('root', '=', root))
    .where('sender', '=', USER)
    .orderBy('sentAt', 'desc')
    .limit(PAGE)
    .execute();
  return rows.map((row) => row.body).reverse();
}
