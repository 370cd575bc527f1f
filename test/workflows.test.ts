import { readFileSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openStore } from '../src/store/store.ts';
import { getTask } from '../src/team/tasks.ts';
import { outside } from './support/outside.ts';
import { bash, call, never, rewrite, solo, write } from './support/steps.ts';
import { BIN, exits, startProgram, until, world } from './support/world.ts';

const ROOT = resolve(import.meta.dirname, '..');
const IMPORTS = "import { agent, approve, args, log, parallel, phase, step } from 'ropeteam';\n";
const NUMBER = JSON.stringify({ type: 'object', properties: { n: { type: 'number' } }, required: ['n'] });
const inDocs = (name) =>
  new RegExp(`// ${name}\n(.*?)\`\`\``, 's').exec(readFileSync(`${ROOT}/docs/workflows.md`, 'utf8'))[1];

async function flow(body, setting = {}) {
  const w = await world(setting);
  const put = (text) => w.put('../flow.ts', IMPORTS + text);
  put(body);
  const begin = (...flags) => w.start('workflow', 'run', '../flow.ts', '--team', 't', '--json', ...flags);
  return { ...w, change: put, begin, run: (...flags) => begin(...flags).ended };
}

test('the script in the docs asks, waits for the person, lands, and repeats nothing', async () => {
  const script = ({ fresh, step }) =>
    fresh.includes('out of date')
      ? 'It is.\n```json\n{"stale": true}\n```'
      : [rewrite('README.md', 'new\n'), 'Done.'][step];
  const w = await world({ script });
  w.put('../triage.js', inDocs('triage.js'));
  const flags = ['--team', 't', '--check', 'test -s README.md', '--args', '{"files":["README.md"]}'];
  expect((await exits(4, w.cli('workflow', 'run', '../triage.js', ...flags))).stdout).toContain('Rewrite README.md?');
  await exits(0, w.cli('approve', '1'));
  const { json } = await exits(0, w.resume());
  expect([json.summary.slice(0, 7), w.landed('README.md'), json.check.tip]).toEqual(['1 stale', 'new', 'green']);
  expect([w.heard.length, json.usage.requests, json.members.map(({ name }) => name)]).toEqual([3, 3, ['script']]);
  expect(w.heard[0].body.tools.filter(({ name }) => /Task|Agent|Send|Ask/.test(name))).toEqual([]);
});

test('a missed schema, doubt and failure are values, and only a step that may land changes anything', async () => {
  const script = ({ body, step }) => {
    const job = /Job (\w+)/.exec(JSON.stringify(body.messages[0]))[1];
    return {
      mends: ['{"n":"one"}', '{"n":1}'][step],
      never: 'Words only.',
      doubts: [write('guess.txt', 'x'), 'UNCERTAIN: two sources'][step],
      breaks: { status: 400, message: 'no such thing' },
      looks: [write('looked.txt', 'x'), '{"n":2}'][step],
    }[job];
  };
  const w = await flow(
    `export default await parallel(['mends', 'never', 'doubts', 'breaks', 'looks'].map((job: string) =>
      agent('Job ' + job, { schema: ${NUMBER}, land: job === 'doubts', retries: job === 'never' ? 1 : 0 })));`,
    { script },
  );
  const { json } = await exits(0, w.run());
  expect(JSON.parse(json.summary)).toEqual([
    { status: 'done', value: { n: 1 }, commit: null },
    { status: 'failed', reason: expect.stringMatching(/2 times.*does not end with JSON/) },
    { status: 'uncertain', reason: 'two sources' },
    { status: 'failed', reason: expect.stringContaining('no such thing') },
    { status: 'done', value: { n: 2 }, commit: null },
  ]);
  expect([w.commits(), json.saved.length, w.heard.length]).toEqual([0, 1, 2 + 6 + 2 + 1 + 2]);
});

test('a script that throws or has changed says where, and keeps its finished steps', async () => {
  const w = await flow("await agent('First');\nawait step('send', () => { throw new Error('no route'); });");
  const { reason } = (await exits(1, w.run())).json;
  expect(reason).toMatch(/^flow.ts failed on line 3, at step "send": no route\. Finished/);
  w.change("await agent('First');\nexport default (await agent('Second')).value;");
  const { json, stderr } = await exits(0, w.resume());
  expect(stderr).toContain('has changed; its finished steps are kept, and it goes on at "Second"');
  expect([json.summary, w.heard.length, json.tasks.map(({ subject }) => subject)]).toEqual([
    'ok',
    2,
    ['First', 'Second'],
  ]);
});

