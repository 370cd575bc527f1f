import * as actions from '../../actions/team.ts';
import { diffText } from '../../git/commits.ts';
import { explain } from '../../host/refusal.ts';
import { spelledOutDiff } from '../../host/text.ts';
import { branchSpan } from '../../team/delivery.ts';
import { refuseComparison } from '../../team/finding.ts';
import { reportOf } from '../../team/report.ts';
import { runningTasks } from '../../team/tasks.ts';
import { cancelMerges } from '../merge-dependencies.ts';
import { act } from './acting.ts';
import { onInterrupt } from './interrupts.ts';
import { openTeam } from './opening.ts';
import { note, print } from './print.ts';
import { publicReport } from './views.ts';

interface Flags {
  json?: boolean;
  stat?: boolean;
  dryRun?: boolean;
  check?: boolean;
  member?: string;
}

const INTERRUPTED_EXIT_CODE = 130;

const LINE_STYLES = [
  [/^(diff |index |--- |\+\+\+ )/, 'bold'],
  [/^@@/, 'cyan'],
  [/^\+/, 'green'],
  [/^-/, 'red'],
] as const;

export async function diff(team: string | undefined, { stat }: Flags): Promise<void> {
  const store = await openTeam(team);
  await refuseComparison(store, 'diff');
  const { gitDir, start, tip } = await branchSpan(store);
  const text = await diffText({ gitDir }, start, tip, stat ? ['--stat'] : []);
  if (!text) return note(`Team ${store.team} has changed nothing.`);
  // Into a file or a pipe it is a patch, and has to stay exact.
  if (!process.stdout.isTTY) return void process.stdout.write(`${text}\n`);
  for (const line of spelledOutDiff(text).split('\n'))
    print(line, LINE_STYLES.find(([start]) => start.test(line))?.[1]);
}

export async function merge(team: string | undefined, flags: Flags): Promise<void> {
  const interruption = new AbortController();
  onInterrupt(() => {
    interruption.abort();
    void cancelMerges();
  });
  try {
    await act(actions.merge, team, { check: flags.check }, flags);
  } catch (error) {
    if (!interruption.signal.aborted) throw error;
    note(`ropeteam: ${explain(error)}`);
    process.exitCode = INTERRUPTED_EXIT_CODE;
  }
}

export async function clean(team: string | undefined, flags: Flags): Promise<void> {
  await act(actions.clean, team, flags, flags);
}

export async function stop(team: string | undefined, flags: Flags): Promise<void> {
  if (!flags.member) return act(actions.stop, team, {}, flags);
  const { taskStop } = await import('../../actions/members.ts');
  await act(taskStop, team, { task_id: flags.member }, flags);
}

export async function sync(team: string | undefined, flags: Flags): Promise<void> {
  await act(actions.sync, team, flags, flags, async (store) => {
    if ((await runningTasks(store)).some((task) => task.incoming))
      await (await import('./steering.ts')).sayIfPaused(store);
  });
}

export async function pr(team: string | undefined, flags: Flags): Promise<void> {
  const report = publicReport(await reportOf(await openTeam(team)));
  await act(actions.pr, team, { ...flags, report }, flags);
}
