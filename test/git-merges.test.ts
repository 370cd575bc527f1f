import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findAddedMarkers } from '../src/git/added-markers.ts';
import { mergeCommits, mergeFrom } from '../src/git/commits.ts';
import { inspectConflicts } from '../src/git/conflicts.ts';
import { findOperationInProgress } from '../src/git/repository.ts';
import { exits, world } from './support/world.ts';

/** Commits two sets of changes on top of `files`, and leaves HEAD at `files`. A null value deletes its path. */
async function createBranches(files, ourChanges, theirChanges) {
  const env = await world({ files });
  const [ours, theirs] = [ourChanges, theirChanges].map((changes, index) => {
    env.git('checkout', '-qb', ['ours', 'theirs'][index], 'main');
    for (const [path, content] of Object.entries(changes))
      if (content === null) rmSync(join(env.repo, path));
      else env.put(path, content);
    env.commit();
    return env.git('rev-parse', 'HEAD');
  });
  env.git('checkout', '-q', 'main');
  const repository = { gitDir: join(env.repo, '.git') };
  return { env, repository, ours, theirs, merge: () => mergeCommits(repository, ours, theirs) };
}

const createLines = (first, last) => `${first}\n1\n2\n3\n4\n${last}\n`;

test('merges under nested attributes, info/attributes, and rules that one side adds or removes', async () => {
  const appendTo = (line) =>
    Object.fromEntries(['é/log', 'info', 'added', 'removed'].map((path) => [path, `0\n${line}`]));
  const { env, ours, theirs, merge } = await createBranches(
    {
      ...appendTo(''),
      'é/.gitattributes': 'log merge=union\n',
      '.gitattributes': 'lock -merge\nremoved merge=union\n',
      lock: createLines('a', 'z'),
    },
    { ...appendTo('ours\n'), lock: createLines('A', 'z'), '.gitattributes': 'lock -merge\n' },
    {
      ...appendTo('theirs\n'),
      lock: createLines('a', 'Z'),
      '.gitattributes': 'added merge=union\nlock -merge\nremoved merge=union\n',
    },
  );
  env.put('.git/info/attributes', 'info merge=union\n');
  env.put('.gitattributes', '* merge=union\n');
  const { tree, details } = await merge();
  expect(details.map(({ path, kind }) => `${path} ${kind}`)).toEqual(['lock binary', 'removed content']);
  for (const path of ['é/log', 'info', 'added']) expect(env.git('show', `${tree}:${path}`)).toBe('0\nours\ntheirs');
  expect((await mergeFrom({ path: env.repo }, 'main', ours, theirs)).conflicts).toEqual(['lock', 'removed']);
});

test('a merge driver runs the script of the checkout, not that of the merged commits', async () => {
  const { env, merge } = await createBranches(
    { '.gitattributes': 'data merge=custom\n', 'tools/merge.sh': 'echo merging; echo user >"$1"\n', data: '0\n' },
    { data: '1\n', 'tools/merge.sh': 'echo member >"$1"\n' },
    { data: '2\n' },
  );
  env.git('config', 'merge.custom.driver', 'sh tools/merge.sh %A');
  const { tree, conflicts } = await merge();
  expect([conflicts, env.git('show', `${tree}:data`), env.git('status', '--porcelain')]).toEqual([[], 'user', '']);
});

test('each conflict has its kind, whether it has markers, and a command for each version', async () => {
  const renamed = createLines('renamed', 'file');
  const { env, repository, ours, theirs, merge } = await createBranches(
    { '.gitattributes': 'wide conflict-marker-size=20\n', image: '\0base', removed: '0\n', old: renamed, wide: '0\n' },
    { image: '\0ours', removed: null, old: null, left: renamed, 'entry/file': 'directory\n', wide: '1\n' },
    { image: '\0theirs', removed: 'edited\n', old: null, right: renamed, entry: 'file\n', wide: '2\n' },
  );
  const merged = await merge();
  const show = (command) => command && env.git(...command.split(' ').slice(1)).split('\n')[0];
  const conflicts = await inspectConflicts(repository, merged, [ours, theirs]);
  expect(
    conflicts.map((each) => [each.path, each.kind, each.hasMarkers, show(each.showOurs), show(each.showTheirs)]),
  ).toEqual([
    [`entry~${theirs}`, 'file/directory', false, undefined, 'file'],
    ['image', 'binary', false, '\0ours', '\0theirs'],
    ['left', 'rename/rename', false, 'renamed', undefined],
    ['removed', 'modify/delete', false, undefined, 'edited'],
    ['right', 'rename/rename', false, undefined, 'renamed'],
    ['wide', 'content', true, '1', '2'],
  ]);
  expect(await findAddedMarkers(repository, ours, merged.tree)).toEqual({ marked: ['wide'], masked: [] });
});

test('detects each unfinished git operation, and refuses a run without --base', async () => {
  const { env, repository } = await createBranches({ file: '0\n' }, { file: '1\n' }, { file: '2\n' });
  const findOperation = () => findOperationInProgress({ ...repository, path: env.repo });
  env.git('checkout', '-q', 'ours');
  env.put('../change.patch', `${env.git('format-patch', '-1', '--stdout', 'theirs')}\n`);
  for (const command of ['rebase', 'merge', 'cherry-pick', 'revert', 'am']) {
    expect(() => env.git(command, command === 'am' ? '../change.patch' : 'theirs')).toThrow();
    expect(await findOperation()).toContain(`git ${command} --abort`);
    env.git(command, '--abort');
  }
  expect(await findOperation()).toBeUndefined();
  env.put('file', 'stashed\n');
  env.git('stash');
  env.git('checkout', '-q', 'theirs');
  expect(() => env.git('stash', 'pop')).toThrow();
  expect((await exits(2, env.run())).stderr).toMatch(/^.*unresolved merge conflicts in file\..*--base REF\.\n$/);
  await exits(0, env.run('--base', 'main'));
});
