import { Console } from 'node:console';
import { basename } from 'node:path';
import { MOST } from '../config/limits.ts';
import { explain, Refusal } from '../host/refusal.ts';
import { clip, oneLine } from '../host/text.ts';
import { type RunOptions, runTeam } from '../runner/runner.ts';
import { Halt, type Site } from '../runner/site.ts';
import type { TeamStore, Tx } from '../store/store.ts';
import type { Ending } from '../team/advance.ts';
import { withdrawApprovals } from '../team/approvals.ts';
import { stopMember } from '../team/departures.ts';
import { getMember } from '../team/members.ts';
import { SCRIPT } from '../team/steps.ts';
import { deleteTask } from '../team/task-states.ts';
import { runningTasks, setTask, tasksOf } from '../team/tasks.ts';
import { setTeam, type Workflow } from '../team/teams.ts';
import { recordUnhandledFailures } from '../team/workflow-outcome.ts';
import { Worktree } from '../team/worktree.ts';
import { CHECKOUT } from '../team/worktree-records.ts';
import { Activity } from './activity.ts';
import { serveCalls } from './calls.ts';
import { compare } from './compare.ts';
import { readScript, runScript } from './scripts.ts';
import { hashOf, Steps } from './steps.ts';

/** A changed script may no longer want the steps that were under way. Their work is saved, and their try is not counted. */
async function setAsideRunning(tx: Tx): Promise<void> {
  for (const task of await runningTasks(tx)) {
    if (!task.owner || task.snapshot) continue;
    await stopMember(tx, await getMember(tx, task.owner), { by: SCRIPT, why: 'the script has changed' });
    await setTask(tx, task.id, { tries: task.tries - 1 });
  }
}

async function loggedLines({ db, team }: TeamStore): Promise<Map<string, number>> {
  const lines = db
    .selectFrom('events')
    .where('team', '=', team)
    .where('type', 'in', ['workflow.log', 'workflow.phase']);
  const rows = await lines
    .select((eb) => ['text', eb.fn.countAll().as('n')])
    .groupBy('text')
    .execute();
  return new Map(rows.map(({ text, n }) => [text, Number(n)]));
}

async function finish(tx: Tx, result: unknown): Promise<void> {
  const unwanted = await tasksOf(tx).selectAll().where('status', '=', 'pending').where('author', '=', SCRIPT).execute();
  for (const task of unwanted) await deleteTask(tx, task, SCRIPT);
  await withdrawApprovals(tx, { member: SCRIPT });
  const text = typeof result === 'string' ? result : JSON.stringify(result, null, 2);
  await setTeam(tx, { summary: text ? clip(text, MOST.text) : null });
}

function failure({ file }: Workflow, error: unknown, step: string | undefined): Halt {
  if (error instanceof Halt) return error;
  const name = basename(file);
  const line = error instanceof Error && /^:(\d+)/.exec(error.stack?.split(name)[1] ?? '')?.[1];
  const where = `${line ? ` on line ${line},` : ''} ${step ? `at step "${step}"` : 'before its first step'}`;
  const cause = oneLine(explain(error), 500).replace(/\.$/, '');
  return new Halt({
    outcome: 'unfinished',
    reason: `${name} failed${where}: ${cause}. Finished steps are kept; put it right, then resume.`,
  });
}

/** The script shares the runner's process, and must not take that down with the members still at work. */
function contain(signal: AbortSignal, fail: (error: unknown) => void): void {
  process.on('unhandledRejection', fail).on('uncaughtException', fail);
  const { exit } = process;
  process.exit = (...given) => {
    if (signal.aborted) return exit(...given);
    throw new Refusal('it calls process.exit, where it should return or throw');
  };
}

const lead: RunOptions['lead'] = async (site: Site, runner) => {
  const { store, signal } = site;
  const { workflow } = site.team;
  if (!workflow) return { isBusy: () => false };
  const source = workflow.format === 'own' ? '' : await readScript(workflow.file);
  const hash = hashOf(source);
  const hasChanged = !!workflow.hash && workflow.hash !== hash;
  await store.write(async (tx) => {
    if (hasChanged) await setAsideRunning(tx);
    await setTeam(tx, { workflow: JSON.stringify({ ...workflow, hash }) });
    if (workflow.scripted)
      tx.emit(SCRIPT, 'hint', 'the model is scripted: its answers are fixed, and say nothing of a real one');
  });

  const activity = new Activity(store, signal, runner);
  const steps = new Steps(site, activity, hasChanged, await loggedLines(store));
  serveCalls(steps, workflow.args);
  // Standard output is the report's.
  globalThis.console = new Console(process.stderr);
  const fail = (error: unknown) => runner.halt(failure(workflow, error, steps.latest));
  contain(signal, fail);
  let isOver = false;
  (async () => {
    const result = await (workflow.format === 'own' ? compare(site, workflow.args) : runScript(workflow, source));
    await steps.settled();
    // A worker's checkout is removed, with whatever the script has written there.
    if (site.mirror && site.repository)
      await (await Worktree.find(store, site.repository, CHECKOUT))?.saveWork({ label: 'script' });
    const finishRun = async (tx: Tx) => {
      // This comes first, since an answer that the summary shows counts as read.
      await finish(tx, result);
      const unhandled = await steps.failures.describeUnhandled(tx, workflow.format);
      if (unhandled) recordUnhandledFailures(tx, unhandled);
    };
    if (!signal.aborted) await activity.during(() => store.write(finishRun));
    isOver = true;
  })().catch(fail);
  return { isBusy: () => activity.isActive || !(isOver || activity.isWaiting) };
};

/** Runs a team that a script leads. The script starts from its top each time, and is given its finished steps at once. */
export function runWorkflow(store: TeamStore, options: RunOptions): Promise<Ending> {
  return runTeam(store, { ...options, lead });
}
