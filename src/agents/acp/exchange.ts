import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type * as acp from '@agentclientprotocol/sdk';
import type { Action } from '../../actions/action.ts';
import { Refusal } from '../../host/refusal.ts';
import { once, serial } from '../../host/serial.ts';
import type { MemberCalls } from '../../mcp/member-calls.ts';
import type { Mail } from '../../store/schema.ts';
import type { Tx } from '../../store/store.ts';
import { limitPassed } from '../../team/budget.ts';
import { markDelivered, notify } from '../../team/mail.ts';
import { setMember } from '../../team/members.ts';
import { callBy } from '../agent.ts';
import { append, recordReply, recordResult } from '../journal.ts';
import type { Delivery } from '../mailbox.ts';
import { limitReached, type OutsideSeat } from '../outside.ts';
import { failure, type Outcome, outcomeOf } from './failures.ts';
import { remember } from './memory.ts';
import type { Meter } from './meter.ts';
import { Screening, type Word } from './permissions.ts';
import { Progress } from './progress.ts';
import { Prompting } from './prompting.ts';
import type { Session } from './session.ts';
import { watchSilence } from './silence.ts';
import { type ToolCall, toolCallSchema, type Update } from './updates.ts';
import { usesOf } from './uses.ts';

const CANCEL_MS = 3000;

export interface Means {
  session: Session;
  meter: Meter;
  teamCalls: MemberCalls;
  /** Aborts the member's team calls, which may outlast the prompt. */
  step: AbortSignal;
  takeMail(skip: ReadonlySet<number>, signal: AbortSignal): Promise<Delivery>;
}

export interface Exchanged {
  outcome: Outcome;
  /** The process cannot be trusted to be at rest. */
  mustRestart: boolean;
  /** A denial or a hook has left a notice that the model should read before the member rests. */
  hasWord: boolean;
}

/** One prompt, from its sending until the agent is at rest again or has been given up on. */
export class Exchange {
  readonly #seat: OutsideSeat;
  readonly #means: Means;
  readonly #mail: Mail[] | undefined;
  readonly #over = new AbortController();
  readonly #stopped = Promise.withResolvers<Outcome>();
  readonly #inOrder = serial();
  readonly #reviews: Promise<unknown>[] = [];
  readonly #screening: Screening;
  readonly #progress: Progress;
  readonly #prompting: Prompting;
  readonly #silence: ReturnType<typeof watchSilence>;
  #fault: { error: unknown } | undefined;
  #asking = 0;
  #hasWord = false;
  #wasDenied = false;
  #isSandboxOutdated = false;

