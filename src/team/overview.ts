import type { Approval, Mail } from '../store/schema.ts';
import type { Scope } from '../store/store.ts';
import { pendingApprovals } from './approvals.ts';
import { lastEventId } from './events.ts';
import { isHeld } from './hold.ts';
import { queuedMail } from './mail.ts';
import type { MemberView } from './roster.ts';
import { type Status, statusOf } from './status.ts';
import { getTeam, type Team, USER } from './teams.ts';

/** A member's latest turn. `ended` is 0 while it is under way. */
export interface Turn {
  began: number;
  ended: number;
}

/** All that a live view shows of a team, apart from its conversations. */
export interface Overview {
  team: Team;
  status: Status;
  isRunning: boolean;
  /** The requests that are put to the person. */
  requests: Approval[];
  /** The person's mail that is due to wake its recipient. */
  unanswered: Pick<Mail, 'id' | 'recipient'>[];
  turns: Map<string, Turn>;
  lastEvent: number;
}

export const hasLeft = ({ state }: MemberView) => state === 'stopped' || state === 'failed';

async function turnsSince({ db, team }: Scope, earlier?: Overview): Promise<Map<string, Turn>> {
  const marks = await db
    .selectFrom('events')
    .select((eb) => ['actor', 'type', eb.fn.max('at').as('at')])
    .where('team', '=', team)
    .where('id', '>', earlier?.lastEvent ?? 0)
    .where('type', 'in', ['turn.began', 'turn.ended', 'run.began'])
    .groupBy(['actor', 'type'])
    .execute();
  const turns = new Map(earlier?.turns);
  for (const { actor, type, at } of marks.sort((a, b) => a.at - b.at)) {
    if (type === 'turn.began') turns.set(actor, { began: at, ended: 0 });
    else if (type === 'turn.ended') turns.set(actor, { began: turns.get(actor)?.began ?? at, ended: at });
    // The time for which a team was paused is nobody's.
    else for (const [name, { ended }] of turns) if (!ended) turns.set(name, { began: at, ended });
  }
  return turns;
}

/** Returns `earlier` itself if nothing has happened since, which makes it cheap to call after every commit. */
export async function overviewOf(scope: Scope, earlier?: Overview): Promise<Overview> {
  const lastEvent = await lastEventId(scope);
  if (earlier?.lastEvent === lastEvent && earlier.isRunning === isHeld(earlier.team)) return earlier;
  const team = await getTeam(scope);
  const waking = queuedMail(scope).select(['id', 'recipient']).where('sender', '=', USER).where('wakes', '=', 1);
  return {
    team,
    lastEvent,
    isRunning: isHeld(team),
    status: await statusOf(scope),
    requests: (await pendingApprovals(scope)).filter((approval) => approval.decider === USER),
    unanswered: await waking.execute(),
    turns: await turnsSince(scope, earlier),
  };
}
