import { copyFile, lstat, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { ifExists } from '../host/refusal.ts';
import { formatConfigEntry, formatConfigWithoutCredentials, listConfigEntries } from './config-credentials.ts';
import { git } from './git.ts';
import type { Tree } from './repository.ts';

const SHA1_LENGTH = 40;

/** These are about where and how the lender keeps its own files. */
const NOT_LENT = /^(core\.worktree$|extensions\.)/;

/**
 * What git reads for the lender and not everywhere, such as the identity that an `includeIf` gives it. It is copied
 * rather than included: `git submodule update` insists on rewriting any `core.worktree` that it finds. Sandboxed
 * commands read the copy, so it has no credentials.
 */
async function lentSettings(lender: string): Promise<string> {
  const [all, anywhere] = await Promise.all([listConfigEntries({ gitDir: lender }), listConfigEntries({})]);
  const known = new Set(anywhere.map(({ origin }) => origin));
  return formatConfigWithoutCredentials(
    all.filter(({ origin, key }) => !known.has(origin) && !origin.endsWith('/config.worktree') && !NOT_LENT.test(key)),
  );
}

/**
 * Makes `gitDir` a repository that has the objects, settings, branches and tags of `lender`, and writes nothing there.
 * If it is new, its HEAD is `commit`.
 */
export async function borrow(lender: string, gitDir: string, commit: string): Promise<void> {
  for (const folder of ['objects/info', 'refs/heads', 'info']) await mkdir(join(gitDir, folder), { recursive: true });
  const listing = ['for-each-ref', '--format=%(objectname) %(refname)', 'refs/heads', 'refs/remotes', 'refs/tags'];
  const [settings, refs] = await Promise.all([lentSettings(lender), git({ gitDir: lender }, listing)]);
  const config = [
    settings,
    '[core]\nrepositoryFormatVersion = 1\nbare = false\nsplitIndex = false\nfsmonitor = false\n',
    formatConfigEntry('lfs.storage', join(lender, 'lfs')),
    commit.length > SHA1_LENGTH ? formatConfigEntry('extensions.objectFormat', 'sha256') : '',
  ];
  await writeFile(join(gitDir, 'config'), config.join(''), { mode: 0o600 });
  await writeFile(join(gitDir, 'packed-refs'), refs && `${refs}\n`);
  // A relative path still holds when both move together.
  const objects = relative(join(gitDir, 'objects'), join(lender, 'objects'));
  await writeFile(join(gitDir, 'objects/info/alternates'), `${objects}\n`);
  for (const file of ['shallow', 'info/exclude']) await ifExists(copyFile(join(lender, file), join(gitDir, file)));
  if (!(await ifExists(lstat(join(gitDir, 'HEAD'))))) await writeFile(join(gitDir, 'HEAD'), `${commit}\n`);
}

/** Has git, when others run it among these files, find this git directory. A repository that was made there stays. */
export async function point({ path, gitDir }: Tree): Promise<void> {
  const [file, pointer] = [join(path, '.git'), `gitdir: ${gitDir}\n`];
  const found = await ifExists(lstat(file));
  if (found?.isDirectory() || (found?.isFile() && (await readFile(file, 'utf8')) === pointer)) return;
  await rm(file, { force: true });
  await writeFile(file, pointer, { flag: 'wx' });
}
