import { diffText } from '../../git/commits.ts';
import { count, spelledOutDiff, table } from '../../host/text.ts';
import { dollars } from '../../team/budget.ts';
import { branchSpan } from '../../team/delivery.ts';
import { refuseComparison } from '../../team/finding.ts';
import { recentMessages } from '../../team/mail.ts';
import { usageCells } from '../cli/views.ts';
import { type Draw, diffColour, dotted, hanging, wrap } from './lines.ts';
import type { Session } from './session.ts';
import { drawTasks, progressOf } from './tasks.ts';
import { accent, bad, bold, dim, sender, warning } from './theme.ts';

/** A text that takes the whole screen until it is closed. */
export interface Page {
  title: string;
  draw: Draw;
}

const MOST_LINES = 5000;
const MOST_MESSAGES = 200;

const KEYS = [
  ['enter', 'send; alt+enter, ctrl+j or \\ before it starts a new line'],
  ['↑', 'earlier prompts'],
  ['@', "complete a file's name"],
  ['↓ or shift+↑↓', 'select a member; then enter opens it, and x stops it'],
  ['esc', 'interrupt the selected or open member'],
  ['←', "back to the lead's conversation"],
  ['pgup, pgdn', 'scroll, as does the wheel'],
  ['ctrl+o', 'show or fold the whole of calls, mail and requests'],
  ['ctrl+t', 'show or hide the tasks'],
  ['shift+tab', 'the next mode: default, acceptEdits, plan, delegate'],
  ['ctrl+c', 'clear the text, or quit'],
] as const;

export function helpPage(commands: (readonly [string, string])[]): Page {
  const list = (rows: readonly (readonly [string, string])[], width: number) =>
    rows.flatMap(([name, text]) => hanging(`  ${accent(name.padEnd(20))}`, wrap(text, width - 22)));
  return {
    title: 'Help',
    draw: (width) => [bold('Keys'), ...list(KEYS, width), '', bold('Commands'), ...list(commands, width)],
  };
}

export function tasksPage({ overview: { status } }: Session): Page {
  return {
    title: `${progressOf(status.tasks)} completed`,
    draw: (width) => drawTasks(status.tasks, MOST_LINES, width),
  };
}

export async function mailPage({ store }: Session): Promise<Page> {
  const messages = (await recentMessages(store, MOST_MESSAGES)).reverse();
  const colours = { held: warning, queued: warning, delivered: dim, bounced: bad, dropped: dim };
  const draw: Draw = (width) =>
    messages.flatMap(({ sender: from, recipient, state, body, sentAt }) => [
      dotted(sender(`${from} → ${recipient}`), dim(new Date(sentAt).toTimeString().slice(0, 8)), colours[state](state)),
      ...hanging('  ', wrap(body, width - 2)),
      '',
    ]);
  return { title: 'Mail, newest first', draw: messages.length ? draw : () => [dim('No messages yet.')] };
}

export async function diffPage({ store, overview: { team, status } }: Session): Promise<Page> {
  await refuseComparison(store, 'diff');
  const { gitDir, start, tip } = await branchSpan(store);
  const text = await diffText({ gitDir }, start, tip, ['--stat=76', '--patch']);
  const lines = spelledOutDiff(text || 'No work has landed yet.').split('\n');
  const missing = lines.length - MOST_LINES;
  const draw: Draw = (width) => [
    ...lines.slice(0, MOST_LINES).flatMap((line) => wrap(line, width, diffColour(line))),
    ...(missing > 0 ? [dim(`… ${count(missing, 'more line')}: ropeteam diff ${team.name}`)] : []),
  ];
  return { title: `Changes on ${status.branch}`, draw };
}

export function costPage({ overview: { status } }: Session): Page {
  const rows = status.members.map(({ name, model, usage }) => [
    name,
    model.slice(model.indexOf('/') + 1),
    ...usageCells(usage),
  ]);
  const text = table([...rows, [], ['all', '', ...usageCells(status.usage)]]);
  return { title: `Cost, against a budget of ${dollars(status.maxUsd)}`, draw: (width) => wrap(text, width) };
}
