import { readdir, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import * as z from 'zod';
import { ifExists, Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import { claudeFolder } from './files.ts';
import { readJsonFile } from './json-file.ts';

const ids = z.array(z.coerce.string()).default([]);

const claudeTask = z.object({
  id: z.union([z.string(), z.number()]).transform(String),
  subject: z.string(),
  description: z.string().default(''),
  status: z.string().default('pending'),
  blocks: ids,
  blockedBy: ids,
});

export type ClaudeTask = z.infer<typeof claudeTask>;

const taskFiles = async (folder: string) =>
  ((await ifExists(readdir(folder))) ?? []).filter((name) => /^[^.].*\.json$/i.test(name));

/** Claude Code's lists that hold tasks, newest first. */
async function lists(folder: string): Promise<string[]> {
  const found = [];
  for (const name of (await ifExists(readdir(folder))) ?? []) {
    if ((await taskFiles(join(folder, name))).length)
      found.push({ name, at: (await stat(join(folder, name))).mtimeMs });
  }
  return found.sort((a, b) => b.at - a.at).map(({ name }) => name);
}

/** Reads a Claude Code task list, by its name or its folder. With no name, there must be only one. */
export async function readClaudeTasks(given: string | undefined): Promise<{ name: string; tasks: ClaudeTask[] }> {
  const home = join(claudeFolder(), 'tasks');
  const known = await lists(home);
  const name = given ?? (known.length === 1 ? known[0] : undefined);
  const folder = name && (known.includes(name) ? join(home, name) : resolve(name));
  const files = folder ? await taskFiles(folder) : [];
  if (!folder || !files.length) {
    const cause = given ? `There is no task list "${given}".` : 'Name the task list to import.';
    throw new Refusal(
      `${cause} ${known.length ? `Lists, newest first: ${some(known)}.` : `${home} has none; give a folder.`}`,
    );
  }
  const tasks: ClaudeTask[] = [];
  for (const file of files) {
    const task = await (await readJsonFile(join(folder, file)))?.parse(claudeTask);
    if (task && task.status !== 'deleted') tasks.push(task);
  }
  return { name: basename(folder), tasks: tasks.sort((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true })) };
}
