import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import type { SQLInputValue, StatementSync } from 'node:sqlite';
import { Kysely, type SqliteDatabase, SqliteDialect } from 'kysely';
import { mask } from '../host/environment.ts';
import { explain, isDiskFull, Refusal } from '../host/refusal.ts';
import { openBell } from './bell.ts';
import { type Database, type Execute, executeOn, type Hear } from './database.ts';
import { groupCommit } from './group-commit.ts';
import type { Schema } from './schema.ts';

const BUSY_MS = 30_000;
const MOST_STATEMENTS = 500;

/** SQLite's primary result codes that a person can do something about. */
const FIXES: Record<number, string> = {
  5: 'Another process has kept it locked; end that process and try again.',
  8: 'Make it writable, or set ROPETEAM_HOME to a writable folder.',
  10: 'Check that the disk has free space, then go on with `ropeteam resume`.',
  11: 'Restore it from a backup, or move it aside to start anew; team branches stay in git.',
  14: 'Check its permissions and the free space, or set ROPETEAM_HOME to a writable folder.',
  26: 'Restore it from a backup, or move it aside to start anew; team branches stay in git.',
};

function attempt<T>(file: string, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    if (isDiskFull(error)) throw new Refusal(explain(error));
    const code = error instanceof Error && 'errcode' in error ? Number(error.errcode) & 0xff : 0;
    const fix = FIXES[error instanceof Error && 'syscall' in error ? 14 : code];
    throw fix ? new Refusal(`Cannot use the store at ${file}: ${explain(error)}. ${fix}`) : error;
  }
}

/** Node 22 warns on every start that the module is experimental. */
export function loadSqlite() {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  const sqlite = process.getBuiltinModule('node:sqlite');
  process.emitWarning = emitWarning;
  return sqlite;
}

/** Every stored text passes here, so no key can reach the store. The schema's types allow only strings and numbers. */
const bound = (values: readonly unknown[]) =>
  values.map((value) => (typeof value === 'string' ? mask(value) : value)) as SQLInputValue[];

export function openSqlite(folder: string, hear: Hear): Database {
  const file = join(folder, 'ropeteam.db');
  const database = attempt(file, () => {
    // SQLite gives its side files the mode of this one.
    closeSync(openSync(file, 'a', 0o600));
    const opened = new (loadSqlite().DatabaseSync)(file, { timeout: BUSY_MS });
    opened.exec('pragma journal_mode = wal; pragma synchronous = full');
    return opened;
  });
  const statements = new Map<string, StatementSync>();

  function prepared(text: string): StatementSync {
    if (statements.size > MOST_STATEMENTS) statements.clear();
    // A deferred transaction that starts to write fails at once if another has; an immediate one waits its turn.
    const statement = statements.get(text) ?? database.prepare(text === 'begin' ? 'begin immediate' : text);
    statements.set(text, statement);
    return statement;
  }

  const adapter: SqliteDatabase = {
    close: () => database.close(),
    get inTransaction() {
      return database.isTransaction;
    },
    prepare: (text) => ({
      reader: /^(select|with) | returning /.test(text),
      all: (values) => attempt(file, () => prepared(text).all(...bound(values))),
      run: (values) => attempt(file, () => prepared(text).run(...bound(values))),
      iterate: (values) => prepared(text).iterate(...bound(values)),
    }),
  };
  const db = new Kysely<Schema>({ dialect: new SqliteDialect({ database: adapter }) });
  // A query's rows are as its builder has typed them.
  const atOnce: Execute = async ({ sql, parameters }) =>
    attempt(file, () => prepared(sql).all(...bound(parameters))) as never[];
  const afterTransaction = executeOn(db);
  const inGroup = groupCommit(db, atOnce);
  const bell = openBell(join(folder, 'bell'), () => prepared('pragma data_version').get()?.data_version, hear);
  return {
    db,
    // There is one connection, and nobody else may see what a transaction on it has yet to commit.
    execute: (query) => (database.isTransaction ? afterTransaction(query) : atOnce(query)),
    where: file,
    async transact(_team, body) {
      let rings = false;
      const ring = () => {
        rings = true;
      };
      // The file has one writer at a time, whatever the team.
      const value = await inGroup((inside) => body({ db: inside, execute: atOnce, now: Date.now(), lock() {}, ring }));
      if (rings) bell.ring();
      return value;
    },
    listen: bell.listen,
    async close() {
      bell.close();
      await db.destroy();
    },
  };
}
