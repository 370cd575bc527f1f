import { readStore } from './guarantees.ts';
import { describeProcesses } from './killing.ts';

/** One command of a job. */
export interface Attempt {
  args: string[];
  /** The moment at which it was to be killed, if any. */
  moment?: string;
  withGit?: boolean;
  /** `running`, `killed` or the exit code. */
  result: string;
  output: { stdout: string; stderr: string };
}

const STDERR_LINE_COUNT = 40;
const EVENT_COUNT = 60;

const formatRows = (rows, columns: string[]) =>
  rows.map((row) => columns.map((column) => `${column}=${JSON.stringify(row[column])}`).join(' ')).join('\n');

/** A damaged store or repository must not replace the failure that is being described. */
function formatSection(title: string, read: () => string): string {
  try {
    return `--- ${title}\n${read()}`;
  } catch (error) {
    return `--- ${title}\nUnreadable: ${error}`;
  }
}

function describeStore(w): string {
  const store = readStore(w);
  if (!store) return 'There is no team.';
  return [
    formatRows(store.tasks, ['id', 'status', 'stage', 'owner', 'refusals', 'commit', 'failure']),
    formatRows(store.members, ['name', 'state', 'reason']),
    ...store.events.slice(-EVENT_COUNT).map(({ id, actor, type, text }) => `${id} ${actor} ${type}: ${text}`),
  ].join('\n');
}

const describeAttempt = ({ args, moment, withGit, result }: Attempt, index: number) =>
  `${index + 1}. ${args[0]}${moment ? `, kill at "${moment}"` : ''}${withGit ? ' with git' : ''}: ${result}`;

/** Everything that is needed to diagnose a job's failure, since its directory is removed when the test ends. */
export function describeJob(w, attempts: Attempt[]): string {
  const lastAttempts = [...attempts.entries()].slice(-3);
  const describeLastRequest = (who: string) => `${who}: ${w.of(who).at(-1)?.fresh.slice(-1500)}`;
  return [
    formatSection('Commands', () => attempts.map(describeAttempt).join('\n')),
    ...lastAttempts.map(([index, { output }]) =>
      formatSection(`stderr of command ${index + 1}`, () =>
        output.stderr.split('\n').slice(-STDERR_LINE_COUNT).join('\n'),
      ),
    ),
    formatSection('Tasks, members and last events', () => describeStore(w)),
    formatSection('Last requests', () =>
      [...new Set<string>(w.heard.map(({ who }) => who))].map(describeLastRequest).join('\n'),
    ),
    formatSection('Checkout', () => w.git('--no-optional-locks', 'status', '--porcelain', '--branch')),
    formatSection('Refs', () => w.git('for-each-ref')),
    formatSection('Processes', () => describeProcesses(w.root)),
  ].join('\n');
}