test('a resume logs only what is new, and finds steps under the keys that they were stored with', async () => {
  const w = await flow(
    `phase('One'); log('same');
    await agent('Count.', { schema: ${NUMBER} });
    await approve('Go on?');
    log('same'); log('new');`,
    { script: () => '{"n":1}' },
  );
  await exits(4, w.run());
  await exits(0, w.cli('approve', '1'));
  await exits(0, w.resume());
  const lines = (await w.events()).filter(({ type }) => /^workflow\.(log|phase)/.test(type));
  expect(lines.map(({ text }) => text)).toEqual(['phase: One', 'same', 'same', 'new']);
  const all = await openStore(w.env.ROPETEAM_HOME, { url: w.env.ROPETEAM_DATABASE_URL });
  onTestFinished(() => all.close());
  expect((await getTask(all.team('t'), 1)).key).toBe('agent 272d3f389b3931fa80e60f836e299158 1');
});

test('a step that may land meets the hooks of a teammate and of a lead, and keeps its answer if one stops it', async () => {
  const w = await flow("export default [await agent('Look.'), await agent('Write.', { land: true })];", {
    script: ({ fresh }) => (fresh.includes('NEEDS') ? write(/NEEDS (\w+)/.exec(fresh)[1], 'x') : 'Done.'),
  });
  const needs = (file, then) => [
    { hooks: [{ command: `test -e ${file} || { echo NEEDS ${file} >&2; exit 2; }; ${then}` }] },
  ];
  const hooks = { TeammateIdle: needs('one', ''), Stop: needs('two', `test ! -e one || echo '{"continue": false}'`) };
  w.put('../home/.claude/settings.json', JSON.stringify({ hooks }));
  const { json } = await exits(0, w.run());
  expect(JSON.parse(json.summary).map(({ value }) => value)).toEqual(['Done.', 'Done.']);
  expect([w.of('step-1').length, w.landedFiles()]).toEqual([1, ['README.md', 'one', 'two']]);
});

test('a step that a crash cuts short runs again with the same key, and a shared key spans runs', async () => {
  const w = await flow(`import { appendFileSync, existsSync } from 'node:fs';
    await agent('Once', { key: 'a', shared: true });
    await step('pay', ({ idempotencyKey }) => {
      const isFirst = !existsSync('../keys');
      appendFileSync('../keys', idempotencyKey + ' ');
      if (isFirst) process.kill(process.pid, 'SIGKILL');
    });`);
  w.put('../answers.js', 'export default () => "made up"');
  await w.run();
  await exits(0, w.resume());
  const rehearsal = await exits(0, w.run('--team', 'r', '--scripted', '../answers.js'));
  expect(rehearsal.json.usage.requests).toBe(1);
  await exits(0, w.run('--team', 'u'));
  const [first, again, other] = w.file('../keys').split(' ');
  expect([again === first, other === first, w.heard.length]).toEqual([true, false, 1]);
});

test('G8: the budget and the bound on agents at once hold across steps', async () => {
  const w = await flow("await parallel(Array.from({ length: 30 }, (_, n) => agent('Item ' + n)));");
  const { json } = await exits(3, w.run('--max-tokens', '20000', '--max-teammates', '2'));
  expect(json.usage.inputTokens + json.usage.outputTokens).toBeLessThanOrEqual(20_000);
  expect(json.tasks.filter(({ status }) => status !== 'completed').length).toBeLessThanOrEqual(2);
  const resumed = await exits(0, w.resume('--max-tokens', '9000000'));
  expect([w.heard.length, resumed.json.usage.requests]).toEqual([30, 30]);
});

test('a workflow of Claude Code runs by name, once the folder is trusted', async () => {
  const source = `\uFEFFexport const meta = { name: 'audit', description: 'd', phases: [] }\r
phase('Look')\r
const found = await pipeline(args, (item) => agent('Count ' + item, { schema: ${NUMBER}, label: item }), (r) => r.n)\r
return { found }\r\n`;
  const script = ({ fresh }) => (fresh.includes('Count a') ? '{"n":4}' : 'FAILED: nothing to count');
  const w = await world({ script, files: { '.claude/workflows/audit.js': source } });
  const run = (...flags) => w.cli('workflow', 'run', ...flags, '--args', '["a","b"]', '--json');
  expect((await exits(2, run('audit'))).stderr).toContain('--trust');
  expect((await exits(2, run('audits'))).stderr).toContain('Workflows here: audit.');
  expect(JSON.parse((await exits(0, run('audit', '--trust'))).json.summary)).toEqual({ found: [4, null] });
});

