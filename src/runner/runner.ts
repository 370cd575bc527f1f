import { setMaxListeners } from 'node:events';
import { setImmediate as nextTick } from 'node:timers/promises';
import { explain } from '../host/refusal.ts';
import type { TeamStore } from '../store/store.ts';
import { advance, type Ending } from '../team/advance.ts';
import { HEARTBEAT_MS } from '../team/hold.ts';
import { renewClaims } from '../team/leases.ts';
import { reconcilePins } from '../team/pins.ts';
import { beginRun, endRun } from '../team/runs.ts';
import { getTeam, setTeam } from '../team/teams.ts';
import { act, type Run } from './acting.ts';
import { checkTip } from './baseline.ts';
import { recoverBranch } from './branch-watch.ts';
import { keepCheckpoints, lastCheckpoint } from './checkpoints.ts';
import { checker } from './checks.ts';
import { teamClock } from './clock.ts';
import { Jobs } from './jobs.ts';
import { stopHoldersIfCutOff } from './leases.ts';
import type { Mirror } from './mirror.ts';
import { needsEarlyProjectCopy } from './project-copy.ts';
import { Seats } from './seats.ts';
import { Halt, openSite, type Site } from './site.ts';
import { announceEnd, announceStart } from './team-hooks.ts';
import { traced } from './tracing.ts';

export interface RunOptions {
  /** Pauses the team. */
  signal: AbortSignal;
  /** Requests for the person wait for an answer from another terminal, rather than being denied. */
  canAsk: boolean;
  /** For a team of the pool. `signal` then hands it on. */
  mirror?: Mirror;
  /** Starts a workflow's script. `wake` has the runner look again, and `halt` ends the run. */
  lead?(site: Site, runner: { wake(): void; halt(error: unknown): void }): Promise<Leader>;
}

export interface Leader {
  /** Whether it is doing anything but wait for the team. */
  isBusy(): boolean;
}

async function begin(site: Site, jobs: Jobs): Promise<Run> {
  const { store, repository } = site;
  await store.write(beginRun);
  if (repository) await recoverBranch(site, repository);
  const check = checker(site);
  const firstCheck = site.team.workflow && repository ? Promise.resolve() : checkTip(site, check);
  jobs.start('queue', () => firstCheck);
  const seats = new Seats(site, firstCheck);
  // Before any member can have touched what it copies.
  if (needsEarlyProjectCopy(site)) await seats.projectCopy();
  if (site.mirror) site.track(keepCheckpoints(site, seats, site.mirror));
  await announceStart(site, seats);
  return { site, seats, jobs, check, announced: 0, tended: new Set() };
}

/** Runs a team that this process holds, until it is done, paused or stuck. It leaves no process behind. */
export const runTeam = (store: TeamStore, options: RunOptions) => traced(store, () => runToEnd(store, options));

async function runToEnd(store: TeamStore, { signal, canAsk, lead, mirror }: RunOptions): Promise<Ending> {
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  let ending: Ending | undefined;
  let changed = Promise.withResolvers<void>();
  const wake = () => changed.resolve();
  const end = (how: Ending) => {
    ending ??= how;
    over.abort();
    wake();
  };
  const halt = (error: unknown) =>
    end(error instanceof Halt ? error.ending : { outcome: 'unfinished', reason: explain(error) });
  const pause = () => end({ outcome: 'stopped', movesOn: !!mirror });
  signal.addEventListener('abort', pause);
  if (signal.aborted) pause();

  const jobs = new Jobs(over.signal, wake, halt);
  const unsubscribe = store.subscribe((types) => types?.every((type) => type.startsWith('step.')) || wake());
  const clock = teamClock(await getTeam(store));
  let site: Site | undefined;
  let run: Run | undefined;
  let cutOff: NodeJS.Timeout | undefined;
  try {
    site = await openSite(store, { signal: over.signal, canAsk, mirror, track: (work) => jobs.track(work) });
    run = await begin(site, jobs);
    const leader = await lead?.(site, { wake, halt });
    while (!ending) {
      changed = Promise.withResolvers();
      const wanted = await store.write(async (tx) => {
        const step = await advance(tx, jobs.isBusy || !!leader?.isBusy());
        if (tx.now - step.team.heartbeatAt >= HEARTBEAT_MS / 2) {
          await setTeam(tx, { heartbeatAt: tx.now, activeMs: clock.activeMs() });
          if (step.claims.length) await renewClaims(tx, { holderTeam: tx.team });
        }
        return step;
      });
      clearTimeout(cutOff);
      cutOff = stopHoldersIfCutOff(run, wanted.claims);
      const waits = canAsk && wanted.ending?.outcome === 'waiting';
      const due = (waits ? undefined : wanted.ending) ?? clock.ending(wanted);
      if (due) end(due);
      else act(run, wanted);
      const timer = setTimeout(wake, clock.nextLookMs(wanted));
      await changed.promise;
      clearTimeout(timer);
      // Lets a burst of changes, and any waiting input, be taken in one step.
      await nextTick();
    }
  } catch (error) {
    halt(error);
  }
  unsubscribe();
  clearTimeout(cutOff);
  signal.removeEventListener('abort', pause);
  const how = ending ?? { outcome: 'stopped' };
  await jobs.abortAll();
  await run?.seats.closeAgents();
  if (run) await announceEnd(run.site, run.seats, how);
  await site?.sandbox?.close();
  if (run && mirror) await lastCheckpoint(run.site, run.seats, mirror);
  // A failure, as when the repository is gone, only leaves refs that the next run or `clean` removes.
  await Promise.allSettled([reconcilePins(store)]);
  await store.write((tx) => endRun(tx, how, clock.activeMs()));
  return how;
}
