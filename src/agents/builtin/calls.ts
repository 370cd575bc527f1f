import { approvalKey } from '../../actions/authority.ts';
import { parseInput } from '../../actions/input.ts';
import { review, Stopped, screen } from '../../actions/screening.ts';
import { MOST } from '../../config/limits.ts';
import { toolBan } from '../../guard/permissions.ts';
import { mask } from '../../host/environment.ts';
import { explain, isDiskFull } from '../../host/refusal.ts';
import { type Serial, serial } from '../../host/serial.ts';
import { clip, oneLine, some } from '../../host/text.ts';
import type { Message, ToolResult } from '../../models/messages.ts';
import type { Tx } from '../../store/store.ts';
import { findApproval, withdrawApprovals } from '../../team/approvals.ts';
import { stopSubagents } from '../../team/departures.ts';
import { getMember, treeOwner } from '../../team/members.ts';
import { releaseHolds } from '../../team/tasks.ts';
import { noteReads } from '../../team/touches.ts';
import { failedCall } from '../../team/transcripts.ts';
import type { Conversation } from './conversation.ts';
import {
  createSubmissionRejection,
  describeFailedEdits,
  isCompletionCall,
  withdrawSubmissions,
} from './failed-edits.ts';
import { type Bench, callOf, type Tool } from './tools/tool.ts';

type OpenCall = Conversation['openCalls'][number];

const CUT_SHORT =
  'This call was cut short by a restart, and was not run again. It may have done all, part or none of its work: look before you repeat it.';
const NOT_RUN = 'This call was not run, because an earlier one was cut short.';
const INTERRUPTED = 'Urgent mail interrupted this response. This call was stopped, or never started.';

const STOPPED_BY_HOOK = { endsTurn: true, isStoppedByHook: true };

type Result = ToolResult & { files?: string[] };

/**
 * Whatever goes wrong is a result that the model can act on, except an abort and a full disk. Calls that overlap still
 * start `inOrder`.
 */
async function runCall(
  bench: Bench,
  tools: Map<string, Tool>,
  { call, key }: OpenCall,
  signal: AbortSignal,
  inOrder: Serial,
): Promise<Result> {
  const tool = tools.get(call.name);
  if (!tool) {
    const why = /^(Write|Edit|Bash)$/.test(call.name) && toolBan(await bench.guard.policy(), call.name);
    return failedCall(
      call,
      why || `You have no tool "${oneLine(call.name)}". Your tools: ${[...tools.keys()].join(', ')}.`,
    );
  }
  if (call.argumentsError) return failedCall(call, clip(call.argumentsError, 1000));
  const context = { ...bench, id: key, signal };
  try {
    signal.throwIfAborted();
    // Nobody should be asked about a call that could not run.
    if (!('jsonSchema' in tool.input)) parseInput(tool.input, call.arguments);
    const screening = screen(callOf(context), { tool: tool.name, input: call.arguments }, tool.onlyReads);
    const [screened] = await Promise.all([screening, inOrder(() => screening)]);
    const output = await tool.run(screened.use.input, context);
    const own = clip(output.text, tool.most ?? MOST.toolOutput);
    const { text, stops } = output.isError ? { text: own, stops: false } : await review(callOf(context), screened, own);
    // Lines that were clipped, or that a hook replaced, have not reached the model.
    const isViewLost = output.files && !text.includes(output.text);
    const seen = output.seen && (isViewLost ? { ...output.seen, unread: undefined } : output.seen);
    if (seen) bench.seen.add(seen);
    return {
      role: 'tool',
      callId: call.id,
      name: call.name,
      ...output,
      text: mask(text),
      seen,
      endsTurn: output.endsTurn,
      ...(stops && STOPPED_BY_HOOK),
    };
  } catch (error) {
    if (signal.aborted || isDiskFull(error)) throw error;
    return {
      ...failedCall(call, mask(clip(explain(error), MOST.toolOutput))),
      ...(error instanceof Stopped && STOPPED_BY_HOOK),
    };
  }
}

