import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { getWireName } from '../src/agents/builtin/tools/mcp-names.ts';
import { decodeFile, encodeFile, replaceText } from '../src/agents/builtin/tools/text-file.ts';
import { bash, call, complete, never, range, read, solo, spawn, task, write } from './support/steps.ts';
import { exits, until, world } from './support/world.ts';

const PASSWORD = 'local_dev_password';
const PLACEHOLDER = '[ropeteam-masked:DATABASE_URL]';
const LITERAL = '[hidden] [ropeteam-masked:EXAMPLE]';
const DATABASE_URL = `postgres://app:${PASSWORD}@localhost/app`;

const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });
const listOutcomes = (env, member) => env.results(member).map(({ isError, text }) => (isError ? text : 'ok'));
const matchError = (pattern) => expect.stringMatching(pattern);
const createSettings = (settings) => ({ '.claude/settings.json': JSON.stringify(settings) });

/** Teammate "a" gets task 1 and gives `replies` in turn. */
const createOwnerScript =
  (...replies) =>
  ({ who, step }) =>
    (who === 'a' ? replies : [[task('one', { owner: 'a' }), spawn('a')]])[step];

test('Write requires that every line was read, across several reads, edits and a restart', async () => {
  const hook = {
    type: 'command',
    if: 'Read(filtered)',
    command: `echo '{"hookSpecificOutput":{"updatedToolOutput":"x"}}'`,
  };
  const files = {
    paged: 'a\nb\nc\nd\n',
    edited: 'a\nb\n',
    wide: `a\n${'b'.repeat(3000)}\n`,
    filtered: 'a\n',
    ...createSettings({ hooks: { PostToolUse: [{ hooks: [hook] }] } }),
  };
  const beforeRestart = [read('paged', { limit: 1 }), read('paged', { offset: 3 }), read('wide'), read('filtered')];
  const afterRestart = [
    [write('paged', 'x'), read('paged', { offset: 2, limit: 1 }), edit('paged', 'a', 'A'), write('paged', 'x')],
    [read('edited', { limit: 1 }), edit('edited', 'a', 'A'), write('edited', 'x')],
    [write('wide', 'x'), read('wide', { offset: 2, limit: 1 }), write('wide', 'x')],
    write('filtered', 'x'),
  ];
  let isResumed = false;
  const env = await world({ files, script: ({ step }) => [beforeRestart, isResumed ? afterRestart : never][step] });
  const run = env.begin('--trust');
  await until(() => env.heard.length === 2);
  await run.signal('SIGKILL');
  isResumed = true;
  await exits(0, env.resume());
  expect(listOutcomes(env).slice(8)).toEqual([
    ...[matchError(/not read in full: 2\./), 'ok', 'ok', 'ok'],
    ...['ok', 'ok', matchError(/not seen all of edited/)],
    ...[matchError(/not read in full: 2\./), 'ok', 'ok'],
    matchError(/not seen all of filtered/),
  ]);
  expect(['paged', 'edited', 'wide', 'filtered'].map(env.landed)).toEqual(['x', 'A\nb', 'x', 'a']);
});

test('after compaction, Write requires a new read unless the member created the file, and Edit does not', async () => {
  const overflow = { status: 400, message: 'prompt is too long: 210000 tokens > 200000 maximum' };
  const before = [read('README.md'), write('own.txt', 'a'), edit('own.txt', 'a', 'b'), read('own.txt')];
  const after = [write('README.md', 'x'), edit('README.md', 'sample', 'y'), write('own.txt', 'c')];
  const replies = [before, overflow, 'A note.', after];
  const env = await world({ script: () => replies.shift() });
  await exits(0, env.run());
  expect(env.heard.at(-1).results).toMatchObject([{ isError: true }, { isError: false }, { isError: false }]);
  expect(['README.md', 'own.txt'].map(env.landed)).toEqual(['y', 'c']);
});

