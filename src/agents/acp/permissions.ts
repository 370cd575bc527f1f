import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { describeUse } from '../../actions/authority.ts';
import { review, type Screened, Stopped, screen } from '../../actions/screening.ts';
import { withHome } from '../../config/files.ts';
import { expandHomePaths } from '../../guard/home-paths.ts';
import { pathOf, type ToolUse } from '../../guard/permissions.ts';
import { findMatchingPaths } from '../../guard/sandbox/hidden-files.ts';
import { getUnreadableGlobs } from '../../guard/sandbox/rule-globs.ts';
import { isWithin } from '../../host/paths.ts';
import { explain, Refusal } from '../../host/refusal.ts';
import { callBy } from '../agent.ts';
import type { OutsideSeat } from '../outside.ts';
import type { ToolCall } from './updates.ts';
import { isTeamCall, usesOf } from './uses.ts';

/** ACP lets a client say no more than yes or no, so whatever else there is to say reaches the model as a notice. */
export interface Word {
  notice: string;
  /** A hook ends the member's turn. */
  stops: boolean;
}

type Passed = Screened & { id: string };

/** Puts the calls of one prompt through the member's hooks and rules, and the person's queue. */
export class Screening {
  readonly #seat: OutsideSeat;
  readonly #signal: AbortSignal;
  /** By call, and within it by subject: an agent may ask twice about one call, and no hook may fire twice. */
  readonly #passed = new Map<string, Map<string, Passed>>();

  constructor(seat: OutsideSeat, signal: AbortSignal) {
    this.#seat = seat;
    this.#signal = signal;
  }

  /** With no sandbox, nothing keeps an agent's own search out of a denied file. */
  async #rejectUnfilteredSearch({ tool, input }: ToolUse): Promise<void> {
    const { guard, workspace } = this.#seat;
    if (tool !== 'Grep' || guard.confineAgent) return;
    const { deny, root } = await guard.policy();
    const directory = resolve(workspace.folder, withHome(typeof input.path === 'string' ? input.path : '.'));
    const scope = { root, trees: [workspace.folder], listDirectories: () => [directory] };
    const matches = await findMatchingPaths(getUnreadableGlobs(deny, root), scope);
    const denied = matches.find((path) => isWithin(directory, path) && existsSync(path));
    if (denied) throw new Refusal(`The search covers ${denied}, which a Read rule denies. Search a narrower path.`);
  }

  async #screen(use: ToolUse): Promise<Passed> {
    await this.#rejectUnfilteredSearch(use);
    const id = randomUUID();
    const screened = await screen(callBy(this.#seat, id, this.#signal), use);
    if (JSON.stringify(screened.use.input) === JSON.stringify(expandHomePaths(use).input)) return { ...screened, id };
    throw new Refusal(`A PreToolUse hook allows it only with this input: ${JSON.stringify(screened.use.input)}`);
  }

  /** Returns nothing if the call may run. */
  async before(call: ToolCall): Promise<Word | undefined> {
    if (isTeamCall(call)) return undefined;
    const passed = this.#passed.get(call.toolCallId) ?? new Map<string, Passed>();
    for (const use of usesOf(call, this.#seat.workspace.folder)) {
      const subject = pathOf(use) ? `${use.tool === 'Write' ? 'Edit' : use.tool} ${pathOf(use)}` : JSON.stringify(use);
      try {
        passed.set(subject, passed.get(subject) ?? (await this.#screen(use)));
      } catch (error) {
        this.#passed.delete(call.toolCallId);
        const notice = `Your call (${describeUse(use)}) was denied: ${explain(error)}\nGo on without it. If you had finished, give your final text again.`;
        return { notice, stops: error instanceof Stopped };
      }
    }
    this.#passed.set(call.toolCallId, passed);
    return undefined;
  }

  /** What the hooks have to say of a call that succeeded. Those that the agent never asked about pass no hook. */
  async after({ toolCallId }: ToolCall, output: string): Promise<Word[]> {
    const words: Word[] = [];
    for (const screened of this.#passed.get(toolCallId)?.values() ?? []) {
      const { text, stops } = await review(callBy(this.#seat, screened.id, this.#signal), screened, output);
      const added = (text.startsWith(output) ? text.slice(output.length) : text).trim();
      if (added) words.push({ notice: `After your call (${describeUse(screened.use)}):\n${added}`, stops });
    }
    this.#passed.delete(toolCallId);
    return words;
  }
}
