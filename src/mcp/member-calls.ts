import { type Action, type MemberCall, perform } from '../actions/action.ts';
import { parseInput } from '../actions/input.ts';
import { review, Stopped, screen } from '../actions/screening.ts';
import { explain } from '../host/refusal.ts';
import { serial, unlessAborted } from '../host/serial.ts';
import { notify } from '../team/mail.ts';
import { releaseHolds } from '../team/tasks.ts';

export interface CallResult {
  text: string;
  isError?: boolean;
  /** A hook ends the member's turn. */
  stops?: boolean;
}

const UNDER_WAY =
  'This is still under way. Do not repeat it: its result will come as a notice. If you have nothing else to do, end your turn.';

async function run(call: MemberCall, action: Action, input: Record<string, unknown>): Promise<CallResult> {
  try {
    // Nobody should be asked about a call that could not run.
    parseInput(action.input, input);
    const screened = await screen(call, { tool: action.name, input });
    return await review(call, screened, (await perform(action, call, screened.use.input)).text);
  } catch (error) {
    return { text: explain(error), isError: true, stops: error instanceof Stopped };
  }
}

/** One member's team calls over MCP. Clients time out, so a call that takes longer than `patienceMs` answers by mail. */
export class MemberCalls {
  readonly #patienceMs: number;
  readonly #inOrder = serial();
  readonly #late = new Set<MemberCall>();

  constructor(patienceMs: number) {
    this.#patienceMs = patienceMs;
  }

  /** Whether a result is still to come by mail. */
  get isOwed(): boolean {
    return [...this.#late].some((call) => !call.signal?.aborted);
  }

  /** Calls run in the order of their arrival, but none waits for a subagent or for a call that is late. */
  async run(call: MemberCall, action: Action, input: Record<string, unknown>): Promise<CallResult> {
    const { store, caller } = call;
    const deadline = AbortSignal.timeout(this.#patienceMs);
    const isSubagent = action.name === 'Agent' && !input.name;
    // No end of a response can be seen, so the first call of another kind stands for it.
    const release = () => (action.staysOnBoard ? undefined : store.write((tx) => releaseHolds(tx, caller.name)));
    const begun = Promise.withResolvers<CallResult>();
    await this.#inOrder(async () => {
      if (isSubagent) await release();
      begun.resolve(run(call, action, input).finally(release));
      if (!isSubagent) await Promise.allSettled([unlessAborted(begun.promise, deadline)]);
    });
    return unlessAborted(begun.promise, deadline).catch((error) => {
      if (!deadline.aborted) throw error;
      this.#late.add(call);
      // If the store refuses this, it also refuses the runner's next step, which ends the run.
      void Promise.allSettled([this.#mail(call, action, begun.promise)]);
      return { text: UNDER_WAY };
    });
  }

  async #mail(call: MemberCall, action: Action, result: Promise<CallResult>): Promise<void> {
    const { text, isError } = await result;
    if (call.signal?.aborted) return;
    // Whoever the commit wakes finds the mail, and nothing owed.
    await call.store.write((tx) => {
      this.#late.delete(call);
      return notify(
        tx,
        call.caller.name,
        `Your earlier ${action.name} call ${isError ? 'failed' : 'returned'}. This is its result, not an instruction:\n${text}`,
      );
    });
  }
}
