import type { Scope } from '../../store/store.ts';
import { isHeld } from '../../team/hold.ts';
import { getTeam } from '../../team/teams.ts';

export interface Stretch {
  kind: 'working' | 'gate' | 'answer';
  from: number;
  to: number;
}

export interface Lane {
  member: string;
  stretches: Stretch[];
  landings: { at: number; text: string }[];
}

const MOST_MARKS = 5000;

/** A turn is known by its member, and a wait by its task or its request. */
const OPENS: Record<string, Stretch['kind']> = {
  'turn.began': 'working',
  'task.submitted': 'gate',
  'approval.asked': 'answer',
};
const CLOSES: Record<string, Stretch['kind']> = {
  'turn.ended': 'working',
  'member.stopped': 'working',
  'member.failed': 'working',
  'member.capped': 'working',
  'member.interrupted': 'working',
  'task.completed': 'gate',
  'task.refused': 'gate',
  'task.failed': 'gate',
  'task.reopened': 'gate',
  'task.deleted': 'gate',
  'approval.approved': 'answer',
  'approval.denied': 'answer',
  'approval.withdrawn': 'answer',
};

/** From the latest events that begin or end something. */
export async function timelineOf(scope: Scope) {
  const latest = await scope.db
    .selectFrom('events')
    .select(['at', 'actor', 'type', 'text', 'data'])
    .where('team', '=', scope.team)
    .where('type', 'in', [...Object.keys({ ...OPENS, ...CLOSES }), 'run.began', 'run.ended'])
    .orderBy('id', 'desc')
    .limit(MOST_MARKS)
    .execute();
  const team = await getTeam(scope);
  const lanes = new Map<string, Lane>();
  const laneOf = (member: string) => {
    const lane = lanes.get(member) ?? { member, stretches: [], landings: [] };
    lanes.set(member, lane);
    return lane;
  };
  const open = new Map<string, { member: string; kind: Stretch['kind']; from: number }>();
  const close = ({ member, kind, from }: { member: string } & Omit<Stretch, 'to'>, to: number) =>
    laneOf(member).stretches.push({ kind, from, to });
  // While no runner is there, only a request goes on waiting.
  const underWay = () => [...open.values()].filter(({ kind }) => kind !== 'answer');
  let [isPaused, last] = [false, latest.at(-1)?.at ?? team.createdAt];
  const from = last;

  for (const { at, actor, type, text, data } of latest.reverse()) {
    const { id, name = actor, commit } = JSON.parse(data);
    const kind = OPENS[type] ?? CLOSES[type];
    const key = `${kind} ${kind === 'working' ? name : id}`;
    const begun = open.get(key);
    if (!kind) {
      for (const each of underWay()) {
        if (!isPaused) close(each, type === 'run.ended' ? at : last);
        each.from = at;
      }
      isPaused = type === 'run.ended';
    } else if (type in OPENS) open.set(key, begun ?? { member: laneOf(actor).member, kind, from: at });
    else if (begun && open.delete(key) && (!isPaused || kind === 'answer')) close(begun, at);
    if (type === 'task.completed' && commit) laneOf(actor).landings.push({ at, text });
    last = at;
  }

  const to = isHeld(team) || open.size > underWay().length ? Date.now() : last;
  for (const each of open.values()) {
    if (each.kind === 'answer') close(each, to);
    else if (!isPaused) close(each, isHeld(team) ? to : last);
  }
  return { from, to, lanes: [...lanes.values()], isPartial: latest.length === MOST_MARKS };
}
