import type { TeamStore } from '../../store/store.ts';
import { readEvents, type TeamEvent } from '../../team/events.ts';
import { note } from './print.ts';

/** Bookkeeping, which `log --all` shows. */
const ROUTINE =
  /^(step\.|runner\.|run\.began|turn\.began|board\.|hook\.passed|notice|mail\.delivered|task\.(edited|landing)|member\.cleared|worktree\.(added|removed))/;
const TEAM_TOOL = /^(Task(Create|Update)|SendMessage|Agent)$/;

export const isNotable = ({ type, data }: Pick<TeamEvent, 'type' | 'data'>) =>
  !ROUTINE.test(type) &&
  !(data.step && /^member\.(joined|stopped)/.test(type)) &&
  !(type === 'turn.ended' && !data.hasText);

export function styleOf({ type }: Pick<TeamEvent, 'type'>) {
  if (/completed|green|goal\.met|review\.passed/.test(type)) return 'green';
  if (/failed|bounced|\.red/.test(type)) return 'red';
  if (/refused|returned|flaky|shared|denied|asked|paused|capped|hint|waits|kept/.test(type)) return 'yellow';
  return type.startsWith('step.') ? 'dim' : undefined;
}

/** Shows the events after `after` as they happen, until `signal` aborts. */
export async function showProgress(store: TeamStore, after: number, signal: AbortSignal): Promise<void> {
  const began = Date.now();
  for await (const page of readEvents(store, after, signal)) {
    for (const event of page) {
      // The team tools have events of their own.
      const isWork = event.type === 'step.call' && !TEAM_TOOL.test(`${event.data.tool}`);
      if (!isWork && (!isNotable(event) || event.type === 'run.ended')) continue;
      const seconds = Math.max(0, Math.floor((Date.parse(event.at) - began) / 1000));
      note(
        `${`${Math.floor(seconds / 60)}`.padStart(2)}:${`${seconds % 60}`.padStart(2, '0')}  ${event.text}`,
        styleOf(event),
      );
    }
  }
}