test('the migration example lands each file, and sends back one that still matches', async () => {
  const script = ({ body, step }) => {
    const file = /In the file (.+?), and/.exec(JSON.stringify(body.messages[0]))[1];
    const answers = [rewrite(file, 'fresh()\n'), 'Done.'];
    return (file === 'b.js' ? ['Nothing to do.', ...answers] : answers)[step];
  };
  const w = await world({ script, files: { "a's.js": 'stale()\n', 'b.js': 'stale()\n', 'c.js': 'other()\n' } });
  const args = JSON.stringify({ find: 'stale\\(', change: 'Call fresh.' });
  const { json } = await exits(
    0,
    w.cli('workflow', 'run', `${ROOT}/examples/migration/migrate.ts`, '--team', 't', '--json', '--args', args),
  );
  expect([json.summary, w.landed("a's.js"), w.landed('b.js'), w.commits()]).toEqual([
    '2 of 2 files are migrated.',
    'fresh()',
    'fresh()',
    2,
  ]);
  // Steps that begin together are numbered in any order.
  const withBLast = json.tasks.toSorted((x, y) => x.subject.includes('b.js') - y.subject.includes('b.js'));
  expect([withBLast[2].subject.includes('b.js'), withBLast[1].subject.includes('b.js')]).toEqual([true, false]);
  expect(withBLast.map(({ refusals }) => refusals)).toEqual([0, 0, 1]);
});

test('compare sets one agent against a team from the same base, and the pick is merged', async () => {
  const script = ({ body, step }) => {
    const canSpawn = body.tools.some(({ name }) => name === 'Agent');
    return [write('answer.txt', canSpawn ? 'a\nteam\n' : 'alone\n'), 'Done.'][step];
  };
  const w = await world({ script });
  const { json } = await exits(
    0,
    w.cli('compare', 'Answer.', '--baseline', '--team', 'c', '--check', 'true', '--max-usd', '8', '--json'),
  );
  expect(json.summary).toMatch(
    /c-builtin-alone +done +passes +1 file, \+1 -0 .*\$0.*\nc-builtin-team +done +passes +1 file, \+2 -0/,
  );
  expect((await w.cli('status', 'c-builtin-team', '--json')).json.maxUsd).toBe(4);
  expect((await w.cli('status')).stdout).toMatch(/^Team c is done.*Entrants\n +c-builtin-alone +done/s);
  expect((await exits(2, w.cli('send', 'team-lead', 'Hello.'))).stderr).toContain('A script leads this team');
  for (const command of ['diff', 'merge', 'pr', 'sync'])
    expect((await exits(2, w.cli(command))).stderr).toContain(`c-builtin-alone, c-builtin-team: ropeteam ${command}`);
  await exits(0, w.cli('merge', 'c-builtin-alone'));
  expect(w.file('answer.txt')).toBe('alone\n');
  const { kept } = (await exits(0, w.cli('clean', '--json'))).json;
  expect(kept).toEqual([{ what: 'branch ropeteam/c-builtin-team', why: 'it is not merged' }]);
  expect(w.git('worktree', 'list').split('\n')).toHaveLength(1);
  expect((await exits(2, w.cli('compare', 'Answer.', '--agents', 'builtin,codex'))).stderr).toContain(
    'codex is not installed',
  );
});

test('the program in the docs starts a team, answers it and sees its end', async () => {
  const w = await world({
    script: ({ step }) => [call('Bash', { command: 'rm README.md; curl x' }), 'I was refused.'][step],
  });
  w.put('../start.mjs', inDocs('start.js'));
  w.put('../node_modules/.keep', '');
  symlinkSync(ROOT, `${w.root}/node_modules/ropeteam`);
  const { stdout } = await exits(0, startProgram(process.execPath, ['../start.mjs'], { cwd: w.repo, env: w.env }));
  expect([stdout, w.told('team-lead')]).toEqual(['done\n', expect.stringContaining('Not in this job.')]);
});

test('stop ends a workflow whose step never answers', async () => {
  const w = await flow("await agent('Wait');", { script: () => never });
  const running = w.begin();
  await until(() => w.heard.length);
  await exits(0, w.cli('stop', 't'));
  expect((await exits(130, running)).json.tasks[0].status).toBe('in_progress');
});

test('an outside agent does a step, under the hooks of any team', async () => {
  const w = await outside(({ text }) => ({ say: text.includes('Say why') ? 'Because: {"n":7}' : '{"n":1}' }));
  const sendBack = `grep -q '"stop_hook_active":true' || { echo Say why >&2; exit 2; }`;
  const hooks = { SubagentStop: [{ hooks: [{ type: 'command', command: sendBack }] }] };
  w.put('../home/.claude/settings.json', JSON.stringify({ hooks }));
  w.put('../flow.js', `${IMPORTS}export default () => agent('Count.', { agent: 'fake', schema: ${NUMBER} });`);
  const { json } = await exits(0, w.cli('workflow', 'run', '../flow.js', '--agent', 'fake', '--json'));
  expect(JSON.parse(json.summary).value).toEqual({ n: 7 });
});

