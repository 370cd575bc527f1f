import { expect, test } from 'vitest';
import { Outage } from '../src/models/outages.ts';
import { mail, never, ownFile, range, read, spawn, task, team } from './support/steps.ts';
import { exits, until, world } from './support/world.ts';

const busy = ({ who, step }) =>
  who === 'team-lead' ? [range(3).map((n) => spawn(`w${n}`))][step] : step < 12 ? read('README.md') : undefined;

test.each([
  ['--max-tokens', 60_000, ({ inputTokens, outputTokens }) => inputTokens + outputTokens],
  ['--max-usd', 0.07, ({ usd }) => usd],
])('G8: %s is never passed, and resume goes on only with a higher one', async (flag, limit, spent) => {
  const w = await world({ script: busy });
  const { json } = await exits(3, w.run(flag, `${limit}`));
  expect(spent(json.usage)).toBeLessThanOrEqual(limit);
  expect(spent(json.usage)).toBeGreaterThan(limit / 2);
  expect(json.reason).toContain(flag);
  expect(Math.min(...w.heard.map((heard) => heard.body.max_tokens))).toBeLessThan(32_000);
  await exits(3, w.resume());
  const { usage } = (await exits(0, w.resume(flag, `${limit * 100}`))).json;
  expect(usage.requests).toBeGreaterThanOrEqual(w.heard.length);
  expect(spent(usage)).toBeGreaterThan(limit);
});

test('G8: an unpriced model shows as unknown, and an explicit budget for it is refused', async () => {
  const w = await world();
  expect((await exits(2, w.run('--model', 'anthropic/new-model', '--max-usd', '5'))).stderr).toContain(
    'no known price',
  );
  expect((await exits(0, w.run('--model', 'anthropic/new-model'))).json.usage).toMatchObject({
    requests: 1,
    usd: null,
  });
  expect(w.heard[0].body.model).toBe('new-model');
});

test('G7: a member that never stops is paused at --max-turns, until the lead or a higher limit lets it go on', async () => {
  let lets = 1;
  const script = ({ who, step, fresh }) => {
    if (who === 'a') return step < 20 ? read('README.md') : undefined;
    return step === 0 ? spawn('a') : fresh.includes('a is paused') && lets-- ? mail('a', 'Go on.') : undefined;
  };
  const w = await world({ script });
  expect((await exits(3, w.run('--max-turns', '8'))).json.reason).toContain('--max-turns');
  expect(w.of('a')).toHaveLength(16);
  await exits(0, w.resume('--max-turns', '50'));
});

test('--max-minutes pauses a team that is waiting for its model', async () => {
  const w = await world({ script: () => never });
  expect((await exits(3, w.run('--max-minutes', '0.02'))).json.reason).toContain('--max-minutes');
});

test('a 429 pauses every member on the provider until Retry-After, and they go on unaided', async () => {
  let resumesAt = 0;
  const early = [];
  const healthy = team([task('one'), task('two'), spawn('a'), spawn('b')], (id, { step }) =>
    step ? ownFile(id) : read('README.md'),
  );
  const script = async (heard) => {
    if (heard.who === 'a' && !resumesAt) {
      await until(() => w.of('b').length && w.of('team-lead').length === 2);
      resumesAt = Date.now() + 3000;
      return { status: 429, headers: { 'retry-after': '3' } };
    }
    if (Date.now() < resumesAt) early.push(heard.who);
    if (heard.who === 'b' && heard.step === 0) await until(() => running.output.stderr.includes('anthropic is paused'));
    return heard.step === 1 && heard.who !== 'team-lead' ? ownFile(heard.who === 'a' ? 1 : 2) : healthy(heard);
  };
  const w = await world({ script });
  const running = w.begin();
  await exits(0, running);
  expect([early, w.commits()]).toEqual([[], 2]);
  expect((await w.events()).filter((event) => event.type === 'step.waits').map((event) => event.actor)).toEqual(
    expect.arrayContaining(['a', 'b']),
  );
});

test('G7: retries back off, last for minutes, and end', () => {
  const outage = new Outage();
  const waits = [];
  for (let now = 0; outage.failed({ kind: 'transient' }, now); now = outage.until) waits.push(outage.until - now);
  expect(waits.slice(0, 4)).toEqual([500, 1000, 2000, 4000]);
  expect(Math.max(...waits)).toBe(30_000);
  expect(Math.round(outage.until / 60_000)).toBe(15);
});

test('a stream that is cut off is asked again, and counted as unknown', async () => {
  const script = (_, response) => {
    if (w.heard.length === 1) response.writeHead(200, { 'content-type': 'text/event-stream' }).end();
  };
  const w = await world({ script });
  expect((await exits(0, w.run())).json.usage).toMatchObject({ requests: 2, unreported: { requests: 1 } });
});

test.each([
  [401, 'ANTHROPIC_API_KEY'],
  [404, '--model'],
])('a %i from the provider ends the run with the fix, and loses nothing', async (status, fix) => {
  const w = await world({ script: () => (w.heard.length === 1 ? { status } : undefined) });
  expect((await exits(1, w.run())).json.reason).toContain(fix);
  await exits(0, w.resume());
  expect(w.heard[1].fresh).toContain('Go.');
});

test('a teammate whose model is rejected fails alone, and its task goes to another', async () => {
  const works = team([task('one', { owner: 'a' }), spawn('a', { model: 'anthropic/typo' })], ownFile);
  const w = await world({
    script: (heard) =>
      heard.who === 'a' ? { status: 404 } : heard.fresh.includes('a has failed') ? spawn('b') : works(heard),
  });
  expect((await exits(0, w.run())).json.tasks).toMatchObject([{ owner: 'b', status: 'completed' }]);
});