  /** `mail` is what the prompt holds. Without any list it is a command to the agent itself, which mail cannot join. */
  constructor(seat: OutsideSeat, means: Means, mail: Mail[] | undefined) {
    this.#seat = seat;
    this.#means = means;
    this.#mail = mail;
    this.#screening = new Screening(seat, this.#over.signal);
    this.#prompting = new Prompting(seat, means.session, mail ?? []);
    if (!mail) this.#prompting.close();
    this.#progress = new Progress(seat, {
      write: (change) => void this.#write(change),
      onRequest: () => this.#count(),
      onCall: () => (means.session.hasTeamTools() ? this.#accept() : this.stop(this.#noTools())),
      onSuccess: (call, output) => this.#reviews.push(this.#guarded(this.#review(call, output))),
    });
    this.#silence = watchSilence(seat.timeoutMs, {
      isWaiting: () => this.#asking > 0,
      hasOpenCall: () => this.#progress.hasOpenCall,
      onLost: (seconds) => this.stop({ kind: 'lost', why: `was silent for ${seconds} s` }),
    });
  }

  /** Cancels the prompt. The first reason stands, whatever the agent then answers. */
  stop(outcome: Outcome): void {
    this.#stopped.resolve(outcome);
    this.#prompting.close();
    this.#over.abort();
  }

  /** A failure of ropeteam's own, such as a full disk, cancels the prompt and is then thrown. */
  async #guarded(work: Promise<unknown>): Promise<void> {
    await work.catch((error) => {
      if (error !== this.#over.signal.reason) this.#fault ??= { error };
      this.stop({ kind: 'interrupted' });
    });
  }

  #write(change: (tx: Tx) => Promise<unknown>): Promise<void> {
    return this.#guarded(this.#inOrder(() => this.#seat.store.write(change)));
  }

  #noTools(): Outcome {
    return failure(
      `${this.#seat.member.agent} never connected to the team's tools. Check that it may use MCP servers here, or set it up as a plain agent.`,
    );
  }

  readonly #accept = once(() => {
    void this.#write(async (tx) => {
      await markDelivered(tx, this.#mail ?? []);
      await remember(tx, this.#seat.member.name, { id: this.#means.session.id });
    });
  });

  #count(): void {
    void this.#write(async (tx) => {
      const end = await limitReached(tx, this.#seat.member.name);
      await this.#means.meter.request(tx);
      if (end) this.stop({ kind: 'over', end });
    });
  }

  async #tell({ notice, stops }: Word): Promise<void> {
    this.#hasWord ||= !stops;
    await this.#write((tx) => notify(tx, this.#seat.member.name, notice, { quiet: true }));
    if (stops) this.stop({ kind: 'ended' });
  }

  async #review(call: ToolCall, output: string): Promise<void> {
    for (const word of await this.#screening.after(call, output)) await this.#tell(word);
    await this.#stopIfSandboxOutdated();
    if (call.kind === 'read' || call.kind === 'search') return;
    const { workspace } = this.#seat;
    // Also for the calls that the agent did not ask about, which pass no screening.
    for (const use of usesOf(call, workspace.folder)) await workspace.recordToolCall?.(use);
    await workspace.survey();
  }

  /** The turn goes on in a new process, whose sandbox covers the files that deny rules match now. */
  async #stopIfSandboxOutdated(): Promise<void> {
    if (!(await this.#means.session.isOutdated())) return;
    this.#isSandboxOutdated = true;
    this.stop({ kind: 'interrupted' });
  }

  /** Not while the agent waits for an answer: Claude Code would keep the mail back until its turn ends. */
  async #offerMail(): Promise<void> {
    if (this.#asking) return;
    const text = await this.#prompting.offer((skip) => this.#means.takeMail(skip, this.#over.signal));
    const { name } = this.#seat.member;
    if (!text) return;
    await this.#write(async (tx) => {
      await append(tx, name, { role: 'user', text });
      tx.emit(name, 'step.steered', `${name} is handed its mail in mid-turn`);
    });
  }

  hear(update: Update | undefined): void {
    this.#silence.heard();
    if (update) this.#progress.hear(update);
    if (update?.sessionUpdate !== 'usage_update') return;
    void this.#write(async (tx) => {
      await this.#means.meter.progress(tx, update.used, update.cost?.amount);
      // At rest, it has no request to be kept from.
      const reason = update.cost && this.#progress.isWorking && (await limitPassed(tx));
      if (reason) this.stop({ kind: 'over', end: { kind: 'halt', ending: { outcome: 'limit', reason } } });
    });
  }

  /** Never `always`: an agent would write that into the user's configuration, and stop asking. */
  async permit({ toolCall, options }: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    this.#asking++;
    const call = this.#progress.track(toolCallSchema.parse(toolCall), true);
    await this.#inOrder(async () => {});
    const denial = this.#over.signal.aborted ? undefined : await this.#screening.before(call);
    if (denial && !this.#over.signal.aborted) {
      this.#wasDenied = true;
      if (this.#seat.vendor.denialEndsTurn) this.#prompting.close();
      await this.#tell(denial);
    }
    this.#asking--;
    // Once the answer is on its way.
    setImmediate(() => void this.#guarded(this.#offerMail()));
    if (!this.#over.signal.aborted) this.#silence.heard();
    const option = options.find(({ kind }) => kind === (denial ? 'reject_once' : 'allow_once'));
    return {
      outcome:
        option && !this.#over.signal.aborted
          ? { outcome: 'selected', optionId: option.optionId }
          : { outcome: 'cancelled' },
    };
  }

  async callTeam(action: Action, input: Record<string, unknown>): Promise<{ text: string }> {
    const seat = this.#seat;
    if (this.#over.signal.aborted) throw new Refusal('Your turn has been stopped.');
    const call = { id: randomUUID(), tool: action.name, input };
    const words = this.#progress.takeWords();
    this.#silence.heard();
    this.#accept();
    void this.#write((tx) => recordReply(tx, seat, words, call));
    const { text, isError, stops } = await this.#means.teamCalls.run(
      callBy(seat, call.id, this.#means.step),
      action,
      input,
    );
    await this.#write((tx) => recordResult(tx, seat, call, text, isError));
    if (stops) this.stop({ kind: 'ended' });
    // Taking a task moves the worktree.
    await this.#guarded(this.#stopIfSandboxOutdated());
    if (isError) throw new Refusal(text);
    return { text };
  }

  #judge({ stopReason }: acp.PromptResponse): Outcome {
    const error = this.#progress.disguisedError;
    if (error) return outcomeOf(this.#seat, error, 'answer');
    if (!this.#means.session.hasTeamTools()) return this.#noTools();
    if (stopReason === 'refusal')
      return failure(`${this.#seat.member.agent}'s model refuses the job. Reword it, or use another model.`);
    // Some agents report a turn that a denial ended as cancelled.
    return stopReason === 'end_turn' || (stopReason === 'cancelled' && this.#wasDenied)
      ? { kind: 'ended' }
      : { kind: 'unfinished' };
  }

  async #prompt(text: string): Promise<Outcome> {
    const { session, meter } = this.#means;
    try {
      const response = await this.#prompting.run(text);
      await this.#write((tx) => meter.endPrompt(tx, response));
      const outcome = this.#judge(response);
      if (response.stopReason === 'end_turn' && outcome.kind === 'ended' && !this.#over.signal.aborted) {
        await this.#prompting.settled();
        await this.#write((tx) => markDelivered(tx, this.#prompting.joined));
      }
      return outcome;
    } catch (error) {
      if (!session.connection.signal.aborted) return outcomeOf(this.#seat, error, 'answer');
      return { kind: 'lost', why: `ended in mid-turn (${await session.close()})` };
    }
  }

  /** Returns whether the agent came to rest. */
  async #cancel(answered: Promise<Outcome>): Promise<boolean> {
    const { connection, id } = this.#means.session;
    await Promise.allSettled([connection.agent.notify('session/cancel', { sessionId: id })]);
    const hasAnswered = await Promise.race([answered, sleep(CANCEL_MS, undefined, { ref: false })]);
    return !!hasAnswered && !this.#seat.vendor.cancelLeavesShells;
  }

  async run(text: string): Promise<Exchanged> {
    const seat = this.#seat;
    const { name } = seat.member;
    const { meter } = this.#means;
    meter.beginPrompt();
    await this.#write(async (tx) => {
      await append(tx, name, { role: 'user', text });
      await meter.request(tx);
      if (this.#mail) await remember(tx, name, { isOpen: true });
      await setMember(tx, name, { retryAt: null, lastText: null });
    });
    const answered = this.#over.signal.aborted ? this.#stopped.promise : this.#prompt(text);
    void this.#guarded(seat.store.until(() => this.#offerMail(), this.#over.signal));
    const outcome = await Promise.race([this.#stopped.promise, answered]);
    const isAtRest = !this.#over.signal.aborted || (await this.#cancel(answered));
    this.#silence.end();
    await Promise.all(this.#reviews);
    this.#over.abort();
    this.#progress.closeCalls();
    if (outcome.kind === 'ended') this.#accept();
    const words = this.#progress.takeWords();
    await this.#write(async (tx) => {
      await recordReply(tx, seat, this.#mail ? words : '');
      if (this.#mail && outcome.kind === 'ended') await remember(tx, name, { isOpen: false });
    });
    if (this.#fault) throw this.#fault.error;
    return {
      outcome,
      mustRestart: !isAtRest || this.#isSandboxOutdated || outcome.kind === 'lost',
      hasWord: this.#hasWord,
    };
  }
}
