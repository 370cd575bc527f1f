import { chmodSync, mkdirSync, rmSync, symlinkSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { addFiles } from '../src/git/add-files.ts';
import { findIgnoredWork, recordIgnoredSetupOutput, recordWrittenPaths } from '../src/git/ignored-files.ts';
import { fingerprintChanges, previewDiff, surveyTree } from '../src/git/previews.ts';
import { openRepository } from '../src/git/repository.ts';
import { selectOversizedFiles } from '../src/git/size-limits.ts';
import { providedFile, snapshot } from '../src/git/snapshots.ts';
import { startingCommit } from '../src/git/starting-commit.ts';
import { readStatus } from '../src/git/status.ts';
import { listWrittenPaths } from '../src/runner/written-paths.ts';
import { range } from './support/steps.ts';
import { world } from './support/world.ts';

async function createCheckout(files) {
  const env = await world({ files });
  const tree = { path: env.repo, gitDir: join(env.repo, '.git') };
  const putSparseFile = (path, megabytes) => {
    env.put(path, '');
    truncateSync(join(env.repo, path), megabytes * 2 ** 20);
  };
  return { env, tree, putSparseFile, repository: await openRepository(tree.gitDir) };
}

test('a snapshot equals git add --all for type changes, mode changes and unusual names', async () => {
  const { env, tree, repository } = await createCheckout({
    file: '1',
    'directory/a': '2',
    'linked/a': '3',
    script: '4',
  });
  for (const path of ['file', 'directory', 'linked']) rmSync(join(env.repo, path), { recursive: true });
  for (const path of ['file/inner', 'directory', ' a "b"\n\\é *', ':(top)x']) env.put(path, path);
  writeFileSync(Buffer.from(`${env.repo}/caf\xe9`, 'latin1'), 'not UTF-8');
  symlinkSync('file', join(env.repo, 'linked'));
  chmodSync(join(env.repo, 'script'), 0o755);
  const files = await snapshot(repository, tree);
  env.git('add', '--all');
  expect(files).toBe(env.git('write-tree'));
});

test('untouched files, nested repositories and oversized files leave the start clean', async () => {
  const files = {
    'crlf.md': 'a\r\n',
    'mixed.bat': 'a\r\nb\n',
    'lower.up': 'a\n',
    'text.u16': Buffer.from('\ufeffa', 'utf16le'),
  };
  const { env, tree, repository, putSparseFile } = await createCheckout(files);
  env.put(
    '.gitattributes',
    '*.md text eol=lf\n*.bat text eol=crlf\n*.up filter=upper\n*.u16 working-tree-encoding=UTF-16\n',
  );
  env.git('config', 'filter.upper.clean', 'tr a-z A-Z');
  env.git('add', '.gitattributes');
  env.git('commit', '-qm', 'Add attributes');
  env.put('mixed.bat', 'a\r\nb\r\n');
  for (const path of Object.keys(files)) utimesSync(join(env.repo, path), 1e9, 1e9);
  env.git('worktree', 'add', '-q', '--detach', '.claude/worktrees/other');
  env.git('init', '-q', 'empty');
  putSparseFile('dump.sql', 101);
  expect(await startingCommit(repository, tree)).toMatchObject({ isDirty: false, omitted: [{ path: 'dump.sql' }] });
  env.put('crlf.md', 'b\r\n');
  const { commit } = await startingCommit(repository, tree);
  expect([env.git('diff', '--name-only', 'HEAD', commit), env.git('show', `${commit}:crlf.md`)]).toEqual([
    'crlf.md',
    'b',
  ]);
});

test('staging omits a file that a background command replaces, and reports any other failure', async () => {
  const { env, tree } = await createCheckout({ '.gitattributes': 'filtered filter=failing\n' });
  for (const path of ['chunk', 'source']) env.put(path, path);
  const { entries } = await readStatus(tree, []);
  rmSync(join(env.repo, 'chunk'));
  env.put('chunk/0', '');
  await addFiles(tree, [], entries);
  expect(env.git('diff', '--cached', '--name-only')).toBe('source');
  env.put('filtered', 'x');
  const configFlags = ['-c', 'filter.failing.clean=false', '-c', 'filter.failing.required=true'];
  await expect(addFiles(tree, configFlags, (await readStatus(tree, [])).entries)).rejects.toThrow('failing');
});

test('a scratch file has a lower size limit, and a file that LFS tracks has none', async () => {
  const { tree, putSparseFile } = await createCheckout({ '.gitattributes': '*.bin filter=lfs\n' });
  for (const path of ['model.bin', 'dump.sql']) putSparseFile(path, 101);
  putSparseFile('limit.sql', 100);
  putSparseFile('server.log', 11);
  const { entries } = await readStatus(tree, []);
  expect(await selectOversizedFiles(tree, entries)).toMatchObject([{ path: 'dump.sql' }, { path: 'server.log' }]);
});

test('previews write no object, and name large files without reading them', async () => {
  const { env, tree, repository, putSparseFile } = await createCheckout({ 'é.txt': '1\n2\n' });
  env.put('é.txt', '1\nchanged\n');
  putSparseFile('debug.log', 300);
  const [objectCount, head] = [env.git('count-objects'), env.git('rev-parse', 'HEAD')];
  const { changedLines } = await surveyTree(repository, tree, head);
  expect(Object.fromEntries(changedLines)).toEqual({ 'é.txt': '2', 'debug.log': 'all' });
  expect(await previewDiff(repository, tree, head, [])).toMatch(/too large to show: debug\.log \(300 MB\).*\+changed/s);
  expect([...(await fingerprintChanges(repository, tree, head)).keys()]).toEqual(['é.txt', 'debug.log']);
  expect(env.git('count-objects')).toBe(objectCount);
});

test('ignored work excludes dependencies, build output, caches, provided files and their copies', async () => {
  const ignored = [
    'build/',
    'dist/',
    'node_modules/',
    '__pycache__/',
    '*.log',
    '.env*',
    'data/',
    'out/',
    '*.local',
    '/*.js',
    '/server',
    '*.bin',
  ];
  const { env, tree, repository, putSparseFile } = await createCheckout({
    '.gitignore': ignored.join('\n'),
    'package.json': '{}',
  });
  writeFileSync(providedFile(tree), '/.env\n');
  await recordIgnoredSetupOutput(tree, async () => env.put('.env.setup', 'from setup'));
  const written = ['.env', '.env.setup', 'node_modules/a/patched.js', 'dist/written.js', 'README.md'];
  recordWrittenPaths(tree, [...written, 'é.bin', 'scratch.bin']);
  for (const path of ['é.bin', 'scratch.bin']) putSparseFile(path, 11);
  for (const path of ['main.ts', 'main.js']) env.put(path, path);
  env.put('server', '\x7fELF');
  const byShell = [
    'src/build/planner.js',
    'build/main.js',
    'dist/main.js',
    'a/__pycache__/a.pyc',
    'debug.log',
    'user.local',
  ];
  const bulk = range(101).flatMap((index) => [`data/${index}.csv`, `src/out/${index}.js`]);
  for (const path of [...written, ...byShell, ...bulk]) env.put(path, path);
  env.put('.env.copy', '.env\nADDED=1');
  env.put('../checkout/user.local', 'the original');
  mkdirSync(join(env.repo, 'a/build'));
  symlinkSync(join(env.root, 'checkout'), join(env.repo, 'a/build/link'));
  const { ignored: ignoredPaths } = await surveyTree(repository, tree, 'HEAD');
  expect(findIgnoredWork({ ...tree, ignored: ignoredPaths }, join(env.root, 'checkout'))).toEqual({
    paths: ['dist/written.js', 'src/build/planner.js'],
    oversizedPaths: ['é.bin', 'data/'],
  });
});

test('written paths are those of Write, Edit, redirections and copies within the worktree', () => {
  const list = (tool, input) => listWrittenPaths({ tool, input }, '/tree');
  expect(list('Edit', { file_path: '/tree/a/b.log' })).toEqual(['a/b.log']);
  expect(list('Read', { file_path: 'a' })).toEqual([]);
  const command = 'cat >"build/a b.js"; make 2>&1 >/dev/null | tee -a out/x; npm test >>test.log';
  expect(list('Bash', { command })).toEqual(['build/a b.js', 'out/x']);
  expect(list('Bash', { command: 'cd dist && cat >a.js <<END\n1 > 0\nEND' })).toEqual(['a.js', 'dist/a.js']);
  expect(list('Bash', { command: 'cp -p src/a.js dist; cat dist/b.js' })).toEqual(['dist', 'dist/a.js']);
});
