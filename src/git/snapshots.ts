import { copyFileSync, existsSync, mkdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { addFiles } from './add-files.ts';
import { git, tryGit } from './git.ts';
import type { Repository, Tree } from './repository.ts';
import { selectOversizedFiles, selectUnpreviewableFiles } from './size-limits.ts';
import { formatPathInput, readStatus, type StatusEntry } from './status.ts';
import { withTemporaryDirectory } from './temporary-directory.ts';
import { createConversionTest, findUntouchedFiles } from './untouched-files.ts';

/** The ending of a file that a tool is still writing. */
export const DRAFT_SUFFIX = '.ropeteam-draft';

/** Ignore patterns for what ropeteam itself put into a worktree. */
export const providedFile = (tree: Tree) => join(tree.gitDir, 'ropeteam-provided');

/** Lines of an ignore file that match exactly these paths. */
export const patternsOf = (paths: string[]) => paths.map((path) => `/${path.replace(/[\\*?[ ]/g, '\\$&')}\n`).join('');

/** Git tells a changed file from a cached one by the index's own time, so a copy has to keep it. */
export function copyIndex(from: string, to: string): void {
  const info = statSync(from, { throwIfNoEntry: false });
  if (!info) return;
  copyFileSync(from, to);
  const seconds = Math.floor(info.mtimeMs / 1000);
  utimesSync(to, seconds, seconds);
}

export interface StagingOptions {
  /**
   * Where new objects go. "repository" is the default. With "temporary" they last until the callback returns.
   * "preview" is "temporary" with low size limits.
   */
  storage?: 'repository' | 'temporary' | 'preview';
  /** The files are a member's work. A nested repository is then staged as a gitlink, so that the gates notice it. */
  isMemberWork?: boolean;
}

type PrivateIndex = Tree & { env: { GIT_INDEX_FILE: string; GIT_OBJECT_DIRECTORY?: string } };

export type Staged = PrivateIndex & {
  /** The changed files that were not staged because of their size. */
  omitted: StatusEntry[];
  /** Ignored files, and ignored directories with a trailing slash. */
  ignored: string[];
};

/** Any commit id will do for a repository that has no commit. */
const NO_COMMIT = '1';

async function stageGitlink(index: PrivateIndex, entry: StatusEntry): Promise<void> {
  // It fails for a repository that has no commit.
  if ((await tryGit(index, ['update-index', '--add', '--stdin'], formatPathInput([entry]))).code === 0) return;
  const id = NO_COMMIT.repeat((await git(index, ['hash-object', '--stdin'])).length);
  await git(index, ['update-index', '--add', '--replace', '--index-info'], `160000 ${id}\t${entry.quotedPath}\n`);
}

/** Unlike `git add --all`, this hashes no oversized file, renormalises no untouched one, and runs no git in a submodule. */
async function stageAll(
  repository: Repository,
  index: PrivateIndex,
  configFlags: string[],
  options: StagingOptions,
): Promise<Staged> {
  const { entries, ignored } = await readStatus(index, configFlags);
  const repositories = options.isMemberWork ? entries.filter(({ kind }) => kind === 'repository') : [];
  const removed = [...entries.filter(({ kind }) => kind === 'deleted'), ...repositories];
  const files = entries.filter(({ kind }) => kind === 'modified' || kind === 'untracked');
  const isPreview = options.storage === 'preview';
  const omitted = new Set(isPreview ? selectUnpreviewableFiles(files) : await selectOversizedFiles(index, files));
  const admitted = files.filter((entry) => !omitted.has(entry));
  // A checkout runs the user's smudge filters, so in their own tree it is tried only for files that predate the index.
  const indexTimeMs = statSync(join(index.gitDir, 'index'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const mayBeConverted = createConversionTest(repository, index);
  const comparesCheckout = (entry: StatusEntry) =>
    !isPreview && (options.isMemberWork || entry.modifiedAtMs <= indexTimeMs) && mayBeConverted(entry.path);
  const untouched = await findUntouchedFiles(index, admitted, comparesCheckout);
  if (removed.length)
    await git(index, [...configFlags, 'update-index', '--force-remove', '--stdin'], formatPathInput(removed));
  await addFiles(
    index,
    configFlags,
    admitted.filter((entry) => !untouched.has(entry)),
  );
  for (const entry of repositories) await stageGitlink(index, entry);
  return { ...index, omitted: [...omitted], ignored };
}

/** Creates an object directory in `directory` that also reads the objects of `repository`. */
function createObjectDirectory(repository: Repository, directory: string): string {
  const objects = join(directory, 'objects');
  mkdirSync(join(objects, 'info'), { recursive: true });
  writeFileSync(join(objects, 'info/alternates'), `${join(repository.gitDir, 'objects')}\n`);
  return objects;
}

/**
 * Calls `use` with a copy of the tree's index, and the `-c` options under which git is to read the files. The tree's
 * own index stays as it is, and no lock is taken that a crash could leave behind.
 */
export function withPrivateIndex<T>(
  repository: Repository,
  tree: Tree,
  storage: StagingOptions['storage'],
  use: (index: PrivateIndex, configFlags: string[]) => Promise<T>,
): Promise<T> {
  return withTemporaryDirectory((directory) => {
    const env: PrivateIndex['env'] = { GIT_INDEX_FILE: join(directory, 'index') };
    const ignoreFile = join(directory, 'ignore');
    const config = [`core.excludesFile=${ignoreFile}`, 'core.safecrlf=false'];
    const provided = existsSync(providedFile(tree)) ? readFileSync(providedFile(tree), 'utf8') : '';
    writeFileSync(ignoreFile, `${repository.ignored}\n*${DRAFT_SUFFIX}\n${provided}`);
    copyIndex(join(tree.gitDir, 'index'), env.GIT_INDEX_FILE);
    if (storage && storage !== 'repository') {
      env.GIT_OBJECT_DIRECTORY = createObjectDirectory(repository, directory);
      config.push(`lfs.storage=${join(directory, 'lfs')}`);
    }
    return use(
      { ...tree, env },
      config.flatMap((setting) => ['-c', setting]),
    );
  });
}

/** Calls `use` with a private index that holds every file of the tree that is neither ignored nor oversized. */
export function withAllStaged<T>(
  repository: Repository,
  tree: Tree,
  use: (staged: Staged) => Promise<T>,
  options: StagingOptions = {},
): Promise<T> {
  return withPrivateIndex(repository, tree, options.storage, async (index, configFlags) =>
    use(await stageAll(repository, index, configFlags, options)),
  );
}

/** The tree's files as they are now, as a tree object in the repository. */
export function snapshot(repository: Repository, tree: Tree): Promise<string> {
  return withAllStaged(repository, tree, (staged) => git(staged, ['write-tree']));
}
