import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { bash, complete, rewrite, spawn, task, taskIn, update, write } from '../support/steps.ts';
import { exits, KEY, until, world } from '../support/world.ts';
import { SIZES } from './chromium.ts';
import { visit } from './pages.ts';
import { serve } from './serving.ts';

const PARTS = ['parser', 'store', 'routes', 'search', 'docs'];
const MARKUP = '<img src="/planted" onerror="document.title=1"><script>document.title=1</script>';
const TOKEN = 'a-token-that-outlives-a-restart';
const source = (name) => `export function ${name}(text) {\n  return text.trim();\n}\n`;

/** Five teammates each ask to run a command. A sixth task waits for theirs, and the lead hands review comments to one. */
function script(heard) {
  const { who, step, fresh } = heard;
  const id = taskIn(heard);
  if (who === 'team-lead' && !step)
    return [
      ...PARTS.map((owner) => task(`Write the ${owner}`, { owner })),
      task('Join the parts', { owner: 'docs', blockedBy: ['1', '2', '3', '4'] }),
      ...PARTS.map((name) => spawn(name)),
    ];
  if (who === 'team-lead' && /nobody is moving them on/.test(fresh)) return update(7, { owner: 'docs' });
  if (who === 'team-lead') return `All parts are in. ${MARKUP} ${KEY}`;
  if (!step) return bash(`touch ${who}.stamp`);
  if (step === 1) return [write(`src/${who}.js`, source(who)), complete(PARTS.indexOf(who) + 1)];
  if (id === '6') return [...rewrite('README.md', 'Notes, in five parts.\n'), complete(id)];
  if (id) return [write('REVIEWED.md', 'Addressed.\n'), complete(id)];
  return fresh.includes('Keep it short') ? 'I will keep it short.' : undefined;
}

test.for(Object.keys(SIZES))('on a %s: follow, approve, message, reconnect, comment and merge', async (size) => {
  const w = await world({ script, env: { ROPETEAM_WEB_TOKEN: TOKEN } });
  let web = await serve(w);
  const { page, sees, follow, push, press, fits } = await visit(web, size);
  await sees('No team has run on this machine yet.');
  await sees(`on ${hostname()}`);
  expect(page.url()).not.toContain(TOKEN);

  await exits(0, w.run('--detach', '--check', 'true'));
  await sees('Inbox (5)');
  await sees('0 of 6 tasks');
  await fits('teams');
  await follow(/0 of 6 tasks/);
  await sees(/for your answer to request/);
  await fits('overview');
  await follow(/^parser/);
  await page.getByLabel('Message parser').fill('Keep it short.');
  await push('Send');
  await page.getByLabel('Transcript').getByText('Keep it short.').waitFor();
  await follow('Tasks');
  await sees('waits for 1, 2, 3, 4');
  await fits('board');

  await follow('Inbox');
  const request = (member) => page.getByRole('article').filter({ hasText: `${member}.stamp` });
  await expect.poll(() => page.getByRole('article').count()).toBe(5);
  await fits('inbox');
  await request('store').getByLabel('Note').fill('No stamps here.');
  await push('Deny', request('store'));
  await sees('Inbox (4)');

  // One is answered elsewhere while the server is away. Only those that still wait come back.
  await web.program.signal('SIGTERM');
  await sees('reconnecting');
  const { id } = (await w.cli('approvals', '--json')).json.find(({ member }) => member === 'routes');
  await exits(0, w.cli('approve', id));
  web = await serve(w, '--port', web.port);
  await sees('Inbox (3)');
  for (const member of ['parser', 'search', 'docs']) {
    await push('Approve', request(member));
    await request(member).waitFor({ state: 'detached' });
  }
  await sees('Nothing is waiting for you.');
  await web.reaches('done');
  expect(w.told('store')).toContain('No stamps here.');
  expect(w.told('parser')).toContain('Keep it short.');
  expect(w.landedFiles().filter((path) => path.endsWith('.stamp'))).toHaveLength(4);

  await follow('Teams');
  await follow(/6 of 6 tasks/);
  await sees(`${MARKUP} [ropeteam-masked:ANTHROPIC_API_KEY]`);
  await follow(/^team-lead/);
  await page.getByLabel('Transcript').getByText(MARKUP).first().waitFor();
  expect(await page.locator('main img, main script').count()).toBe(0);
  expect(await page.content()).not.toContain(KEY);
  await follow('Overview');
  await follow(/^parser/);
  await sees('Write src/parser.js');
  await fits('transcript');
  for (const [tab, sight] of [
    ['Mail', 'delivered'],
    ['Timeline', /waiting for an answer · 2 landings/],
    ['Log', /landed as/],
    ['Graph', '#6 Join the parts'],
  ]) {
    await follow(tab);
    await sees(sight);
    await fits(tab.toLowerCase());
  }
  await follow(/#1 Write the parser/);
  await sees('export function parser(text) {');
  await sees('Do Write the parser.');
  expect(await page.getByText('export function').count()).toBe(1);
  await fits('task');

  await follow('Changes');
  await press(page.getByTitle('Comment on src/parser.js:2'));
  await page.getByRole('textbox', { name: 'Comment' }).fill('Handle null too.');
  await push('Add comment');
  await page.reload();
  await sees('Handle null too.');
  await page.getByText('Handle null too.').scrollIntoViewIfNeeded();
  await fits('changes');
  await push('Send 1 comment to the team');
  await sees('REVIEWED.md');
  expect(PARTS.map(w.told).join()).toMatch(/src\/parser\.js:2\n.*return text\.trim\(\);\nHandle null too\./);
  await until(async () => (await w.status()).outcome === 'done');

  await push('Merge');
  await sees('This changes the files in');
  expect(w.has('REVIEWED.md')).toBe(false);
  await push('Yes, merge');
  await page.getByText('merged', { exact: true }).waitFor();
  expect([w.file('REVIEWED.md'), w.file('src/parser.js')]).toEqual(['Addressed.\n', source('parser')]);

  await follow('Figures');
  await page.getByLabel('By').selectOption('model');
  await expect.poll(() => page.getByLabel('Tasks landed').innerText()).toMatch(/claude-haiku-4-5\s+7$/);
  await fits('figures');
});
