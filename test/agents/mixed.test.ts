import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BIN, exits, startProgram, until } from '../support/world.ts';
import { change, processesIn, read, shell, sleeper, stage, team } from './stage.ts';

const done = (taskId) => team('TaskUpdate', { taskId: `${taskId}`, status: 'completed' });

test('one team of all five lands a job with dependencies', async () => {
  const workers = { codex: [], gemini: [], opencode: [1, 2], copilot: [3] };
  const names = Object.keys(workers);
  const plan = [
    ...names.map((owner) =>
      team('TaskCreate', { subject: `Part of ${owner}`, description: 'Sign it.', owner, blockedBy: workers[owner] }),
    ),
    ...names.map((name) => team('Agent', { name, agent: name, prompt: 'Work.' })),
  ];
  // Each of the later two edits what a blocker has landed.
  const work = {
    codex: [change('a.txt', 'one', 'codex'), team('SendMessage', { to: 'copilot', message: 'Greetings from codex.' })],
    gemini: change('b.txt', 'one', 'gemini'),
    opencode: change('a.txt', 'codex', 'codex-opencode'),
    copilot: [change('a.txt', 'codex-opencode', 'codex-opencode-copilot'), change('b.txt', 'gemini', 'gemini-copilot')],
  };
  const w = await stage(({ who, isFirst, fresh }) => {
    if (who === 'team-lead') return isFirst && plan;
    return /^Task \d+, from/m.test(fresh) && [work[who], done(names.indexOf(who) + 1)];
  });
  const { json } = await exits(0, w.begin('claude', '--check', 'test -f a.txt'));
  expect(json.members.map(({ agent }) => agent)).toEqual(['claude', ...names]);
  expect([w.landed('a.txt'), w.landed('b.txt'), w.commits()]).toEqual(['codex-opencode-copilot', 'gemini-copilot', 4]);
  expect(w.told('copilot')).toMatch(/from="codex">\nGreetings from codex/);
  expect(processesIn(w.root)).toEqual([]);
});

test('a killed adapter is restarted with its conversation, and its CLI does not work on', async () => {
  const { step, isRunning } = sleeper();
  const w = await stage(({ isFirst, fresh }) =>
    isFirst ? [read('a.txt'), step] : fresh.includes('was cut short') && `Running: ${isRunning()}`,
  );
  const run = w.begin('claude', '--allow', 'Bash');
  await until(isRunning);
  const adapter = processesIn(w.env.ROPETEAM_HOME).find(({ args }) => args.startsWith(process.execPath));
  process.kill(adapter.pid, 'SIGKILL');
  expect((await exits(0, run)).json.summary).toBe('Running: false');
  expect(w.heard.at(-1).all).toContain('sleep 600');
});

test("with no key, a verdict and a subagent's report come through a real agent", async () => {
  const w = await stage(({ who, isFirst, fresh }) => {
    if (who === 'team-lead') return isFirst && [shell('touch made.txt'), team('Agent', { prompt: 'Dig.' })];
    return fresh.includes('Dig.') ? 'Found gold.' : '{"ok": true}';
  });
  for (const key of ['ANTHROPIC_API_KEY', 'OPENAI_API_KEY', 'GEMINI_API_KEY']) delete w.env[key];
  await exits(0, w.begin('copilot', '--permission-mode', 'auto'));
  expect([w.landed('made.txt'), w.told()]).toEqual(['', expect.stringContaining('Found gold.')]);
});

test.each([
  ['claude', 'run `claude` and sign in'],
  ['codex', 'run `codex login`'],
  ['gemini', 'run `gemini` and sign in'],
])('%s without a login says how to sign in', async (agent, fix) => {
  const w = await stage(() => {});
  for (const key of ['ANTHROPIC_API_KEY', 'OPENAI_API_KEY', 'GEMINI_API_KEY']) delete w.env[key];
  w.put(`${w.env.HOME}/.codex/config.toml`, '');
  expect((await exits(1, w.begin(agent))).json.reason).toContain(fix);
});

test('a Codex usage limit pauses the run', async () => {
  const w = await stage(() => ({
    status: 429,
    type: 'usage_limit_reached',
    message: 'The usage limit has been reached',
  }));
  expect((await exits(3, w.begin('codex'))).json.reason).toMatch(/codex is at its limit .*usage limit/);
});

test.each(['claude', 'codex'])('--effort reaches the model of %s', async (agent) => {
  const w = await stage(() => {});
  await exits(0, w.begin(agent, '--effort', 'xhigh'));
  const { output_config, reasoning } = w.heard[0].body;
  expect((output_config ?? reasoning).effort).toBe('xhigh');
});

test('a real Claude Code, opened by the user, leads a team as a guest', async () => {
  const own = (name, input = {}) => ({ name: `mcp__ropeteam__${name}`, input });
  const plan = [
    own('LeadTeam', { request: 'Count on.', team: 't' }),
    own('TaskCreate', { subject: 'Two', description: 'Make it two.' }),
    own('Agent', { name: 'a', prompt: 'Work.', agent: 'codex' }),
  ];
  const w = await stage(({ who, isFirst, fresh }) => {
    if (who === 'a') return isFirst && [change('a.txt', 'one', 'two'), done(1)];
    return plan.shift() ?? (fresh.includes('team t: done') ? 'It has landed.' : own('Wait'));
  });
  const program = join(process.env.AGENT_CLIS, `@anthropic-ai/claude-agent-sdk-linux-${process.arch}/claude`);
  const run = (...args) => exits(0, startProgram(args[0], args.slice(1), { cwd: w.repo, env: w.env }));
  for (const cli of [program, 'codex']) await run(cli, 'mcp', 'add', 'ropeteam', '--', process.execPath, BIN, 'mcp');
  const { stdout } = await run(program, '-p', 'Lead a team.', '--allowedTools', 'mcp__ropeteam');
  expect([stdout.trim(), w.landed('a.txt')]).toEqual(['It has landed.', 'two']);
  expect((await w.status()).members.map(({ agent }) => agent)).toEqual(['guest', 'codex']);
  // The teammate's user has set up the guest server too.
  expect(w.heard.find(({ who }) => who === 'a').all).not.toMatch(/mcp__ropeteam|LeadTeam/);
});

test('the reviewer and the goal evaluator run on an outside agent', async () => {
  const w = await stage(({ who, isFirst, all }) => {
    if (who === 'team-lead') return isFirst && change('a.txt', 'one', 'two');
    return (
      isFirst && [
        read('a.txt'),
        all.includes('The goal:') ? '{"verdict": "met", "reason": "It is two."}' : '{"approve": true}',
      ]
    );
  });
  const { json } = await exits(0, w.begin('claude', '--review', '--reviewer', 'codex', '--goal', 'It is two.'));
  const judges = new Set(w.heard.flatMap(({ who }) => (who === 'team-lead' ? [] : [who])));
  expect([json.outcome, w.landed('a.txt'), judges.size]).toEqual(['done', 'two', 2]);
});
