import type { Change } from '../git/commits.ts';
import { clip, quoted, some } from '../host/text.ts';
import type { Task } from '../store/schema.ts';
import type { Scope, Tx } from '../store/store.ts';
import { notify } from './mail.ts';
import { runningTasks, title } from './tasks.ts';

/** Which member has read or is changing which file. The notes that follow are quiet, so they cost no model call. */

const MOST_FILES = 500;

const touchesOf = ({ db, team }: Scope) => db.selectFrom('touches').selectAll().where('team', '=', team);
const forget = ({ db, team }: Tx, member: string) =>
  db.deleteFrom('touches').where('team', '=', team).where('member', '=', member);

export async function noteReads(tx: Tx, member: string, paths: string[]): Promise<void> {
  const rows = paths.slice(0, MOST_FILES).map((path) => ({ team: tx.team, member, path }));
  if (rows.length)
    await tx.db
      .insertInto('touches')
      .values(rows)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
}

/** Its changes have landed or been put away. It has still seen the files. */
export async function forgetChanges({ db, team }: Tx, member: string): Promise<void> {
  await db.updateTable('touches').set({ lines: null }).where('team', '=', team).where('member', '=', member).execute();
}

/** `changed` is each file in which the member's worktree differs from its base, with the lines. */
export async function noteChanges(tx: Tx, member: string, changed: Map<string, string>): Promise<void> {
  const before = new Set(
    (await touchesOf(tx).where('member', '=', member).where('lines', 'is not', null).execute()).map((row) => row.path),
  );
  await forgetChanges(tx, member);
  const rows = [...changed].slice(0, MOST_FILES).map(([path, lines]) => ({ team: tx.team, member, path, lines }));
  if (!rows.length) return;
  await tx.db
    .insertInto('touches')
    .values(rows)
    .onConflict((conflict) =>
      conflict.columns(['team', 'member', 'path']).doUpdateSet((eb) => ({ lines: eb.ref('excluded.lines') })),
    )
    .execute();
  const fresh = rows.flatMap(({ path }) => (before.has(path) ? [] : [path]));
  const shared = fresh.length
    ? await touchesOf(tx)
        .where('path', 'in', fresh)
        .where('member', '!=', member)
        .where('lines', 'is not', null)
        .execute()
    : [];
  for (const [other, files] of Map.groupBy(shared, (row) => row.member)) {
    const tell = async (whom: string, about: string, linesOf: (row: (typeof files)[number]) => unknown) => {
      const [task] = await runningTasks(tx, about);
      const where = some(files.map((row) => `${row.path} (lines ${linesOf(row)})`));
      await notify(
        tx,
        whom,
        `${about} is also changing ${where}${task ? `, for ${title(task)}` : ''}. If that meets your own change, agree on it by message.`,
        { quiet: true },
      );
    };
    await tell(member, other, (row) => row.lines);
    await tell(other, member, (row) => changed.get(row.path));
    tx.emit(member, 'files.shared', `${member} and ${other} are both changing ${some(files.map((row) => row.path))}`, {
      other,
    });
  }
}

export async function announceLanding(tx: Tx, task: Task, changes: Change[]): Promise<void> {
  const paths = changes.slice(0, MOST_FILES).map(({ path }) => path);
  if (!task.owner || !paths.length) return;
  await forgetChanges(tx, task.owner);
  const stale = await touchesOf(tx).where('path', 'in', paths).where('member', '!=', task.owner).execute();
  for (const [member, rows] of Map.groupBy(stale, (row) => row.member)) {
    const files = rows.map((row) => row.path);
    const text = `${task.owner}'s ${title(task)} has landed, and changes ${some(files)}, which you have looked at. TaskGet has the diff.`;
    await notify(tx, member, task.result ? `${text}\n${quoted(clip(task.result, 400))}` : text, { quiet: true });
    await forget(tx, member).where('path', 'in', files).where('lines', 'is', null).execute();
  }
}

export async function forgetMember(tx: Tx, member: string): Promise<void> {
  await forget(tx, member).execute();
}

/** Who is changing what at this moment. */
export async function changingNow(scope: Scope): Promise<{ member: string; path: string; lines: string | null }[]> {
  const rows = await touchesOf(scope)
    .where('lines', 'is not', null)
    .orderBy('member')
    .orderBy('path')
    .limit(2000)
    .execute();
  return rows.map(({ member, path, lines }) => ({ member, path, lines }));
}
