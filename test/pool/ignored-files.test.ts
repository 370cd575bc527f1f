import { expect, test } from 'vitest';
import { pool } from '../support/pool.ts';
import { complete, spawn, task, team, write } from '../support/steps.ts';

test('a saved ignored file stays on the worker, and never reaches the remote', async () => {
  const script = team([task('one'), spawn('a')], (id) => [
    write('local.json', 'private\n'),
    write('real', 'x\n'),
    complete(id),
  ]);
  const env = await pool({ script, files: { '.gitignore': 'local.json\n' } });
  await env.worker('first');
  await env.queue();
  expect((await env.ended()).outcome).toBe('done');
  const { ref, repository } = (await env.events()).find(({ type }) => type === 'work.saved').data;
  expect(env.git('--git-dir', repository, 'show', `${ref}:local.json`)).toBe('private');
  expect(env.git('-C', env.remote, 'rev-list', '--all', '--objects')).not.toContain('local.json');
});
