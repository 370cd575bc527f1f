import * as z from 'zod';
import { isAlive, sendSignal } from '../host/liveness.ts';
import { Refusal } from '../host/refusal.ts';
import { cleanTeam } from '../team/cleaning.ts';
import { refuseComparison } from '../team/finding.ts';
import { callOff, hasRunner, isHeld, isReleasedWithin } from '../team/hold.ts';
import { takeIn } from '../team/intake.ts';
import { mergeTeam } from '../team/merge.ts';
import { publish } from '../team/publishing.ts';
import { getTeam, setTeam, USER } from '../team/teams.ts';
import { type Caller, defineAction } from './action.ts';

const STOP_PATIENCE_MS = 8000;

const getDirectory = (caller: Caller) => (caller.kind === 'person' ? caller.folder : '');

export const stop = defineAction({
  name: 'stop',
  description: 'Pauses the team, with nothing lost.',
  who: ['person'],
  input: z.object({}),
  async run({ store, write }) {
    const asked = await write(async (tx) => {
      const team = await getTeam(tx);
      if (!isHeld(team)) return null;
      await setTeam(tx, { stopWanted: 1 });
      tx.emit(USER, 'team.stopping', 'the user stops the team');
      if (!hasRunner(team)) await callOff(tx, 'stopped');
      return { runner: team.runner };
    });
    if (!asked) return { text: `Team ${store.team} is not running.` };
    const { runner } = asked;
    if (runner && !(await isReleasedWithin(store, STOP_PATIENCE_MS)) && isHeld(await getTeam(store))) {
      if (!isAlive(runner))
        throw new Refusal(`The runner on ${runner.host} has not answered. It stops when it next looks.`);
      sendSignal(runner.pid, 'SIGKILL');
    }
    return { text: `Team ${store.team} is paused. Go on with: ropeteam resume ${store.team}` };
  },
});

export const merge = defineAction({
  name: 'merge',
  description: "Brings the team's work into the checkout, all or nothing.",
  who: ['person'],
  input: z.object({
    tip: z
      .string()
      .max(64)
      .optional()
      .describe('The commit that was reviewed. Nothing is merged if the branch has moved.'),
    into: z.string().max(1000).optional().describe('The branch that was confirmed. Nothing is merged into another.'),
    check: z.boolean().optional().describe('False skips the check of a merged tree that the team has not checked.'),
  }),
  async run({ store, caller, mergeDependencies }, { tip, into, check = true }) {
    if (!mergeDependencies) throw new Error('The merge action requires call.mergeDependencies.');
    await refuseComparison(store, 'merge');
    return { text: await mergeTeam(store, { directory: getDirectory(caller), tip, into, check }, mergeDependencies) };
  },
});

export const clean = defineAction({
  name: 'clean',
  description: "Removes the team's worktrees, and its branch once that is merged. Unlanded work is saved to refs.",
  who: ['person'],
  input: z.object({ dryRun: z.boolean().default(false) }),
  async run({ store, caller }, { dryRun }) {
    const { removed, saved, kept, bytes } = await cleanTeam(store, dryRun, getDirectory(caller));
    const sized = (what: string) => (bytes?.[what] ? `${what} (${Math.ceil(bytes[what] / 1e6)} MB)` : what);
    const lines = [
      ...saved.map((ref) => `Saved unlanded work; see it with: git show ${ref}`),
      ...removed.map((what) => `${dryRun ? 'Would remove' : 'Removed'} ${sized(what)}`),
      ...kept.map(({ what, why }) => `Kept ${sized(what)}: ${why}`),
    ];
    return {
      text: lines.join('\n') || `Team ${store.team} has nothing to clean.`,
      data: { removed, saved, kept, bytes },
    };
  },
});

export const sync = defineAction({
  name: 'sync',
  description: "Has the team take in the user's new commits, through the gates.",
  who: ['person'],
  input: z.object({ ref: z.string().max(1000).optional() }),
  async run({ store }, { ref }) {
    await refuseComparison(store, 'sync');
    return { text: await takeIn(store, ref) };
  },
});

export const pr = defineAction({
  name: 'pr',
  description: 'Pushes the team branch, and opens or updates a pull request whose body is the report.',
  who: ['person'],
  input: z.object({
    report: z.string(),
    remote: z.string().optional(),
    into: z.string().optional(),
    draft: z.boolean().optional(),
  }),
  async run({ store }, request) {
    await refuseComparison(store, 'pr');
    const { text, url } = await publish(store, request);
    return { text, data: { url } };
  },
});
