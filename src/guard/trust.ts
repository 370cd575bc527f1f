import { join } from 'node:path';
import { readText } from '../config/files.ts';
import type { Claims, DirectoryCommands } from '../config/project.ts';
import { digest } from '../host/text.ts';
import type { Store } from '../store/store.ts';
import { machineOf } from '../team/machines.ts';
import { listProjectScripts } from './hooks/script-graph.ts';
import { hookScripts } from './scripts.ts';

/** Of the files that a hook reaches indirectly, the project's other code changes too often to ask again for. */
const isHookScript = (path: string) => /^\.(claude|ropeteam)\/|\.sh$/.test(path);

/** Trust is in what the folder asked for when it was given, the text of its hook scripts included. */
async function fingerprint(root: string, claims: Claims): Promise<string> {
  const paths = new Set([...hookScripts(claims.hooks), ...listProjectScripts(root, claims.hooks).filter(isHookScript)]);
  const scripts = await Promise.all([...paths].map((path) => readText(join(root, path))));
  return digest(JSON.stringify([claims.facts, scripts]));
}

/** On a shared store, one person's trust is not another's. */
const keyOf = (store: Store, root: string) => [machineOf(store), root].filter(Boolean).join(' ');

/** The directory's `check` and `setup` have a row of their own, so that a change to them matters only with no sandbox. */
const getCommandsKey = (store: Store, root: string) => `commands ${keyOf(store, root)}`;

const hashCommands = ({ commands }: Claims) => digest(JSON.stringify(commands));

async function readFingerprint({ db }: Store, key: string): Promise<string | undefined> {
  return (await db.selectFrom('trust').select('fingerprint').where('root', '=', key).executeTakeFirst())?.fingerprint;
}

export async function trustOf(store: Store, root: string, claims: Claims): Promise<'trusted' | 'changed' | 'new'> {
  const stored = await readFingerprint(store, keyOf(store, root));
  if (!stored) return 'new';
  return stored === (await fingerprint(root, claims)) ? 'trusted' : 'changed';
}

/** The directory's `check` and `setup`, unless the user has trusted them as they are now. */
export async function getUntrustedCommands(store: Store, root: string, claims: Claims): Promise<DirectoryCommands> {
  if (!Object.keys(claims.commands).length) return {};
  return (await readFingerprint(store, getCommandsKey(store, root))) === hashCommands(claims) ? {} : claims.commands;
}

export async function trustFolder(store: Store, root: string, claims: Claims): Promise<void> {
  const rows = [
    { root: keyOf(store, root), fingerprint: await fingerprint(root, claims), at: Date.now() },
    { root: getCommandsKey(store, root), fingerprint: hashCommands(claims), at: Date.now() },
  ];
  for (const row of rows)
    await store.db
      .insertInto('trust')
      .values(row)
      .onConflict((conflict) => conflict.column('root').doUpdateSet(row))
      .execute();
}