test('--review stands between a step and the branch, and a failed step can be tried anew', async () => {
  let isGood = false;
  const script = ({ who, step }) =>
    who.includes('.')
      ? JSON.stringify({ approve: isGood, findings: 'Not so.' })
      : [write('a.txt', 'a\n'), 'Done.'][Math.min(step, 1)];
  const w = await flow("export default (await agent('Write.', { land: true })).status;", { script });
  expect([(await exits(1, w.run('--review'))).json.summary, w.commits()]).toEqual(['failed', 0]);
  isGood = true;
  await exits(0, w.cli('task', 'update', '1', '--status', 'pending'));
  expect([(await exits(0, w.resume())).json.summary, w.landed('a.txt')]).toEqual(['done', 'a']);
});

test('a step that clean takes back is tried anew, in the folder where the run was started', async () => {
  const w = await flow("export default [(await agent('Write.', { land: true })).status, process.cwd()];", {
    script: ({ step }) => (w.heard.length === 2 ? never : [write('a.txt', 'a\n'), 'Done.'][step]),
  });
  const running = w.begin();
  await until(() => w.heard.length === 2);
  await running.signal('SIGKILL');
  await exits(0, w.cli('clean', 't'));
  const elsewhere = startProgram(process.execPath, [BIN, 'resume', 't', '--json'], { cwd: w.root, env: w.env });
  expect([JSON.parse((await exits(0, elsewhere)).json.summary), w.landed('a.txt')]).toEqual([['done', w.repo], 'a']);
});

test('an added task and a sync that conflicts become steps, and a goal is refused', async () => {
  const script = ({ body, step }) => {
    const brief = JSON.stringify(body.messages[0]);
    const text = brief.includes('Take in') ? 'both\n' : 'team\n';
    return [brief.includes('Extra') ? write('extra.txt', 'x\n') : rewrite('README.md', text), 'Done.'][step];
  };
  const w = await flow("await agent('Edit.', { land: true });", { script });
  await exits(0, w.run());
  w.put('README.md', 'mine\n');
  w.commit();
  await exits(0, w.cli('sync', 't'));
  await exits(0, w.cli('task', 'add', 'Extra'));
  expect((await exits(2, w.cli('goal', 'All is well'))).stderr).toContain('is a workflow');
  await exits(0, w.resume());
  expect(JSON.stringify(w.results('step-2'))).toContain('<<<<<<<');
  expect([w.landed('README.md'), w.landed('extra.txt'), w.git('log', 'ropeteam/t..main')]).toEqual(['both', 'x', '']);
});

test('a script cannot end the process under its runner', async () => {
  const w = await flow('process.exit(0);');
  expect((await exits(1, w.run())).json.reason).toMatch(/line 2, .*calls process.exit/);
  w.change("await new Promise(() => setImmediate(() => { throw new Error('late'); }));");
  expect((await exits(1, w.resume())).json.reason).toMatch(/line 2, .*late/);
});

test('compare goes on once its limit is raised, and takes no other team for an entrant', async () => {
  const w = await world();
  const compare = (team, ...flags) => w.cli('compare', 'Answer.', '--runs', '2', '--team', team, '--json', ...flags);
  expect((await exits(3, compare('t', '--max-tokens', '100'))).json.summary).toMatch(/^t-builtin-2: .*--max-tokens/m);
  const { json } = await exits(0, w.resume('--max-tokens', '9000000'));
  expect([json.summary.match(/ done /g).length, w.heard.length]).toEqual([2, 2]);
  await exits(0, w.cli('run', 'Other.', '--team', 'u-builtin-2'));
  expect((await exits(1, compare('u'))).json.reason).toContain('u-builtin-2 exists');
  expect((await exits(0, w.cli('clean'))).stdout).not.toContain('u-builtin-2');
});

test("a comparison's requests are its entrants', each shown with the command that answers it", async () => {
  const w = await world({ script: solo(bash('touch x'), 'Done.') });
  await exits(0, w.cli('compare', 'Answer.', '--runs', '2', '--team', 't', '--ask', 'Bash', '--detach'));
  onTestFinished(() => w.cli('stop'));
  const commands = async () => (await w.cli('approvals')).stdout.match(/approve 1 --team \S+/g);
  await expect.poll(commands).toEqual(['approve 1 --team t-builtin-1', 'approve 1 --team t-builtin-2']);
  expect((await exits(2, w.cli('approve', '1'))).stderr).toContain('ropeteam approve 1 --team TEAM');
  for (const command of await commands()) await exits(0, w.cli(...command.split(' ')));
  await exits(0, w.cli('log', '--follow'));
  expect((await w.status()).outcome).toBe('done');
});

