import { hasLeft } from '../../team/overview.ts';
import { LEAD } from '../../team/teams.ts';
import type { App } from './app.ts';
import { excerpt, hanging } from './lines.ts';
import { drawMembers } from './members.ts';
import type { Trim } from './prompt.ts';
import { drawQuestion } from './question.ts';
import { drawBanner, drawStatus } from './status.ts';
import { drawTasks } from './tasks.ts';
import { accent, bad, bold, warning } from './theme.ts';

/** Everything under the conversation. */

const NOTE_LINES = 4;
/** What the conversation keeps for itself beside a long question. */
const LEAST_CONVERSATION = 3;

function hintsOf(app: App): string[] {
  const { queue, selected, viewed } = app;
  const member = app.member(selected ?? viewed);
  const isWorking = app.isBusy(selected ?? viewed);
  if (queue.writing) return ['enter sends', 'esc goes back'];
  if (selected) {
    const canStop = member && !app.isLead(selected) && !hasLeft(member);
    return [
      '↑↓ select',
      'enter opens',
      ...(canStop ? ['x stops'] : []),
      isWorking ? 'esc interrupts' : 'esc goes back',
    ];
  }
  if (app.isChoosing) return ['↑↓ and enter, or a number', 'esc puts it off'];
  if (queue.current) return ['send or clear your text to answer'];
  const hints = isWorking ? ['esc interrupts'] : [];
  if (app.setup.member) return hints;
  if (app.session?.overview.requests.length) hints.push('/approvals');
  if (viewed !== LEAD) hints.push('← lead');
  if (app.session) hints.push('↓ members', 'ctrl+t tasks');
  else hints.push('@ files', 'shift+tab mode');
  return [...hints, '/help'];
}

function trimOf(app: App): Trim {
  const { queue, viewed, session } = app;
  const asks = queue.writing?.asks;
  return {
    heading: asks ? warning(asks) : viewed === LEAD ? '' : bold(accent(viewed)),
    corner: session?.store.team ?? '',
    hints: hintsOf(app).join(' · '),
    placeholder: asks
      ? ''
      : session
        ? session.overview.team.workflow && viewed === LEAD
          ? 'A script leads; / lists the commands'
          : `Message ${viewed}`
        : 'What should the team do?',
  };
}

export function drawDock(app: App, width: number): string[] {
  const { screen, session, queue, note, selected, viewed } = app;
  const { rows } = screen.tui.terminal;
  const overview = session?.overview;
  const question = queue.current;
  const share = Math.max(3, Math.floor(rows / (question ? 6 : 4)));
  screen.prompt.focused = !selected && !app.isChoosing;

  const colour = note?.isError ? bad : accent;
  const notes = note
    ? hanging(
        colour(note.isError ? '✗ ' : '· '),
        excerpt(note.text, width - 2, NOTE_LINES, () => colour),
      )
    : [];
  const below = [
    ...screen.prompt.draw(trimOf(app), width),
    ...(overview && !screen.prompt.isShowingAutocomplete()
      ? drawMembers(overview, { members: app.members, selected, viewed, most: share }, width)
      : []),
    ...(app.setup.member ? [] : [drawStatus(app.options, overview, width)]),
  ];
  const tasks = app.showsTasks ? [...drawTasks(overview?.status.tasks ?? [], share + 1, width), ''] : [];
  if (question) {
    const pointer = app.isChoosing && queue.isArmed ? queue.pointer : undefined;
    const room = rows - below.length - notes.length - LEAST_CONVERSATION;
    const asked = drawQuestion(question, pointer, room, width);
    return ['', ...(asked.length + tasks.length <= room ? tasks : []), ...notes, ...asked, ...below];
  }
  return [
    '',
    ...tasks,
    ...(session && !app.setup.member ? drawBanner(session, app.mergeProgress, width) : []),
    ...notes,
    ...below,
  ];
}