/** A call that was still waiting for the person when the runner stopped had not begun. */
async function mayHaveBegun({ store, member }: Bench, { key }: OpenCall): Promise<boolean> {
  const approval = await findApproval(store, approvalKey(member.name, key));
  return !approval || !!approval.used;
}

/** Splits off the first call, with those after it that may run at the same time. */
function nextGroup(calls: OpenCall[], tools: Map<string, Tool>): OpenCall[] {
  const overlaps = ({ call }: OpenCall) => !!tools.get(call.name)?.overlaps?.(call.arguments);
  const end = calls.findIndex((call) => !overlaps(call));
  return calls.slice(0, Math.min(end < 0 ? calls.length : Math.max(end, 1), 16));
}

export interface Signals {
  /** The turn is being paused: open calls stay open. */
  turn: AbortSignal;
  /** Also aborts for urgent mail, which closes them. */
  step: AbortSignal;
}

/**
 * Runs the open calls of the last reply, in order. Results are stored just before and just after each call that
 * must not run twice. So after a restart (`isResumed`), only the first open call can have been under way.
 * They are also stored after a write and after a failure: a later call may hand the work in or have a plan approved,
 * and the earlier one must not then be tried again.
 * Returns the reason why the turn has to fail, if there is one.
 */
export async function runOpenCalls(
  bench: Bench,
  tools: Map<string, Tool>,
  conversation: Conversation,
  signals: Signals,
  isResumed: boolean,
): Promise<string | undefined> {
  const { name } = bench.member;
  const all = conversation.openCalls;
  const results: Result[] = [];
  const inOrder = serial();
  let stored = 0;
  const listMessages = () => [...conversation.messages, ...results.slice(stored)];
  const store = async (notice?: Message, also?: (tx: Tx) => Promise<void>) => {
    const fresh = [...results.slice(stored), ...(notice ? [notice] : [])];
    stored = results.length;
    await conversation.append(fresh, also);
  };
  const close = (text: string) => results.push(...all.slice(results.length).map(({ call }) => failedCall(call, text)));

  if (isResumed && all[0] && tools.get(all[0].call.name)?.runsOnce && (await mayHaveBegun(bench, all[0]))) {
    results.push(failedCall(all[0].call, CUT_SHORT));
    close(NOT_RUN);
  }
  try {
    while (results.length < all.length) {
      const group = nextGroup(all.slice(results.length), tools);
      const runsOnce = group.some(({ call }) => tools.get(call.name)?.runsOnce);
      if (runsOnce && results.length > stored) await store();
      const settled = await Promise.allSettled(
        group.map((open) => {
          const rejection = isCompletionCall(open.call) && describeFailedEdits(listMessages());
          return rejection ? failedCall(open.call, rejection) : runCall(bench, tools, open, signals.step, inOrder);
        }),
      );
      for (const each of settled) {
        if (each.status === 'rejected') throw each.reason;
        results.push(each.value);
      }
      const isFinal = runsOnce || results.slice(stored).some(({ name, isError }) => isError || name === 'Write');
      if (isFinal && results.length < all.length) await store();
    }
  } catch (error) {
    if (signals.turn.aborted || !signals.step.aborted) throw error;
    close(INTERRUPTED);
    await bench.store.write(async (tx) => {
      await stopSubagents(tx, name);
      await withdrawApprovals(tx, { member: name, kind: 'permission' });
    });
  }
  const { notice, failure } = (await createSubmissionRejection(bench, listMessages())) ?? {};
  await store(notice, async (tx) => {
    if (all.some(({ call }) => !tools.get(call.name)?.staysOnBoard)) await releaseHolds(tx, name);
    if (notice) await withdrawSubmissions(tx, name);
    const files = [...new Set(results.flatMap((result) => result.files ?? []))];
    await noteReads(tx, treeOwner(bench.member), bench.member.purpose ? [] : files);
    const model = files.length && (await getMember(tx, name)).model;
    if (model) tx.emit(name, 'step.files', `${model} is sent ${some(files)}`, { model, files });
    tx.emit(name, 'step.results', `${name} has its results`, {
      errors: results.filter((result) => result.isError).length,
    });
  });
  return failure;
}
