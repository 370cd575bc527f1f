import { answer as answerAction } from '../../actions/approvals.ts';
import { goal as goalAction } from '../../actions/goal.ts';
import { send as sendAction } from '../../actions/mail.ts';
import { taskCreate, taskGet, taskUpdate } from '../../actions/tasks.ts';
import type { TeamStore } from '../../store/store.ts';
import { isHeld } from '../../team/hold.ts';
import { getTeam } from '../../team/teams.ts';
import { act } from './acting.ts';
import { note } from './print.ts';

interface Flags extends Record<string, unknown> {
  team?: string;
  json?: boolean;
  blockedBy?: string[];
  unblock?: string[];
}

const ids = (lists?: string[]) => lists?.flatMap((list) => list.split(/[\s,]+/).filter(Boolean));

export async function sayIfPaused(store: TeamStore): Promise<void> {
  if (!isHeld(await getTeam(store)))
    note(`The team is not running. It takes this up on: ropeteam resume ${store.team}`);
}

export async function send(to: string, message: string, flags: Flags): Promise<void> {
  await act(sendAction, flags.team, { to, message, urgent: flags.urgent }, flags, sayIfPaused);
}

export async function addTask(subject: string, flags: Flags): Promise<void> {
  const input = {
    ...flags,
    subject,
    description: flags.description ?? '',
    blockedBy: ids(flags.blockedBy),
    files: flags.file,
  };
  await act(taskCreate, flags.team, input, flags, sayIfPaused);
}

export async function showTask(taskId: string, flags: Flags): Promise<void> {
  await act(taskGet, flags.team, { taskId }, flags);
}

export async function updateTask(taskId: string, flags: Flags): Promise<void> {
  const input = { ...flags, taskId, addBlockedBy: ids(flags.blockedBy), removeBlockedBy: ids(flags.unblock) };
  await act(taskUpdate, flags.team, input, flags, sayIfPaused);
}

export async function answer(flags: Flags): Promise<void> {
  await act(answerAction, flags.team, flags, flags, sayIfPaused);
}

export async function goal(text: string | undefined, flags: Flags): Promise<void> {
  await act(goalAction, flags.team, { ...flags, text }, flags, text ? sayIfPaused : undefined);
}