test('Write and Edit preserve encodings and line endings, or refuse, and never create a directory named ~', async () => {
  const encodeUtf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
  const files = {
    little: encodeUtf16('é\r\nold\r\n'),
    big: encodeUtf16('é\nold\n').swap16(),
    mark: '\ufeffold\n',
    latin: Buffer.from('caf\xe9\n', 'latin1'),
    mixed: 'a\r\nb\nc\r\n',
  };
  const calls = [
    Object.keys(files).map((path) => read(path)),
    [write('little', 'é\nnew\n'), edit('big', 'old', 'new'), write('mark', 'new\n'), write('latin', 'x')],
    [write('mixed', 'x\na\nb\nc\ny\n'), write('mixed', 'a\nB\nc\n')],
    [write('~/notes/a', 'x'), write('$HOME/notes/b', 'x'), write('~/denied', 'x'), write('~someone/c', 'x')],
    call('Glob', { pattern: '~/notes/*' }),
  ];
  const env = await world({ files, script: solo(calls) });
  await exits(0, env.run('--allow', 'Edit(~/notes/**)', '--allow', 'Read(~/notes/**)'));
  expect(env.results()[0].text).toBe('1\té\n2\told');
  expect(listOutcomes(env).slice(5)).toEqual([
    ...['ok', 'ok', 'ok', matchError(/not UTF-8/), matchError(/mixes CRLF and LF/), 'ok'],
    ...['ok', 'ok', matchError(/outside your worktree/), matchError(/starts with ~someone/), 'ok'],
  ]);
  expect(Object.keys(files).map((path) => readFileSync(env.tree('team-lead', path)))).toEqual([
    encodeUtf16('é\r\nnew\r\n'),
    encodeUtf16('é\nnew\n').swap16(),
    Buffer.from('\ufeffnew\n'),
    files.latin,
    Buffer.from('a\r\nB\nc\r\n'),
  ]);
  expect(env.results().at(-1).text).toBe(['a', 'b'].map((name) => join(env.env.HOME, 'notes', name)).join('\n'));
  expect(env.landedFiles().filter((path) => path.includes('/'))).toEqual([]);
});

test.each([
  ['a\r\nb\nc\r\n', 'b', 'b\nx', 'a\r\nb\nx\nc\r\n'],
  ['a\r\nb\nc\r\nd\n', 'a\nb\nc\n', 'x\ny\na\nb\nc\n', 'x\r\ny\na\r\nb\nc\r\nd\n'],
  ['a\r\nb\nc\r\n', 'b\n', '', 'a\r\nc\r\n'],
  ['a\r\na\na', 'a', 'x\ny', 'x\r\ny\r\nx\ny\nx\ny'],
  ['a\r\r\nb\r\n', 'b', 'x', 'a\r\r\nx\r\n'],
])('in %j, replacing %j with %j keeps the other line endings', (content, oldText, newText, expected) => {
  expect(encodeFile(replaceText(decodeFile(Buffer.from(content)), oldText, newText)).toString()).toBe(expected);
});

test('G11: calls run unmasked, a copied placeholder is never written, and settings keep their secrets', async () => {
  const calls = [
    [
      write('own.txt', PASSWORD),
      bash(`echo ${PASSWORD} "$FROM_SETTINGS" > shell.txt`),
      write('a.css', `${LITERAL} {}`),
    ],
    [read('compose.yml'), edit('compose.yml', `${PLACEHOLDER}\nport: 1`, `${PLACEHOLDER}\nport: 2`)],
    [write('copy.yml', PLACEHOLDER), edit('a.css', '{}', PLACEHOLDER), bash(`echo '${PLACEHOLDER}' > copy.yml`)],
    [task('one', { check: `grep ${PASSWORD} compose.yml` }), write(`${PLACEHOLDER}/a`, 'x')],
  ];
  const env = await world({
    script: solo(calls),
    files: {
      'compose.yml': `password: ${PASSWORD}\nport: 1\n`,
      ...createSettings({ env: { FROM_SETTINGS: PASSWORD } }),
    },
    env: { DATABASE_URL },
  });
  await exits(0, env.run('--trust', '--allow', 'Bash'));
  expect(listOutcomes(env)).toEqual([
    ...range(5).map(() => 'ok'),
    ...['content', 'new_string', 'command', 'check', 'file_path'].map((parameter) =>
      matchError(`^${parameter} contains`),
    ),
  ]);
  expect(['own.txt', 'shell.txt', 'a.css', 'compose.yml'].map(env.landed)).toEqual([
    PASSWORD,
    `${PASSWORD} ${PASSWORD}`,
    `${LITERAL} {}`,
    `password: ${PASSWORD}\nport: 2`,
  ]);
  expect(env.landedFiles()).not.toContain('copy.yml');
  expect(JSON.stringify([env.heard, await env.events()])).not.toContain(PASSWORD);
});

