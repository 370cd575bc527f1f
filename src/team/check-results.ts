import type { Options } from '../config/options.ts';
import { digest } from '../host/text.ts';
import type { Scope, Tx } from '../store/store.ts';
import { RUNTIME } from './teams.ts';

/** The options that can change a check's result on an unchanged tree. */
const CHECK_ENVIRONMENT = [
  'setup',
  'sandbox',
  'allowHost',
  'denyHost',
  'allowRead',
  'denyRead',
  'denyWrite',
  'passEnv',
] as const;

export interface CheckRecord<Tests = unknown> {
  passed: boolean;
  text: string;
  /** Missing if the output names no tests. */
  tests?: Tests;
}

/** A result holds for one command on one tree, with what surrounds it unchanged. */
const keyOf = (options: Options, command: string, tree: string) =>
  digest(JSON.stringify([command, tree, ...CHECK_ENVIRONMENT.map((key) => options[key])]));

export async function findCheckRecord<Tests>(
  { db, team }: Scope,
  options: Options,
  command: string,
  tree: string,
): Promise<(CheckRecord<Tests> & { failureCount: number }) | undefined> {
  const rows = db.selectFrom('checks').selectAll().where('team', '=', team);
  const row = await rows.where('key', '=', keyOf(options, command, tree)).executeTakeFirst();
  return row && { ...JSON.parse(row.output), passed: !!row.passed, failureCount: row.failures };
}

export async function saveCheckRecord(
  tx: Tx,
  options: Options,
  command: string,
  tree: string,
  { passed, text, tests }: CheckRecord,
  failureCount = 0,
): Promise<void> {
  const row = { passed: passed ? 1 : 0, failures: failureCount, output: JSON.stringify({ text, tests }) } as const;
  await tx.db
    .insertInto('checks')
    .values({ ...row, team: tx.team, key: keyOf(options, command, tree) })
    .onConflict((conflict) => conflict.columns(['team', 'key']).doUpdateSet(row))
    .execute();
}

export async function recordCheck(
  tx: Tx,
  options: Options,
  command: string,
  tree: string,
  record: CheckRecord,
): Promise<void> {
  const { passed } = record;
  const earlier = await findCheckRecord(tx, options, command, tree);
  await saveCheckRecord(tx, options, command, tree, record, (earlier?.failureCount ?? 0) + (passed ? 0 : 1));
  tx.emit(
    RUNTIME,
    'step.check',
    `\`${command}\` ${passed ? 'passes' : 'fails'}${tree && ` on the tree ${tree.slice(0, 7)}`}`,
    { passed, tree },
  );
  if (passed && tree && earlier?.failureCount && !earlier.passed) {
    tx.emit(RUNTIME, 'check.flaky', `\`${command}\` is flaky: it failed and then passed on the same tree`, {
      command,
      tree,
    });
  }
}

/** A record lists every test, so only the tip's passing record is kept. */
export async function prunePassedChecks({ db, team }: Tx, options: Options, command: string, tipTree: string) {
  const passed = db.deleteFrom('checks').where('team', '=', team).where('passed', '=', 1);
  await passed.where('key', '!=', keyOf(options, command, tipTree)).execute();
}

/** Between runs, the user may have fixed the cause of a failure. */
export async function deleteFailedChecks({ db, team }: Tx): Promise<void> {
  await db.deleteFrom('checks').where('team', '=', team).where('passed', '=', 0).execute();
}
