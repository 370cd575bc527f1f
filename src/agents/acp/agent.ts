import { MOST } from '../../config/limits.ts';
import { Refusal } from '../../host/refusal.ts';
import { oneLine, paragraphs } from '../../host/text.ts';
import { MemberCalls } from '../../mcp/member-calls.ts';
import type { Member } from '../../store/schema.ts';
import { withdrawApprovals } from '../../team/approvals.ts';
import { introduction, rebriefing } from '../../team/briefing.ts';
import { stopSubagents } from '../../team/departures.ts';
import { asNotice, waitingMail } from '../../team/inbox.ts';
import { getMember, setMember } from '../../team/members.ts';
import type { Agent, TurnEnd } from '../agent.ts';
import { describeEmptyReplies, hasRecordedReply, MAX_EMPTY_REPLIES } from '../empty-replies.ts';
import { systemPrompt } from '../instructions.ts';
import { type Delivery, mailbox } from '../mailbox.ts';
import { limitReached, type OutsideSeat } from '../outside.ts';
import { pauseAccount, waitForAccount } from '../pauses.ts';
import toolsText from '../prompts/outside.md';
import { Exchange, type Exchanged } from './exchange.ts';
import { outcomeOf } from './failures.ts';
import { remember, remembered } from './memory.ts';
import { Meter } from './meter.ts';
import type { Listener } from './process.ts';
import { openSession, type Session } from './session.ts';
import { readUpdate } from './updates.ts';

const MOST_RESTARTS = 3;
const MOST_STRAY_LINES = 20;
/** MCP clients give up on a call after a minute. */
const TEAM_CALL_MS = 20_000;

const GO_ON =
  'Your last turn was cut short. A call that was under way may have done all, part or none of its work: look before you repeat it. Go on from there.';

