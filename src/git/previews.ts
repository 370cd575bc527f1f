import { paragraphs, some } from '../host/text.ts';
import { changesBetween, diffText } from './commits.ts';
import { git } from './git.ts';
import { unquotePath } from './quoted-paths.ts';
import type { Repository, Tree } from './repository.ts';
import { formatSizedFile, MAX_PREVIEW_FILE_BYTES, type SizedFile, selectOversizedFiles } from './size-limits.ts';
import { type Staged, withAllStaged, withPrivateIndex } from './snapshots.ts';
import { readStatus } from './status.ts';
import { findUntouchedFiles } from './untouched-files.ts';

/** Views of a working tree that write no object to the repository and read no large new file. */

const withPreview = <T>(repository: Repository, tree: Tree, use: (staged: Staged) => Promise<T>) =>
  withAllStaged(repository, tree, use, { storage: 'preview' });

function parseChangedLines(diff: string): [string, string][] {
  return diff
    .split(/^diff --git /m)
    .slice(1)
    .map((patch) => {
      const hunks = [...patch.matchAll(/^@@ -\S+ \+(\d+)(?:,(\d+))? @@/gm)];
      const ranges = hunks.map(([, first, size = 1]) =>
        Number(size) > 1 ? `${first}-${Number(first) + Number(size) - 1}` : `${first}`,
      );
      const [, quote = '', path = ''] = /^("?)a\/(.*)\1 \1b\/\2\1$/m.exec(patch) ?? [];
      return [`${unquotePath(quote + path + quote)}`, some(ranges, 5) || 'all'];
    });
}

export interface Survey {
  /** Each file that differs from the base, with the lines in which it does, such as "3-5, 9". */
  changedLines: Map<string, string>;
  ignored: string[];
  /** The new files that are too large to land. */
  oversized: SizedFile[];
}

/** Compares the files with `base`. It runs between a member's steps, so it stages nothing and runs git concurrently. */
export function surveyTree(repository: Repository, tree: Tree, base: string): Promise<Survey> {
  return withPrivateIndex(repository, tree, 'preview', async (index, configFlags) => {
    const config = [
      ...configFlags,
      '-c',
      'core.quotePath=true',
      '-c',
      `core.bigFileThreshold=${MAX_PREVIEW_FILE_BYTES}`,
    ];
    const flags = ['--no-renames', '--irreversible-delete', '--ignore-submodules=dirty', '-p', '-U0'];
    const [{ entries, ignored }, diff] = await Promise.all([
      readStatus(index, configFlags),
      git(index, [...config, 'diff-index', ...flags, base, '--']),
    ]);
    const changedLines = new Map(parseChangedLines(diff));
    for (const { path } of await findUntouchedFiles(index, entries, () => false)) changedLines.delete(path);
    for (const { kind, path } of entries) if (kind === 'untracked') changedLines.set(path, 'all');
    return { changedLines, ignored, oversized: await selectOversizedFiles(index, entries) };
  });
}

/** The files as a patch against `base`, limited by `pathspecs`. Large files are only named. */
export function previewDiff(repository: Repository, tree: Tree, base: string, pathspecs: string[]): Promise<string> {
  return withPreview(repository, tree, async (staged) => {
    const { omitted } = staged;
    const objects = { gitDir: repository.gitDir, env: { GIT_OBJECT_DIRECTORY: staged.env.GIT_OBJECT_DIRECTORY } };
    const patch = await diffText(objects, base, await git(staged, ['write-tree']), [], pathspecs);
    return paragraphs(omitted.length && `Changed, but too large to show: ${some(omitted.map(formatSizedFile))}`, patch);
  });
}

/** For each file that differs from `base`, a value that changes when the file does. */
export function fingerprintChanges(repository: Repository, tree: Tree, base: string): Promise<Map<string, string>> {
  return withPreview(repository, tree, async (staged) => {
    const changes = await changesBetween(staged, base, await git(staged, ['write-tree']));
    return new Map([
      ...changes.map(({ path, mode, ids }): [string, string] => [path, `${mode} ${ids}`]),
      ...staged.omitted.map(({ path, sizeBytes, modifiedAtMs }): [string, string] => [
        path,
        `${sizeBytes} ${modifiedAtMs}`,
      ]),
    ]);
  });
}
