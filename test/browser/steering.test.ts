import { expect, test } from 'vitest';
import { bash, call, never, solo, write } from '../support/steps.ts';
import { exits, until, world } from '../support/world.ts';
import { SIZES } from './chromium.ts';
import { visit } from './pages.ts';
import { MODEL, serve, served } from './serving.ts';

test.for(Object.keys(SIZES))('on a %s: trust and start, raise a limit, pause and resume', async (size) => {
  let isSlow = true;
  const w = await world({
    script: () => (isSlow ? never : 'Finished.'),
    files: { '.claude/settings.json': '{"permissions":{"allow":["Bash(make *)"]}}' },
  });
  const web = await serve(w);
  const { page, sees, follow, push, fits } = await visit(web, size);
  await follow('Start a team');
  const fields = { 'What should it do?': 'Go.', Name: 't', Model: MODEL, 'Limit in dollars': 'lots' };
  for (const [label, text] of Object.entries(fields)) await page.getByLabel(label).fill(text);
  await push('Start');
  await sees('options.maxUsd must be');
  await page.getByLabel('Limit in dollars').fill('0.0001');
  await push('Start');
  await sees('Bash(make *)');
  await fits('start');
  await page.getByLabel('Trust it as it is now').check();
  await push('Start');

  await sees('at a limit');
  await fits('limit');
  await page.getByLabel('Dollars').fill('5');
  await push('Raise and go on');
  await sees('Spend, of $5.00');
  await until(() => w.heard.length);
  await push('Pause');
  await web.reaches('stopped');
  await web.post('/teams/t/actions/SendMessage', { to: 'team-lead', message: 'No hurry.' });
  expect((await w.status()).outcome).toBe('stopped');
  isSlow = false;
  await push('Resume');
  await sees('Finished.');
  await web.reaches('done');

  await follow('Leases');
  await sees('Nobody holds');
  for (const _ of [1, 2]) w.start('lease', 'run', 'staging', '--', 'sleep', '600');
  await sees('1 of 1 in use');
  await sees('waiting');
  await fits('leases');
});

test('a question, a comment and a merge need only the keyboard', async () => {
  const options = [{ label: 'Tabs' }, { label: 'Spaces' }];
  const ask = call('AskUserQuestion', { questions: [{ question: 'Which indent?', options }] });
  const w = await world({ script: solo(ask, write('a.txt', 'one\ntwo\n')) });
  const web = await serve(w);
  await exits(0, w.run('--detach'));
  await until(async () => (await web.get('/approvals')).length);
  const { page, sees, fits } = await visit(web, 'desktop');
  async function tabTo(target) {
    await target.waitFor();
    for (let stops = 0; !(await target.evaluate((element) => element === document.activeElement)); stops++) {
      expect(stops).toBeLessThan(60);
      await page.keyboard.press('Tab');
    }
  }
  async function choose(role, name) {
    await tabTo(page.getByRole(role, { name }));
    await page.keyboard.press('Enter');
  }
  await choose('link', /0 of 0 tasks/);
  await sees('Which indent?');
  await fits('question');
  // With nothing typed, it sends nothing.
  await choose('button', /^Answer$/);
  await choose('button', 'Spaces');
  await web.reaches('done');
  expect(w.told('team-lead')).toMatch(/You asked: Which indent\?.*\n\nSpaces/);

  await choose('link', 'Changes');
  await tabTo(page.getByTitle('Comment on a.txt:1'));
  for (const key of ['ArrowDown', 'Enter']) await page.keyboard.press(key);
  await page.getByRole('textbox', { name: 'Comment' }).waitFor();
  await page.keyboard.type('Say three.');
  await page.keyboard.press('Control+Enter');
  await choose('button', 'Merge');
  await choose('button', 'Yes, merge');
  await sees('Merged 1 file');
  await choose('button', 'Send 1 comment');
  await sees('Task 2 is created.');
  await web.reaches('unfinished');
  expect([w.file('a.txt'), (await w.cli('task', 'show', '2', '--json')).json.description]).toEqual([
    'one\ntwo\n',
    'a.txt:2\n> two\nSay three.',
  ]);
});

test('--web on a run keeps requests waiting for the page, which is locked without its token', async () => {
  const w = await world({ script: solo(bash('touch made')) });
  const web = await served(w.begin('--web'));
  const { page, sees, follow, push } = await visit(web, 'phone', web.origin);
  await sees('This page needs its token.');
  await page.goto(web.address);
  await follow('Inbox (1)');
  await push('Approve');
  expect((await exits(0, web.program)).json.outcome).toBe('done');
  expect(w.landedFiles()).toContain('made');
});

