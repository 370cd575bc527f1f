import type { TurnEnd } from '../agents/agent.ts';
import { explain, isDiskFull } from '../host/refusal.ts';
import { oneLine } from '../host/text.ts';
import type { Member } from '../store/schema.ts';
import { nextId } from '../store/store.ts';
import { stopMember } from '../team/departures.ts';
import { closeBrokenTurn } from '../team/interruptions.ts';
import { getMember, isAwaitingPlan, isGone, setMember } from '../team/members.ts';
import { saveLeftTasks } from '../team/shelving.ts';
import { takeAnswer } from '../team/step-answers.ts';
import { archive } from '../team/steps.ts';
import { tasksInWorktree } from '../team/tasks.ts';
import { RUNTIME } from '../team/teams.ts';
import { capMember, endTurn, handsIn } from '../team/turns.ts';
import type { Workspace } from '../team/workspace.ts';
import { NO_CHANGE, type Snapshot } from '../team/worktree-records.ts';
import type { Seats } from './seats.ts';
import { Halt, type Site } from './site.ts';
import { announceFailure, hooksAtTurnEnd, runIdleHooks } from './team-hooks.ts';

const SURVEY_MS = 2000;

/** A teammate's failure is the lead's to deal with. The lead's ends the run, and so does a full disk. */
async function fail({ store, signal }: Site, { name, kind }: Member, error: unknown): Promise<void> {
  signal.throwIfAborted();
  const why = oneLine(explain(error), 1000);
  if (kind === 'lead' || isDiskFull(error)) throw new Halt({ outcome: 'unfinished', reason: why });
  await store.write(async (tx) => stopMember(tx, await getMember(tx, name), { by: RUNTIME, why, failed: true }));
}

/** Many such steps never open a file, so their worktrees are made on first use. */
const onlyLooks = ({ step, readOnly }: Member) => !!step && !!readOnly;

/** Read-only and plan approval bind here too, whatever the member's agent let it write. */
async function finalSnapshot({ store }: Site, member: Member, workspace: Workspace): Promise<Snapshot | undefined> {
  if (member.kind === 'subagent') return undefined;
  if (!onlyLooks(member)) await workspace.forFiles(false);
  if (member.readOnly || isAwaitingPlan(member)) return NO_CHANGE;
  return handsIn(await tasksInWorktree(store, member.name)) ? workspace.snapshot() : undefined;
}

async function close(site: Site, seats: Seats, member: Member, workspace: Workspace, end: TurnEnd): Promise<void> {
  const { store } = site;
  const { name, kind } = member;
  if ('error' in end && end.error)
    await announceFailure(site, seats, name, end.error, end.kind === 'halt' ? end.ending.reason : end.reason);
  if (end.kind === 'halt') throw new Halt(end.ending);
  if (end.kind === 'failed') return fail(site, member, end.reason);
  if (end.kind === 'capped' && kind === 'lead') {
    throw new Halt({
      outcome: 'limit',
      reason: 'The lead has used up its model requests. Go on with a higher --max-turns.',
    });
  }
  if (end.kind === 'capped') return store.write((tx) => capMember(tx, name));
  const hooks = hooksAtTurnEnd(site, member);
  // A subagent that is sent back is still `working`, so the runner starts its next turn.
  if ((kind === 'subagent' || member.step) && hooks.hasIdleHooks && (await runIdleHooks(site, seats, member))) return;
  if (member.step && !(await store.write((tx) => takeAnswer(tx, name, !!member.readOnly && !hooks.hasCompletionHooks))))
    return;
  const snapshot = await finalSnapshot(site, member, workspace);
  await store.write((tx) => endTurn(tx, name, { ...hooks, snapshot, ...(member.step && { hasIdleHooks: false }) }));
}

/** One turn of one member, from its wake to the store's record of how it ended. */
export async function runTurn(site: Site, seats: Seats, name: string, signal: AbortSignal): Promise<void> {
  const [member, upTo] = await site.store.write(
    async (tx) => [await getMember(tx, name), (await nextId(tx, 'mail')) - 1] as const,
  );
  if (member.state !== 'working') return;
  let surveying: NodeJS.Timeout | undefined;
  try {
    const seat = await seats.seat(member);
    const agent = seats.agent(seat);
    if (member.kind !== 'subagent' && !onlyLooks(member))
      site.track(seat.workspace.prepare(member).catch((error) => fail(site, member, error)));
    // The built-in agent's worktree is surveyed between its steps. An outside agent's steps are its own. A failure shows again at the snapshot.
    if (member.agent !== 'builtin')
      surveying = setInterval(() => site.track(Promise.allSettled([seat.workspace.survey()])), SURVEY_MS);
    await close(site, seats, member, seat.workspace, await agent.turn(upTo, signal));
  } catch (error) {
    if (error instanceof Halt || signal.aborted) throw error;
    await fail(site, member, error);
  } finally {
    clearInterval(surveying);
  }
}

/** After a task is taken from a member, or the member leaves: ends its processes and saves its work. */
export async function shelve(site: Site, seats: Seats, member: Member): Promise<void> {
  const { store } = site;
  const { name } = member;
  const { workspace } = await seats.seat(member);
  await seats.vacate(name);
  if (isGone(member)) site.ports.release(name);
  if (!member.shelve) return;
  try {
    await workspace.shelve(isGone(member));
  } catch (error) {
    if (!isGone(member) || site.signal.aborted || isDiskFull(error)) throw error;
    await saveLeftTasks(store, name);
    await store.write(async (tx) =>
      tx.emit(RUNTIME, 'worktree.kept', `${workspace.folder} is kept: ${explain(error)}`),
    );
  }
  await store.write(async (tx) => {
    await closeBrokenTurn(tx, name, 'the task was taken from you');
    const now = await getMember(tx, name);
    // A member that was stopped meanwhile still has a worktree to remove.
    const shelve = isGone(now) && !isGone(member) ? now.shelve : null;
    await setMember(tx, name, { shelve, sync: null });
    if (now.step && isGone(now) && !shelve) await archive(tx, now);
    tx.emit(RUNTIME, 'member.cleared', `${name}'s worktree holds no more work`);
  });
}

export async function closeInterrupted({ store }: Site, seats: Seats, name: string): Promise<void> {
  await store.write((tx) => closeBrokenTurn(tx, name, 'the user stopped this'));
  seats.forgetTurn(name);
}