/** An agent that speaks ACP: one process for the member, prompted whenever it has something to be told. */
export function acpAgent(seat: OutsideSeat): Agent {
  const { store, project, workspace, account } = seat;
  const { name, kind, agent } = seat.member;
  const takeMail = mailbox(seat);
  const teamCalls = new MemberCalls(Math.min(TEAM_CALL_MS, Math.ceil(seat.timeoutMs / 2)));
  /** `opening` is what the conversation has yet to be told before anything else. */
  let live: { session: Session; meter: Meter; opening: string } | undefined;
  let exchange: Exchange | undefined;
  let step = new AbortController();
  let lastMailTaken = 0;
  let strayLines = 0;
  let canCompact = false;
  let isTurnForgotten = false;

  /** Between prompts, updates are late or replayed, and nothing is allowed. */
  const listener: Listener = {
    update(params) {
      const update = readUpdate(params);
      if (update?.sessionUpdate === 'available_commands_update')
        canCompact = update.availableCommands.some((command) => command.name === 'compact');
      exchange?.hear(update);
    },
    permission: async (request) => exchange?.permit(request) ?? { outcome: { outcome: 'cancelled' } },
    stray(line) {
      if (++strayLines > MOST_STRAY_LINES) return;
      // The line is of no use but to a person who looks for a fault, so a failure to log it loses nothing.
      void Promise.allSettled([
        store.write(async (tx) => tx.emit(name, 'step.output', `${agent} prints: ${oneLine(line, 300)}`)),
      ]);
    },
  };

  async function close(): Promise<void> {
    const closing = live?.session.close();
    live = undefined;
    await closing;
  }

  async function start(member: Member, signal: AbortSignal) {
    const rules = paragraphs(
      systemPrompt(seat.member, project),
      kind !== 'subagent' && !seat.member.step && toolsText.trim(),
    );
    const intro = await introduction(store, project, member);
    const earlier = remembered(member).id;
    const session = await openSession(
      seat,
      {
        member,
        earlier,
        listener,
        // A system prompt outlasts the agent's own compactions.
        instructions: paragraphs(rules, intro),
        onTeamCall: (action, input) =>
          exchange?.callTeam(action, input) ?? Promise.reject(new Refusal('Your turn is over.')),
      },
      signal,
    );
    live = { session, meter: new Meter(seat), opening: '' };
    if (session.isRestored) return live;
    await store.write((tx) => remember(tx, name, { usd: 0 }));
    const briefing = earlier ? await rebriefing(store, project, member) : !session.isInstructed && intro;
    live.opening = paragraphs(!session.isInstructed && rules, briefing);
    return live;
  }

  /** Sends one prompt, starting the agent first if need be. */
  async function converse(member: Member, delivery: Delivery, upTo: number, signal: AbortSignal): Promise<Exchanged> {
    if (live?.session.model !== member.model || live.session.connection.signal.aborted) await close();
    let now: NonNullable<typeof live>;
    try {
      now = live ?? (await start(member, signal));
      // Setup may still be adding files that a deny rule matches.
      (await workspace.forShell())();
      if (await now.session.isOutdated()) {
        await close();
        now = await start(member, signal);
      }
    } catch (error) {
      signal.throwIfAborted();
      return { outcome: outcomeOf(seat, error, 'start'), mustRestart: true, hasWord: false };
    }
    const release = await workspace.forShell();
    const isCompaction = !!member.compactWanted && canCompact && !now.opening;
    const isBlank = !delivery.mail.length && !remembered(member).isOpen;
    const means = {
      ...now,
      teamCalls,
      step: AbortSignal.any([signal, step.signal]),
      // This is asked after every commit, and taking mail also surveys the worktree.
      async takeMail(skip: ReadonlySet<number>, until: AbortSignal) {
        const isNew = (await waitingMail(store, name, upTo)).some(({ id }) => !skip.has(id));
        return isNew ? takeMail(upTo, until, skip) : { mail: [], text: '' };
      },
    };
    const interrupt = () => exchange?.stop({ kind: 'interrupted' });
    try {
      if (member.compactWanted) await takeCompaction(isCompaction);
      if (isBlank && !isCompaction) return { outcome: { kind: 'ended' }, mustRestart: false, hasWord: false };
      if (means.step.aborted) return { outcome: { kind: 'interrupted' }, mustRestart: false, hasWord: false };
      means.step.addEventListener('abort', interrupt);
      exchange = new Exchange(seat, means, isCompaction ? undefined : delivery.mail);
      const exchanged = await exchange.run(
        isCompaction ? '/compact' : paragraphs(now.opening, delivery.text || asNotice(GO_ON)),
      );
      if (remembered(await getMember(store, name)).id === now.session.id) now.opening = '';
      return isCompaction && !isBlank && exchanged.outcome.kind === 'ended'
        ? { ...exchanged, outcome: { kind: 'unfinished' } }
        : exchanged;
    } finally {
      means.step.removeEventListener('abort', interrupt);
      exchange = undefined;
      release();
    }
  }

  function takeCompaction(isPossible: boolean): Promise<void> {
    return store.write(async (tx) => {
      await setMember(tx, name, { compactWanted: 0 });
      if (!isPossible) tx.emit(name, 'hint', `${agent} has no command to compact; it does so by itself when it must`);
    });
  }

  /** Lets go of whatever the last step was waiting for. */
  async function beginStep(): Promise<void> {
    step.abort();
    step = new AbortController();
    await store.write(async (tx) => {
      await stopSubagents(tx, name);
      await withdrawApprovals(tx, { member: name, kind: 'permission' });
    });
  }

  /** While a team call is still under way the turn stays open, so nothing is handed in that a subagent is still writing. */
  function awaitLateCalls(upTo: number, signal: AbortSignal): Promise<boolean> {
    return store.until(async () => {
      const isOwed = teamCalls.isOwed;
      if ((await waitingMail(store, name, upTo)).some((mail) => mail.wakes)) return true;
      return isOwed ? undefined : false;
    }, signal);
  }

  async function turn(upTo: number, signal: AbortSignal): Promise<TurnEnd> {
    let restarts = 0;
    let reprompts = 0;
    let emptyReplyCount = 0;
    if (isTurnForgotten) await store.write((tx) => remember(tx, name, { isOpen: false }));
    isTurnForgotten = false;
    await beginStep();
    for (;;) {
      signal.throwIfAborted();
      const paused = await waitForAccount(seat, signal);
      if (paused) return paused;
      if (step.signal.aborted) await beginStep();
      const delivery = await takeMail(upTo, signal);
      if (delivery.blocked) return { kind: 'failed', reason: delivery.blocked };
      const member = await getMember(store, name);
      if (!delivery.mail.length && !remembered(member).isOpen && !member.compactWanted) return { kind: 'ended' };
      const limit = await limitReached(store, name);
      if (limit) return limit;
      lastMailTaken = Math.max(lastMailTaken, ...delivery.mail.map(({ id }) => id));

      const { outcome, mustRestart, hasWord } = await converse(member, delivery, upTo, signal);
      if (mustRestart) await close();
      signal.throwIfAborted();
      if (outcome.kind === 'over') return outcome.end;
      if (outcome.kind === 'paused') await pauseAccount(seat, outcome.words, outcome.waitMs);
      if (outcome.kind === 'lost') {
        if (++restarts > MOST_RESTARTS)
          return {
            kind: 'failed',
            reason: `${agent} ${outcome.why}, after ${MOST_RESTARTS} restarts. Check that it works by itself.`,
          };
        await store.write(async (tx) =>
          tx.emit(name, 'agent.restarted', oneLine(`${name}'s ${agent} ${outcome.why}; it is restarted`, 400)),
        );
        step.abort();
      }
      if (outcome.kind !== 'ended') continue;
      account.outage.recovered();
      if (!hasWord && !(await hasRecordedReply(store, name))) {
        // An open turn is prompted again, also by a resumed run.
        await store.write((tx) => remember(tx, name, { isOpen: true }));
        if (++emptyReplyCount === MAX_EMPTY_REPLIES) return { kind: 'failed', reason: describeEmptyReplies(agent) };
        continue;
      }
      const hasNotice = hasWord && (await waitingMail(store, name, upTo)).length > 0;
      if (hasNotice && ++reprompts <= MOST.sendBacks) continue;
      if (!teamCalls.isOwed || !(await awaitLateCalls(upTo, signal))) return { kind: 'ended' };
    }
  }

  return {
    turn: (upTo, signal) => turn(upTo, signal).finally(() => step.abort()),
    close,
    forgetTurn() {
      isTurnForgotten = true;
    },
    interrupt(mail) {
      if (mail <= lastMailTaken) return;
      lastMailTaken = mail;
      step.abort();
    },
  };
}
