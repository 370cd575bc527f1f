import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { command, FAKE, inTurn, outside, tool } from './support/outside.ts';
import { spawn, team } from './support/steps.ts';
import { exits, isRunning, until } from './support/world.ts';

test.each([
  ['cannot start', 'broken', 60, /fake does not start: it ends at once \(exit 9: libfake.so: not found\)\. Check/],
  ['never answers', 'mute', 1, /fake does not start: it gives no answer in 1 s/],
  ['is not signed in', 'no-login', 60, /fake is not signed in \(Authentication required\)\. To mend that, sign in/],
  ['drops the MCP server', 'drops-mcp', 12, /fake never connected to the team's tools/],
])('an agent that %s ends the run, with the cause and the fix', async (_, fault, timeoutSeconds, reason) => {
  const w = await outside(() => ({ say: 'All is well.' }), { faults: [fault], settings: { timeoutSeconds } });
  expect((await exits(1, w.lead())).json.reason).toMatch(reason);
  expect(spawnSync('pgrep', ['-f', `${FAKE} ${w.url} `]).status).toBe(1);
});

test('an agent that dies in mid-turn is restarted with its conversation, and logs on its output are skipped', async () => {
  const w = await outside(
    inTurn(
      [
        { print: 'Starting up…' },
        { print: '{"level":"info"}' },
        { update: { sessionUpdate: 'novel' } },
        tool('TaskList'),
        { die: 'out of memory' },
      ],
      [{ write: ['new.txt', 'x'] }, { say: 'One\u2028line.' }],
    ),
  );
  const { json, stderr } = await exits(0, w.lead());
  expect([w.landed('new.txt'), json.tasks[0].subject]).toEqual(['x', 'One line.']);
  expect(stderr).toMatch(/ended in mid-turn \(exit 9: .*out of memory\); it is restarted/);
  expect(stderr).not.toMatch(/Invalid message|Error handling/);
  expect(w.prompts[1]).toMatchObject({ isRestored: true, text: expect.stringContaining('was cut short') });
  expect((await w.cli('log', '--all')).stdout).toContain('fake prints: Starting up…');
});

test('an agent that has lost its conversation is briefed anew, and one that keeps dying fails', async () => {
  const w = await outside(
    () => [tool('TaskCreate', { subject: 'Paint', description: 'Red.', key: 'k' }), { die: 'again' }],
    { faults: ['forgets'] },
  );
  expect((await exits(1, w.lead())).json.reason).toMatch(/again\), after 3 restarts/);
  expect(w.prompts).toHaveLength(4);
  expect(w.prompts[1].text).toMatch(/You lead the team.*from="user".*Paint/s);
});

test('a turn that never ends is killed with its descendants, and its mail comes again with the same id (G3, G10)', async () => {
  const w = await outside(inTurn([{ daemon: true }, { say: 'The whole answer.' }, { hang: true }], { say: 'Again.' }), {
    faults: ['ignores-cancel'],
    settings: { timeoutSeconds: 5 },
  });
  const { json, stderr } = await exits(0, w.lead());
  expect([json.summary, isRunning(w.prompts[0].pid), isRunning(w.prompts[0].results[0])]).toEqual([
    'Again.',
    false,
    false,
  ]);
  expect(stderr).toContain('was silent for 5 s');
  expect(w.prompts.map(({ text }) => text.includes('<mail id="1" from="user"'))).toEqual([true, true]);
});

test('an agent that has a call open may be silent four times as long', async () => {
  const running = { sessionUpdate: 'tool_call', toolCallId: 'tests', kind: 'execute', status: 'in_progress' };
  const w = await outside(inTurn([{ update: running }, { hang: true }], { say: 'Again.' }), {
    settings: { timeoutSeconds: 3 },
  });
  expect((await exits(0, w.lead())).stderr).toContain('was silent for 12 s');
});

test('a cancel that comes back as a finish is still a stop, and a resume goes on', async () => {
  const w = await outside(inTurn([tool('TaskList'), { hang: true }], { say: 'Finished.' }));
  const run = w.lead();
  await until(() => w.prompts[0]?.results.length);
  expect((await exits(130, run.signal('SIGINT'))).json.outcome).toBe('stopped');
  expect((await exits(0, w.resume())).json.summary).toBe('Finished.');
});

test('the team tools take only the token of a live turn, which reaches no log (G6, G11)', async () => {
  const call = (server, authorization) =>
    fetch(server.url, {
      method: 'POST',
      headers: { authorization, 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
      body: JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'tools/call',
        params: { name: 'TaskCreate', arguments: { subject: 'Late', description: '' } },
      }),
    });
  const answers = [];
  const w = await outside(({ who, step, server }) => {
    if (who === 'team-lead')
      return step ? { say: `It is ${server.headers[0].value}` } : tool('Agent', { name: 'a', prompt: 'Look.' });
    return async () => {
      await until(async () => (await w.status()).members[0].state === 'idle');
      const leads = w.prompts[0].server;
      answers.push(
        (await call(leads, server.headers[0].value)).status,
        await (await call(leads, leads.headers[0].value)).text(),
      );
      return { say: 'Looked.' };
    };
  });
  const { json } = await exits(0, w.lead());
  expect(answers).toEqual([401, expect.stringContaining('Your turn is over')]);
  expect([json.tasks, json.summary]).toEqual([[], 'It is Bearer [ropeteam-masked:TEAM_TOKEN]']);
});

test('nothing lands of a read-only teammate that writes without asking', async () => {
  const w = await outside(({ who, step }) =>
    who === 'a'
      ? [{ write: ['sly.txt', 'x'] }, { say: 'Read.' }]
      : !step && tool('Agent', { name: 'a', prompt: 'Look.', readOnly: true }),
  );
  await exits(0, w.lead());
  expect([w.promptsOf('a').length, w.commits()]).toEqual([1, 0]);
});

test('a model that asks for what is denied again and again is prompted a bounded number of times (G7)', async () => {
  const w = await outside(() => [command('npm publish'), { end: { stopReason: 'cancelled' } }]);
  await exits(0, w.lead());
  expect(w.prompts.map(({ results }) => results[0])).toEqual(Array(9).fill('reject_once'));
  expect(w.prompts[1].text).toContain('--allow "Bash(npm publish *)"');
});

test('a rate limit that names no time is waited out, for longer each time', async () => {
  const refuse = { fail: { code: -32603, message: '429 Too Many Requests' } };
  const times = [];
  const w = await outside(({ step }) => {
    times.push(Date.now());
    return step < 3 ? refuse : { say: 'Through.' };
  });
  expect((await exits(0, w.lead())).json.summary).toBe('Through.');
  expect([500, 1000, 2000].map((least, n) => times[n + 1] - times[n] >= least)).toEqual([true, true, true]);
});

test('agents of one kind start in turn, and one that hangs holds up the next for a second only', async () => {
  const crew = ['a', 'b', 'c'].map((name) => spawn(name, { agent: 'slow' }));
  const w = await outside(() => {}, { model: team(crew, () => {}) });
  // When the kernel made the process, in hundredths of a second.
  w.configure({ slow: { command: 'sh', args: ['-c', 'cut -d" " -f22 /proc/$$/stat >> ~/starts; exec sleep 600'] } });
  w.put('../home/starts', '');
  const run = w.begin();
  const starts = () => (w.file('../home/starts').match(/\d+/g) ?? []).map(Number);
  await until(() => starts().length === 3);
  expect(Math.max(...starts()) - Math.min(...starts())).toBeGreaterThanOrEqual(100);
  await exits(130, run.signal('SIGINT'));
});