test('a proxy is served once it is named, and bad flags get one line', async () => {
  const w = await world();
  const first = await serve(w);
  const refusals = [
    [['web', '--port', first.port], 'Choose another --port'],
    [['web', '--port', 'x'], '--port must be a whole number'],
    [['web', '--host', ''], '--host is empty'],
    [['web', '--url', 'box'], '--url must be an address'],
    [['run', 'Go.', '--web', '--detach'], 'then run `ropeteam web`'],
  ];
  for (const [args, cause] of refusals)
    expect((await exits(2, w.cli(...args))).stderr.trim().split('\n')).toEqual([expect.stringContaining(cause)]);

  await first.program.signal('SIGTERM');
  const { origin, token, program } = await serve(w, '--port', first.port, '--url', 'https://box.example');
  expect(origin).toBe('https://box.example');
  await until(() => program.output.stdout.split('\n').length > 30);
  const codeWith = async (given) =>
    (await fetch(`${first.origin}/api/teams`, { headers: { origin, authorization: `Bearer ${given}` } })).status;
  expect([await codeWith(token), await codeWith(first.token)]).toEqual([200, 401]);
});

test('a merge takes only the work that is on the page, and a double click does not confirm it', async () => {
  const script = ({ step, fresh }) =>
    step === 0 ? write('a.txt', 'a') : fresh.includes('More.') ? write('b.txt', 'b') : 'Done.';
  const w = await world({ script });
  await exits(0, w.run());
  const web = await serve(w);
  const { page, sees, push, fits } = await visit(web, 'phone');
  await page.goto(`${web.origin}/#/teams/t/changes`);
  await page.getByRole('button', { name: 'Merge' }).dblclick();
  await sees('Merge 1 file into main');
  await sees('A a.txt');
  await fits('merge');
  await page.route('**/api/**', (route) => (route.request().method() === 'GET' ? route.abort() : route.continue()));
  await w.cli('send', 'team-lead', 'More.');
  await exits(0, w.resume());
  await push('Yes, merge');
  await sees('More work has landed');
  expect([w.commits(), w.git('ls-files', '*.txt')]).toEqual([2, '']);

  const { tip } = await web.get('/teams/t');
  const addedCommit = w.git('commit-tree', '-p', tip, '-m', 'My own', `${tip}^{tree}`);
  w.git('branch', '-f', 'ropeteam/t', addedCommit);
  const requestMerge = async (body) => JSON.stringify(await web.post('/teams/t/actions/merge', body));
  expect(await requestMerge({ tip })).toContain('More work has landed');
  expect(await web.get('/teams/t/merge')).toMatchObject({ tip: addedCommit, into: 'main' });
  expect(await requestMerge({ tip: addedCommit, into: 'hotfix' })).toContain('is now on main, not hotfix');
  expect(await requestMerge({ tip: addedCommit, into: 'main' })).toContain('Merged 2 files');
});

test('drafts outlast another line’s click, a slow send and a failed read, and a subagent’s transcript opens', async () => {
  const look = call('Agent', { prompt: 'Look around.' });
  const lead = solo(look, write('a.txt', 'one\ntwo\n'));
  const w = await world({ script: (heard) => (heard.who === 'team-lead' ? lead(heard) : 'Nothing here.') });
  await exits(0, w.run());
  const web = await serve(w);
  const { page, sees, push } = await visit(web, 'desktop');
  await page.goto(`${web.origin}/#/teams/t/members/team-lead.1`);
  await sees('Nothing here.');

  await page.goto(`${web.origin}/#/teams/t/changes`);
  const comment = page.getByRole('textbox', { name: 'Comment' });
  await page.getByTitle('Comment on a.txt:1').click();
  await comment.fill('Half a thought');
  for (const line of [2, 1]) await page.getByTitle(`Comment on a.txt:${line}`).click();
  await expect.poll(() => comment.inputValue()).toBe('Half a thought');

  await page.goto(`${web.origin}/#/teams/t/members/team-lead`);
  const box = page.getByLabel('Message team-lead');
  const hasTyped = Promise.withResolvers<void>();
  await page.route('**/SendMessage', (route) => hasTyped.promise.then(() => route.continue()));
  await box.fill('first');
  await push('Send');
  await box.fill('first second');
  hasTyped.resolve();
  await expect.poll(() => box.inputValue()).toBe(' second');
  await web.reaches('done');

  await page.route('**/api/teams/t', (route) => route.fulfill({ status: 500, json: { error: 'A hiccup.' } }));
  await sees('A hiccup.');
  expect(await box.inputValue()).toBe(' second');
});
