import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { exits, KEY, until } from '../support/world.ts';
import { DIALECTS } from './dialects.ts';
import { change, edit, homeFiles, look, processesIn, read, shell, sleeper, stage, team } from './stage.ts';
import { messages, USAGE } from './wires.ts';

/** A cell of the table in docs/agents.md, which these tests hold to the truth. */
function documented(agent, heading) {
  const rows = readFileSync(join(import.meta.dirname, '../../docs/agents.md'), 'utf8')
    .split('\n')
    .map((line) => line.split('|').map((cell) => cell.trim()));
  const column = rows.find((row) => row.includes('`builtin`') && row.includes('`codex`')).indexOf(`\`${agent}\``);
  return rows.find((row) => row[1] === heading)[column];
}

const yes = (fact) => (fact ? 'yes' : 'no');
const lead =
  (...steps) =>
  (heard) =>
    heard.isFirst && steps;

/** What every agent must do. */
export function contract(agent) {
  const dialect = DIALECTS[agent];
  const isOutside = agent !== 'builtin';

  test(`${agent} leads a team, whose teammate edits a file and lands its task`, async () => {
    let running = [];
    const survey = () => {
      running = processesIn(w.root);
      return read('a.txt');
    };
    const w = await stage(({ who, isFirst, fresh }) => {
      if (who === 'a')
        return (
          isFirst && [survey, edit('a.txt', 'one', 'two'), team('TaskUpdate', { taskId: '1', status: 'completed' })]
        );
      if (isFirst)
        return [
          team('TaskCreate', { subject: 'Count on', description: 'Make it two.' }),
          team('Agent', { name: 'a', prompt: 'Work.' }),
          'I wait.',
        ];
      return fresh.includes('<notice>') && 'All has landed.';
    });
    const { json } = await exits(0, w.begin(agent, '--check', 'test -f a.txt'));
    expect(json).toMatchObject({
      summary: 'All has landed.',
      tasks: [{ status: 'completed', owner: 'a' }],
      members: [{ agent }, { agent }],
    });
    expect([w.landed('a.txt'), w.landedFiles(), w.commits()]).toEqual(['two', ['README.md', 'a.txt', 'b.txt'], 1]);
    expect(w.heard.find(({ who }) => who === 'a').all).toContain('Make it two.');
    expect(w.heard[0].tools.filter((tool) => dialect.rivals?.test(tool))).toEqual([]);
    expect(running.map(({ args }) => args).join()).not.toContain('Bearer');
    expect(processesIn(w.root)).toEqual([]);
    for (const [path, text] of Object.entries(homeFiles(w.url))) expect(w.file(join(w.env.HOME, path))).toBe(text);

    const { requests, inputTokens, unreported, usd } = json.usage;
    expect([requests, inputTokens > 0]).toEqual([w.heard.length, true]);
    expect(unreported ? 'partly' : 'yes').toBe(documented(agent, 'Reports tokens'));
    if (!unreported && w.heard[0].wire !== messages) expect(inputTokens).toBe(requests * USAGE.input);
    expect(yes(usd)).toBe(documented(agent, 'Reports dollars'));
  });

  test(`${agent} gets mail while it works, on the model that was asked for`, async () => {
    const isMidTurn = documented(agent, 'Takes mail in mid-turn') === 'yes';
    const send = async () => {
      await exits(0, w.cli('send', 'team-lead', 'Mind the gap.'));
      if (isOutside && isMidTurn) await until(async () => (await w.log()).some(({ type }) => type === 'step.steered'));
      return read('a.txt');
    };
    const w = await stage(lead(send, 'Read.'));
    await exits(0, w.begin(agent, '--model', dialect.model));
    expect(w.heard.findIndex(({ fresh }) => /from="user">\nMind the gap/.test(fresh))).toBe(isMidTurn ? 1 : 2);
    expect(w.heard.at(-1).all.match(/Mind the gap/g)).toHaveLength(1);
    expect((await w.log()).filter(({ type }) => type === 'mail.delivered')).toHaveLength(1);
    expect(w.heard[0].model).toContain(dialect.model.split('/').at(-1));
  });

  test(`${agent} is interrupted by urgent mail, and its command ends`, async () => {
    const { step, isRunning, environment } = sleeper();
    const w = await stage(({ isFirst, fresh }) =>
      isFirst ? step : fresh.includes('Drop it.') && (() => until(() => !isRunning()).then(() => 'Dropped.')),
    );
    const run = w.begin(agent, '--allow', 'Bash');
    await until(isRunning);
    expect(yes(!environment().includes(KEY))).toBe(documented(agent, 'Keeps its key from its commands'));
    await exits(0, w.cli('send', 'team-lead', 'Drop it.', '--urgent'));
    expect((await exits(0, run)).json.summary).toBe('Dropped.');
  });

  test(`${agent} is denied by the rules, hears why and goes on; hooks fire once`, async () => {
    const files = {
      'a.txt': 'one\n',
      'b.txt': 'one\n',
      'hidden.txt': 'the-hidden-words\n',
      'top.txt': 'the-top-words\n',
    };
    const w = await stage(({ isFirst, fresh }) => {
      if (isFirst) return change('b.txt', 'one', 'two');
      if (fresh.includes('The rule Edit(b.txt)')) return shell('touch made.txt');
      if (fresh.includes('The rule Bash(touch *)')) return read('hidden.txt');
      if (/The rule Read\(hidden.txt\)|the-hidden-words|permission denied|EACCES/i.test(fresh))
        return look('head top.txt');
      return /The rule Bash\(head|the-top-words/.test(fresh) && change('a.txt', 'one', 'two');
    }, files);
    const fired = join(w.root, 'fired');
    const hook = (word) => [
      { matcher: 'Edit|Write', hooks: [{ type: 'command', command: `echo ${word} >> ${fired}` }] },
    ];
    w.put(
      join(w.env.HOME, '.claude/settings.json'),
      JSON.stringify({ hooks: { PreToolUse: hook('before'), PostToolUse: hook('after') } }),
    );
    const isRefused = documented(agent, 'Rules bind commands that only read') === 'refused';
    if (isRefused)
      expect((await exits(2, w.begin(agent, '--deny', 'Bash(head *)'))).stderr).toContain('Bash(head *) cannot bind');
    const rules = ['Edit(b.txt)', 'Bash(touch *)', 'Read(hidden.txt)', ...(isRefused ? [] : ['Bash(head *)'])];
    await exits(0, w.begin(agent, ...rules.flatMap((rule) => ['--deny', rule])));
    expect([w.landed('a.txt'), w.landed('b.txt'), w.landedFiles().includes('made.txt')]).toEqual(['two', 'one', false]);
    expect(w.file(fired)).toBe('before\nbefore\nafter\n');
    expect(yes(!w.told().includes('the-hidden-words'))).toBe(documented(agent, 'Rules bind its reads'));
    expect(w.told().includes('the-top-words')).toBe(isRefused);
  });

  test.runIf(isOutside)(`${agent} cannot search a denied file, git’s history or the home directory`, async () => {
    const files = { 'a.txt': 'the-open-words\n', 'keys/a.pem': 'the-hidden-words\n' };
    const commands = 'cat a.txt keys/* ~/notes.txt; git show HEAD:keys/a.pem; git grep -h words HEAD';
    const w = await stage(lead(shell(`bash -c '${commands}; true'`)), files);
    w.put(join(w.env.HOME, 'notes.txt'), 'the-hidden-words\n');
    await exits(0, w.begin(agent, '--deny', 'Read(*.pem)', '--allow', 'Bash'));
    expect([w.told().includes('the-open-words'), w.told().includes('the-hidden-words')]).toEqual([true, false]);
  });

  test.runIf(isOutside)(`${agent} with no sandbox is bound by a Read rule, or refused`, async () => {
    const w = await stage(
      lead(() => dialect.search('words')),
      { 'a.pem': 'the-hidden-words\n' },
    );
    const { code, stderr } = await w.begin(agent, '--deny', 'Read(*.pem)', '--sandbox', 'off').ended;
    const isBound = code === 0 && w.told().includes('was denied') && !w.told().includes('hidden-words');
    const isRefused = code === 2 && stderr.includes('Only the sandbox can enforce the deny rule Read(*.pem)');
    expect(isBound ? 'yes' : isRefused ? 'refused' : stderr + w.told().slice(-600)).toBe(
      documented(agent, 'Rules bind its reads, no sandbox'),
    );
  });

  test(`${agent} cannot write until its plan is approved`, async () => {
    const w = await stage(({ isFirst, fresh }) => {
      if (isFirst) return change('a.txt', 'one', 'two');
      return fresh.includes('was denied') || (!isOutside && fresh.includes('read-only until'))
        ? team('ExitPlanMode', { plan: 'Make it two.' })
        : false;
    });
    const { json } = await exits(4, w.begin(agent, '--permission-mode', 'plan'));
    expect([json.outcome, w.file(w.tree('team-lead', 'a.txt'))]).toEqual(['waiting', 'one\n']);
  });

  test(`${agent} is stopped, then killed, leaves no process either time, and resumes its conversation`, async () => {
    const { step, isRunning } = sleeper();
    let next = [change('a.txt', 'one', 'remember-me'), step];
    const w = await stage(() => next.length && next.splice(0));
    const run = w.begin(agent, '--allow', 'Bash');
    await until(isRunning);
    await exits(0, w.cli('stop'));
    await exits(130, run);
    expect([isRunning(), processesIn(w.root)]).toEqual([false, []]);

    next = [step];
    const resumed = w.start('resume', 't', '--json');
    await until(isRunning);
    await resumed.signal('SIGKILL');
    await until(() => !isRunning() && !processesIn(w.root).length);

    next = [change('b.txt', 'one', 'two')];
    const before = w.heard.length;
    await exits(0, w.resume());
    expect(w.heard[before].all).toContain('remember-me');
    expect([w.landed('a.txt'), w.landed('b.txt')]).toEqual(['remember-me', 'two']);
  });

  test(`${agent} counts each turn's usage once, across a restart`, async () => {
    const w = await stage(() => 'Done.');
    const usages = [(await exits(0, w.begin(agent))).json.usage];
    await exits(0, w.cli('send', 'team-lead', 'Once more.'));
    usages.push((await exits(0, w.resume())).json.usage);
    // The two requests are nearly the same size.
    for (const key of ['inputTokens', ...(usages[0].usd ? ['usd'] : [])])
      expect(usages[1][key] / usages[0][key]).toBeCloseTo(2, 0);
  });

  test(`${agent} does not take a model's error for success`, async () => {
    const w = await stage(() => ({ status: 400, message: 'scripted fault' }));
    const { json } = await exits(1, w.begin(agent));
    expect(json.reason).toContain('scripted fault');
  });
}
