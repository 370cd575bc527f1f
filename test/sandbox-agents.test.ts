import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseRule } from '../src/config/rules.ts';
import { requireEnforceableRules } from '../src/guard/sandbox/enforcement.ts';
import { inTurn, outside, tool } from './support/outside.ts';
import { hasSandbox } from './support/sandbox.ts';
import { exits } from './support/world.ts';

const SECRET = 'made-up-secret-0123456789';

describe.runIf(hasSandbox)('an agent CLI in the sandbox', () => {
  test('G6: an ACP agent keeps its login, and is restarted when a denied file appears', async () => {
    const readHomeFile = (path) => () => ({ read: join(env.env.HOME, path) });
    const addDeniedFile = () => {
      env.put(env.tree('team-lead', 'later.pem'), SECRET);
      return tool('TaskList');
    };
    const firstTurn = [{ read: 'a.pem' }, ...['notes.txt', '.config/fake/login', 'extra/login'].map(readHomeFile)];
    const env = await outside(inTurn([...firstTurn, addDeniedFile], [{ read: 'later.pem' }, { say: 'Done.' }]), {
      files: { 'a.pem': SECRET, '.gitignore': 'later.pem' },
      settings: { paths: ['~/extra'] },
    });
    const homeFiles = { 'notes.txt': SECRET, '.config/fake/login': 'guessed', 'extra/login': 'configured' };
    for (const [path, text] of Object.entries(homeFiles)) env.put(join(env.env.HOME, path), text);
    await exits(0, env.lead('--sandbox', 'auto', '--deny', 'Read(*.pem)'));
    const [first, second] = env.prompts;
    expect(first.results.slice(0, 4)).toEqual(['EACCES', 'ENOENT', 'guessed', 'configured']);
    expect([second.isRestored, second.results[0]]).toEqual([true, 'EACCES']);
  });

  test('G6: Read and Edit rules bind a plain agent', async () => {
    const env = await outside(() => {}, { files: { 'a.pem': SECRET, 'locked.txt': 'old' } });
    const script = 'cat a.pem README.md > out.txt; echo new > locked.txt; echo Done.';
    env.configure({ fake: { protocol: 'plain', command: 'sh', args: ['-c', script] } });
    await exits(0, env.lead('--sandbox', 'auto', '--deny', 'Read(*.pem)', '--deny', 'Edit(locked.txt)'));
    expect([env.landed('out.txt'), env.landed('locked.txt')]).toEqual(['sample', 'old']);
  });
});

test('G6: an agent CLI is refused where a restriction cannot bind it', async () => {
  const env = await outside(() => {});
  const getError = async (...flags) => (await exits(2, env.lead(...flags))).stderr;
  expect(await getError('--deny', 'Read(.env)')).toContain('the deny rule Read(.env) on the agent fake');
  expect(await getError('--sandbox', 'auto', '--deny-host', 'example.invalid')).toContain('denyHost (example.invalid)');
  env.configure({ fake: { protocol: 'plain', command: 'sh' } });
  expect(await getError('--deny', 'Edit(src/**)')).toContain('the deny rule Edit(src/**) on the agent fake');
  expect(await getError('--sandbox', 'auto', '--deny', 'Bash(rm *)')).toContain('the rule Bash(rm *) cannot bind it');
});

test('G6: only a Bash rule for a command that only reads refuses an agent that runs those unasked', () => {
  const checkRule = (agent, text) => () =>
    requireEnforceableRules(agent, undefined, { deny: [parseRule(text)], ask: [] });
  for (const text of [
    'Bash',
    'Bash(*)',
    'Bash(cat:*)',
    'Bash(cat .env)',
    'Bash(git *)',
    'Bash(git log*)',
    'Bash(env)',
  ]) {
    expect(checkRule('codex', text), text).toThrow('cannot bind it');
    expect(checkRule('claude', text), text).not.toThrow();
  }
  for (const text of ['Bash(rm -rf *)', 'Bash(git push:*)', 'Bash(curl *)', 'Bash(find * -delete)', 'Bash(* --force)'])
    expect(checkRule('gemini', text), text).not.toThrow();
});
