import { ensureRunning } from '../../actions/background.ts';
import { reviseTeam } from '../../actions/revising.ts';
import { startTeam } from '../../actions/start.ts';
import { flagOf } from '../../config/flags.ts';
import { parseOptions } from '../../config/options.ts';
import { Refusal } from '../../host/refusal.ts';
import { hasTerminal } from '../../host/terminal.ts';
import { count } from '../../host/text.ts';
import type { Outcome } from '../../store/schema.ts';
import type { TeamStore } from '../../store/store.ts';
import { lastEventId } from '../../team/events.ts';
import { takeHold, untilReleased } from '../../team/hold.ts';
import { reportOf } from '../../team/report.ts';
import { statusOf } from '../../team/status.ts';
import type { Workflow } from '../../team/teams.ts';
import { getTeam, setTeam, teamExists } from '../../team/teams.ts';
import { onInterrupt, untilInterrupted } from './interrupts.ts';
import { openTeam, refuseMembers, usersStore } from './opening.ts';
import { note, print, printJson } from './print.ts';
import { showProgress } from './progress.ts';
import { reportText } from './views.ts';

const EXIT_CODES: Record<Outcome, number> = { done: 0, unfinished: 1, limit: 3, waiting: 4, stopped: 130 };

const PAUSE_PATIENCE_MS = 30_000;

export interface RunFlags extends Record<string, unknown> {
  team?: string;
  trust?: boolean;
  detach?: boolean;
  json?: boolean;
  web?: boolean;
  remote?: boolean;
  repo?: string;
  label?: string[];
  wait?: boolean;
  /** This process is the background runner that `--detach` started. */
  asRunner?: boolean;
}

async function runInBackground(store: TeamStore, { json }: RunFlags): Promise<void> {
  const { team } = store;
  await ensureRunning(store);
  const where = (await getTeam(store)).pool ? 'queued for a worker' : 'running in the background';
  if (json) printJson(await statusOf(store));
  else
    print(
      `Team ${team} is ${where}.\nFollow it with \`ropeteam log ${team} --follow\`; pause it with \`ropeteam stop ${team}\`.`,
    );
}

async function printReport(store: TeamStore, json?: boolean, ended?: Outcome): Promise<void> {
  const report = await reportOf(store);
  if (json) printJson(report);
  else print(`\n${reportText(report)}`);
  process.exitCode = EXIT_CODES[ended ?? (report.outcome === 'running' ? 'stopped' : report.outcome)];
}

/** Ctrl-C ends only this: the team is a worker's. */
async function followInPool(store: TeamStore, after: number, { json }: RunFlags): Promise<void> {
  await ensureRunning(store);
  const over = new AbortController();
  await Promise.all([untilReleased(store).finally(() => over.abort()), showProgress(store, after, over.signal)]);
  await printReport(store, json);
}

async function runHere(
  store: TeamStore,
  after: number,
  { json, web = false, asRunner = false }: RunFlags,
): Promise<void> {
  if (web) await (await import('./web.ts')).openWeb({}, process.stderr);
  const pause = new AbortController();
  onInterrupt(() => pause.abort());
  // A pause has to be written down, which takes a database that answers.
  if (store.all.url) pause.signal.onabort = () => setTimeout(() => process.exit(EXIT_CODES.stopped), PAUSE_PATIENCE_MS);
  const runTeam = (await getTeam(store)).workflow
    ? (await import('../../workflow/run.ts')).runWorkflow
    : (await import('../../runner/runner.ts')).runTeam;
  const hold = await takeHold(store);
  const over = new AbortController();
  const [{ outcome }] = await Promise.all([
    runTeam(hold, { signal: pause.signal, canAsk: asRunner || web }).finally(() => over.abort()),
    showProgress(store, after, over.signal),
  ]);
  await printReport(store, json, outcome);
  if (!web || pause.signal.aborted || !hasTerminal()) return;
  note('The pages stay open, to answer, review and merge. Ctrl-C closes them.');
  await untilInterrupted();
}

function refuseMisfits({ web, detach, wait }: RunFlags, isInPool: boolean): void {
  if (web && (detach || isInPool))
    throw new Refusal('--web needs a run in the foreground. Leave it out, then run `ropeteam web`.');
  if (wait && (detach || !isInPool))
    throw new Refusal('--wait follows a team that runs with --remote, and not --detach. Leave it out.');
}

function go(store: TeamStore, after: number, flags: RunFlags, isInPool: boolean): Promise<void> {
  if (flags.wait) return followInPool(store, after, flags);
  return flags.detach || isInPool ? runInBackground(store, flags) : runHere(store, after, flags);
}

export async function run(objective: string, flags: RunFlags, workflow?: Workflow): Promise<void> {
  refuseMembers();
  if (!flags.remote && (flags.repo || flags.label))
    throw new Refusal('--repo and --label are for the pool. Add --remote.');
  const remote = flags.remote ? { repo: flags.repo, labels: flags.label } : undefined;
  refuseMisfits(flags, !!remote);
  const options = parseOptions(flags, flagOf);
  const all = await usersStore();
  const store = all.team(
    await startTeam(all, {
      name: flags.team,
      objective,
      folder: process.cwd(),
      options,
      trust: flags.trust,
      workflow,
      remote,
    }),
  );
  await go(store, 0, flags, !!remote);
}

export async function resume(team: string | undefined, flags: RunFlags): Promise<void> {
  refuseMembers();
  const options = parseOptions(flags, flagOf);
  const store = await openTeam(team);
  const after = await lastEventId(store);
  const { workflow, pool } = await getTeam(store);
  refuseMisfits(flags, !!pool);
  if (workflow?.scripted) await (await import('../../workflow/rehearsal.ts')).rehearse(workflow.scripted);
  await reviseTeam(store, options, flags.trust);
  await go(store, after, flags, !!pool);
}

export async function importList(list: string | undefined, flags: RunFlags): Promise<void> {
  refuseMembers();
  const [{ readClaudeTasks }, { importTasks }] = await Promise.all([
    import('../../config/claude-tasks.ts'),
    import('../../actions/import.ts'),
  ]);
  const { name, tasks } = await readClaudeTasks(list);
  const all = await usersStore();
  const objective = `Finish the open tasks on the task list, which comes from Claude Code (${name}).`;
  const start = {
    name: flags.team,
    objective,
    folder: process.cwd(),
    options: parseOptions(flags, flagOf),
    trust: flags.trust,
  };
  const store = all.team(
    flags.team && (await teamExists(all.team(flags.team))) ? flags.team : await startTeam(all, start),
  );
  const { added, notes } = await store.write(async (tx) => {
    if (!(await getTeam(tx)).fence) await setTeam(tx, { outcome: 'stopped' });
    return importTasks(tx, name, tasks);
  });
  if (flags.json) return printJson({ team: store.team, added, notes });
  print(
    [
      ...notes,
      `Team ${store.team} has ${count(added, 'task')} from ${name}. Start it with: ropeteam resume ${store.team}`,
    ].join('\n'),
  );
}