test('after a crash, a masked call is not replayed, and an earlier failed edit still rejects the submission', async () => {
  const hook = { type: 'command', if: 'Write(own.txt)', command: 'test -e ~/paused || { touch ~/paused; sleep 600; }' };
  const env = await world({
    script: createOwnerScript(
      [edit('README.md', 'missing', 'x'), write('own.txt', PASSWORD), complete(1)],
      [write('own.txt', PASSWORD), complete(1)],
    ),
    files: createSettings({ hooks: { PreToolUse: [{ hooks: [hook] }] } }),
    env: { DATABASE_URL },
  });
  const run = env.begin('--trust');
  await until(() => env.has('../home/paused'));
  await run.signal('SIGKILL');
  // The placeholder is also recognised by a process that does not have the secret.
  delete env.env.DATABASE_URL;
  await exits(0, env.resume());
  expect(listOutcomes(env, 'a').slice(1)).toEqual([
    matchError(/restart masked it/),
    matchError(/not submitted.*Edit failed.*Write failed/),
  ]);
  expect([env.landed('own.txt'), env.commits()]).toEqual([PASSWORD, 1]);
});

test('a submission before a failed edit is withdrawn, and the same failure rejects only once', async () => {
  const response = [write('part.txt', 'x'), complete(1), edit('README.md', 'missing', 'x')];
  const env = await world({ script: createOwnerScript(response, [write('rest.txt', 'x'), response]) });
  await exits(0, env.run());
  expect(env.of('a').map(({ fresh }) => /not submitted.*old_string is not in/.test(fresh))).toEqual([false, true]);
  expect([env.landedFiles(), env.commits()]).toEqual([['README.md', 'part.txt', 'rest.txt'], 1]);
});

test('changes outside a task are not submitted when a hook denies an edit and stops the turn', async () => {
  const command = `echo '{"continue":false,"stopReason":"FROZEN"}'`;
  const env = await world({
    script: solo([write('part.txt', 'x'), write('frozen.txt', 'x')], write('rest.txt', 'x')),
    files: createSettings({
      hooks: { PreToolUse: [{ hooks: [{ type: 'command', if: 'Write(frozen.txt)', command }] }] },
    }),
  });
  const { json } = await exits(1, env.run('--trust'));
  expect([json.reason, env.heard.length, env.commits()]).toEqual([matchError(/not submitted.*FROZEN/), 1, 0]);
  await exits(0, env.resume());
  expect([env.landed('part.txt'), env.landed('rest.txt'), env.commits()]).toEqual(['x', 'x', 1]);
});

test('MCP names that are long or ambiguous get distinct names that providers accept', () => {
  const server = 'warehouse-'.repeat(7);
  const names = [
    getWireName(server, 'delete', false),
    getWireName(`${server}x`, 'delete', false),
    getWireName('s', 'a.b', true),
    getWireName('s', 'a/b', true),
    getWireName('s', 'a.b', false),
  ];
  expect(new Set(names).size).toBe(names.length);
  expect(names).toEqual([/delete$/, /delete$/, /^mcp__s__a_b_/, /^mcp__s__a_b_/, /^mcp__s__a_b$/].map(matchError));
  expect(names.filter((name) => !/^[\w-]{1,64}$/.test(name))).toEqual([]);
});

test('G6: rules and hooks bind on the full name of an MCP tool whose name is shortened', async () => {
  const serverName = `stock.${'warehouse-'.repeat(6)}tools`;
  const prefix = `mcp__${serverName.replace('.', '_')}`;
  const serverSource = `require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method, params = {} } = JSON.parse(line);
    const tools = ['count', 'drop.all', 'purge', 'ship'].map((name) => ({ name, inputSchema: { type: 'object' } }));
    const result = {
      initialize: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
      'tools/list': { tools },
      'tools/call': { content: [{ type: 'text', text: params.name }] },
    }[method];
    const error = result ? undefined : { code: -32601, message: 'unknown method' };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result, error }));
  });`;
  const hook = {
    matcher: `mcp__${serverName}__purge`,
    hooks: [{ type: 'command', command: 'echo BLOCKED >&2; exit 2' }],
  };
  const permissions = { allow: [prefix], ask: [`${prefix}__ship`], deny: [`mcp__${serverName}__drop.all`] };
  const env = await world({
    files: {
      '.mcp.json': JSON.stringify({
        mcpServers: { [serverName]: { command: process.execPath, args: ['server.cjs'] } },
      }),
      'server.cjs': serverSource,
      ...createSettings({ permissions, hooks: { PreToolUse: [hook] } }),
    },
    script: ({ step, body }) =>
      step ? undefined : body.tools.filter(({ name }) => name.startsWith('mcp__')).map(({ name }) => call(name)),
  });
  await exits(0, env.run('--trust'));
  expect(listOutcomes(env)).toEqual(['ok', matchError('BLOCKED'), matchError(`${prefix}__ship`)]);
});
