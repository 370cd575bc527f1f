import { BUILTIN } from '../../config/vendors.ts';
import { oneLine } from '../../host/text.ts';
import { dollars } from '../../team/budget.ts';
import { hasLeft, type Overview } from '../../team/overview.ts';
import type { MemberView } from '../../team/roster.ts';
import { dotted, fit, padded, safe, widest } from './lines.ts';
import { accent, bad, bold, dim, type Paint, plain, warning } from './theme.ts';

export const FRAME_MS = 125;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
/** From this width on, there is room to name the built-in agent and the whole model. */
const WIDE = 110;
const NARROW = 60;

const LOOKS: Record<MemberView['state'], [mark: string, colour: Paint]> = {
  working: ['', accent],
  idle: ['○', dim],
  waiting: ['◆', warning],
  'rate-limited': ['◆', warning],
  paused: ['‖', warning],
  crashed: ['✗', bad],
  failed: ['✗', bad],
  stopped: ['■', dim],
};

/** Those who have left come last, and a subagent is listed only while it works. */
export const listed = ({ status }: Overview) =>
  status.members
    .filter((member) => member.kind !== 'subagent' || !hasLeft(member))
    .sort((a, b) => Number(hasLeft(a)) - Number(hasLeft(b)));

function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const pair = (n: number, large: string, small: string) =>
    `${Math.floor(n / 60)}${large}${`${n % 60}`.padStart(2, '0')}${small}`;
  return seconds < 60
    ? `${seconds}s`
    : seconds < 3600
      ? pair(seconds, 'm', 's')
      : pair(Math.floor(seconds / 60), 'h', 'm');
}

function timeOf({ name, state }: MemberView, { turns }: Overview): string {
  const turn = turns.get(name);
  if (!turn) return '';
  if (turn.ended) return duration(turn.ended - turn.began);
  return state === 'working' ? duration(Date.now() - turn.began) : '';
}

function seatOf({ agent, model }: MemberView, width: number): string {
  if (width < NARROW) return '';
  // An outside member's model already starts with its agent's name.
  if (agent !== BUILTIN) return oneLine(model);
  const id = oneLine(model.slice(model.indexOf('/') + 1));
  return width >= WIDE ? `${agent} ${id}` : id.replace(/^claude-/, '');
}

function activityOf({ state, reason = '', task }: MemberView, { status }: Overview): string {
  const why = safe(oneLine(reason, 200)).replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/, (time) =>
    new Date(time).toTimeString().slice(0, 8),
  );
  const subject = task && status.tasks.find(({ id }) => id === task)?.subject;
  const joint = /^(for|until|at) /.test(why) ? ' ' : ': ';
  return dotted(LOOKS[state][1](why ? state + joint + why : state), subject && `#${task} ${safe(oneLine(subject))}`);
}

function tally(members: MemberView[]): string {
  const states = [...Map.groupBy(members, (member) => member.state)].map(([state, all]) => `${all.length} ${state}`);
  return dim(`    … ${members.length} more: ${states.join(', ')}`);
}

export interface Panel {
  members: MemberView[];
  selected?: string;
  /** The member whose conversation is open. */
  viewed: string;
  most: number;
}

/** A row for each member, in a window of at most `most` lines that holds the selected one. */
export function drawMembers(overview: Overview, { members, selected, viewed, most }: Panel, width: number): string[] {
  const room = members.length > most ? Math.max(1, most - 1) : most;
  const first = Math.max(0, members.findIndex(({ name }) => name === (selected ?? viewed)) - room + 1);
  const shown = members.slice(first, first + room);
  const spinner = SPINNER.charAt(Math.floor(Date.now() / FRAME_MS) % SPINNER.length);
  const nameWidth = Math.min(20, widest(members.map(({ name }) => name)));
  const seatWidth = Math.min(Math.floor(width / 4), widest(shown.map((member) => seatOf(member, width))));
  const rows = shown.map((member) => {
    const { name, state, usage } = member;
    const [mark, colour] = LOOKS[state];
    const pointer = name === selected ? accent('❯') : ' ';
    const label = (name === viewed ? bold : plain)(padded(name, nameWidth));
    const seat = seatWidth ? `${dim(padded(seatOf(member, width), seatWidth))}  ` : '';
    const start = `${pointer} ${colour(mark || spinner)} ${label}  ${seat}${activityOf(member, overview)}`;
    if (width < NARROW) return fit(start, width);
    const end = `${timeOf(member, overview).padStart(7)}${(usage.usd === null ? '$?' : dollars(usage.usd)).padStart(9)} `;
    return padded(start, width - end.length) + dim(end);
  });
  const hidden = members.filter((member) => !shown.includes(member));
  return hidden.length ? [...rows, fit(tally(hidden), width)] : rows;
}