test('a keyed step that is tried anew gets the prompt, check and schema that the script has now', async () => {
  const script = ({ body, step }) =>
    JSON.stringify(body.messages[0]).includes('Job OLD') ? 'FAILED: unclear' : [write('a.txt', 'x'), '{"n":1}'][step];
  const w = await flow("export default await agent('Job OLD', { key: 'k', land: true });", { script });
  await exits(1, w.run());
  w.change(
    `export default await agent('Job NEW', { key: 'k', land: true, check: 'test -s a.txt', schema: ${NUMBER} });`,
  );
  expect((await exits(2, w.cli('task', 'update', '1', '--description', 'x'))).stderr).toContain('Change the script');
  await exits(0, w.cli('task', 'update', '1', '--status', 'pending'));
  expect(JSON.parse((await exits(0, w.resume())).json.summary).value).toEqual({ n: 1 });
  expect((await w.cli('task', 'show', '1')).stdout).toContain('test -s a.txt');
});

test('G4: a workflow whose check fails is not done just because the check has changed', async () => {
  const w = await flow("await agent('Do it', { land: true });", { script: solo(write('a.txt', 'x')) });
  await exits(4, w.run('--check', 'false'));
  await exits(0, w.cli('approve', '1'));
  await exits(1, w.resume());
  expect((await exits(1, w.resume('--check', 'exit 3'))).json.reason).toContain('the check fails');
  await exits(0, w.resume('--check', 'true'));
});

test('a FAILED line that an answer only quotes does not fail its step', async () => {
  const quoting = 'The error was:\n```\nFAILED: main.o\n```\n';
  const answers = {
    mended: `${quoting}It passes now.`,
    stuck: `${quoting}FAILED: no compiler`,
    inline: 'I ran:\n```npm test```\nFAILED: no\n```\nError\n```\nSorry.',
    opening: '```\nFAILED: no\n```\nSorry.',
    fenced: '```\nFAILED: no\n```',
  };
  const w = await flow(
    `export default await parallel(${JSON.stringify(Object.keys(answers))}.map((job) => agent('Job ' + job)));`,
    {
      script: ({ fresh }) => answers[/Job (\w+)/.exec(fresh)[1]],
    },
  );
  expect(JSON.parse((await exits(0, w.run())).json.summary)).toMatchObject([
    { status: 'done' },
    { status: 'failed', reason: 'no compiler' },
    ...Array(3).fill({ status: 'failed' }),
  ]);
});

test('a step that is under way when another throws is finished, and not repeated', async () => {
  const mail = `step('mail', ({ signal }) => {
    appendFileSync('../sent', 'x');
    begun.resolve();
    return new Promise((done) => signal.aborted ? done(1) : signal.addEventListener('abort', () => setTimeout(done, 300)));
  })`;
  const start = "import { appendFileSync } from 'node:fs';\nconst begun = Promise.withResolvers();\n";
  const w = await flow(
    `${start}await parallel([${mail}, step('b', () => begun.promise.then(() => { throw new Error('no'); }))]);`,
  );
  await exits(1, w.run());
  w.change(`${start}await step('mail', () => appendFileSync('../sent', 'x'));`);
  await exits(0, w.resume());
  expect(w.file('../sent')).toBe('x');
});

test('a step is tried as often as its retries allow', async () => {
  const w = await flow("export default await agent('Try', { retries: 2 });", {
    script: () => ({ status: 400, message: 'no' }),
  });
  expect(JSON.parse((await exits(1, w.run())).json.summary).reason).toContain('3 times');
});

test('a shared step is not shared with another machine that has the same path', async () => {
  const w = await flow("export default await step('where', () => process.env.ROPETEAM_HOME, { shared: true });");
  await exits(0, w.run());
  w.env.ROPETEAM_HOME += '-other';
  const { json } = await exits(0, w.cli('workflow', 'run', '../flow.ts', '--team', 'u', '--json'));
  expect(json.summary).toBe(w.env.ROPETEAM_HOME);
});

test('a decision inside a step ends a foreground run with the fix, and does not hang it', async () => {
  const w = await flow("await step('send', () => approve('Go?'));");
  expect((await exits(1, w.run())).json.reason).toContain('approve is called inside step "send"');
});
