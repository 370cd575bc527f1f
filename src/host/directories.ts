import { chmod, lstat, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, ifExists } from './refusal.ts';

async function makeDirectoriesWritable(directory: string): Promise<void> {
  await chmod(directory, 0o700);
  for (const entry of await readdir(directory, { withFileTypes: true }))
    if (entry.isDirectory()) await ifExists(makeDirectoriesWritable(join(directory, entry.name)));
}

/** As `rm -rf`, but also removes read-only directories, such as those of Go's module cache. It follows no symlink. */
export async function removeRecursively(path: string): Promise<void> {
  const options = { recursive: true, force: true };
  try {
    await rm(path, options);
  } catch (error) {
    if (!hasCode(error, 'EACCES', 'EPERM', 'ENOTEMPTY') || !(await lstat(path)).isDirectory()) throw error;
    await makeDirectoriesWritable(path);
    await rm(path, options);
  }
}
