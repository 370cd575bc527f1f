import type { Change } from '../git/commits.ts';
import { count, oneLine, some } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { Scope } from '../store/store.ts';
import { eventData, eventValues } from './events.ts';
import { describeOmittedWork } from './omissions.ts';
import type { Status } from './status.ts';
import { tasksOf } from './tasks.ts';

export type FileChange = Pick<Change, 'status' | 'path'>;

const TEST_PATH = /(^|\/)(tests?|specs?|__tests__)\/|[._-](test|spec)\.\w+$|(^|\/)test_[^/]+$/i;
/** `test.js` and `tests.py` are tests, and `tests.yml` is not. */
const TEST_NAME = /(^|[/_-])(tests?|spec|test-[^/]+)\.(?!(ya?ml|json|toml|ini|md|txt)$)\w+$/i;

export const isTestFile = (path: string) => TEST_PATH.test(path) || TEST_NAME.test(path);

export const changedTests = (changes: FileChange[], status: 'M' | 'D') =>
  changes.flatMap((change) => (change.status === status && isTestFile(change.path) ? [change.path] : []));

const MAX_DESCRIBED_FAILURES = 10;

function describeFailure({
  id,
  subject,
  status,
  failure,
}: Pick<Task, 'id' | 'subject' | 'status' | 'failure'>): string {
  const outcome =
    status === 'deleted' ? `(${oneLine(subject, 80)}) failed, and was deleted with its work not landed` : 'failed';
  return `Task ${id} ${outcome}. ${oneLine(failure ?? '', 300)}`;
}

export async function risksOf(scope: Scope, status: Status, changes: FileChange[]): Promise<string[]> {
  const ids = (verdict: Task['verdict']) => status.tasks.flatMap((task) => (task.verdict === verdict ? [task.id] : []));
  const listed = (label: string, items: string[]) => (items.length ? [`${label}: ${some(items)}`] : []);
  const failed = await tasksOf(scope)
    .select(['id', 'subject', 'status', 'failure'])
    .where((eb) => eb.or([eb('status', '=', 'failed'), eb('status', '=', 'deleted').and('failure', 'is not', null)]))
    .orderBy('id')
    .execute();
  const hosts = await eventValues(scope, ['network.denied'], 'host');
  const flaky = await eventValues(scope, ['check.flaky'], 'command');
  const rules = await eventValues(scope, ['permission.denied'], 'rule');
  const overruled = (await eventData(scope, ['hook.refused'])).flatMap(({ gaveUp, name }) =>
    gaveUp ? [`${name}`] : [],
  );
  const { unreported } = status.usage;
  return [
    ...failed.slice(0, MAX_DESCRIBED_FAILURES).map(describeFailure),
    ...listed(
      'Other tasks that failed',
      failed.slice(MAX_DESCRIBED_FAILURES).map(({ id }) => `${id}`),
    ),
    ...(status.check?.startedRed ? ['The check already failed on the starting commit.'] : []),
    ...listed('Tasks that added no failure to a check that was already failing', ids('no new failures')),
    ...listed('Tasks that landed while the check was failing', ids('unverified')),
    ...(status.branch ? listed('Tasks that changed no file', ids('no change')) : []),
    ...(await describeOmittedWork(
      scope,
      changes.map(({ path }) => path),
    )),
    ...listed('Existing tests that were changed', changedTests(changes, 'M')),
    ...listed('Tests that were deleted', changedTests(changes, 'D')),
    ...listed(
      'Members were denied calls that these would allow',
      rules.map((rule) => `--allow "${rule}"`),
    ),
    ...listed(
      'The sandbox blocked hosts that these would allow',
      hosts.map((host) => `--allow-host ${host}`),
    ),
    ...listed('A hook still objected after its last send-back to', [...new Set(overruled)]),
    ...listed('Flaky: it failed and then passed on the same tree', flaky),
    ...status.members.flatMap((m) => (m.state === 'failed' ? [`${m.name} failed: ${m.reason}`] : [])),
    ...(unreported
      ? [
          `No usage came for ${count(unreported.requests, 'request')}; the limits counted ${unreported.maxUsd ? 'their worst case' : 'an estimate at most'}.`,
        ]
      : []),
  ];
}
