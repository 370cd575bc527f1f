import { expect, test } from 'vitest';
import { ownFile, range, read, spawn, task, team } from './support/steps.ts';
import { exits, world } from './support/world.ts';

const withoutMarkers = (value) => JSON.stringify(value, (key, inner) => (key === 'cache_control' ? undefined : inner));

test('each request repeats the one before it, teammates share a prefix, and both instruction files are in it', async () => {
  const script = ({ who, step }) =>
    who === 'team-lead'
      ? [[spawn('a', { prompt: 'Look.' }), spawn('b'), 'LEAD-ONLY']][step]
      : step < 3
        ? read('README.md')
        : undefined;
  const w = await world({ script, files: { 'CLAUDE.md': '\uFEFFRULE-ONE\r\nmore', 'AGENTS.md': 'RULE-TWO' } });
  await exits(0, w.run());
  const [a, b] = ['a', 'b'].map((who) => w.of(who).map((heard) => heard.body));
  expect(new Set([...a, ...b].map((body) => JSON.stringify([body.system, body.tools]))).size).toBe(1);
  for (const n of range(3))
    expect(withoutMarkers(a[n].messages)).toContain(withoutMarkers(a[n - 1].messages).slice(0, -1));
  expect(a[0].system[0].text).toMatch(/\nRULE-ONE\nmore[\s\S]*RULE-TWO/);
  expect(JSON.stringify(a.at(-1).messages.at(-1))).toContain('cache_control');
  expect(JSON.stringify(a)).not.toContain('LEAD-ONLY');
});

test('a teammate compacts more than once, and each time gets its brief, task and roster from the store', async () => {
  let reads = 0;
  const script = (heard) => {
    if (!heard.who) return `NOTE-${w.of('').length}`;
    if (heard.who === 'a') return reads++ < 14 ? read('big') : ownFile(1);
    return team([task('one'), task('two', { owner: 'later' }), spawn('a')])(heard);
  };
  const w = await world({ script, files: { big: `${'word '.repeat(200)}\n`.repeat(12) } });
  const { json } = await exits(1, w.run('--context-tokens', '20000'));
  const rebuilt = w
    .of('a')
    .filter((heard) => heard.step === 0)
    .slice(1);
  expect(rebuilt.length).toBeGreaterThan(1);
  for (const [n, { fresh }] of rebuilt.entries()) {
    for (const part of ['Brief for a.', 'team-lead: ', '#2 [pending] two (later)', 'Do one.', `NOTE-${n + 1}`])
      expect(fresh).toContain(part);
  }
  expect(json.usage.requests).toBe(w.heard.length);
  expect(json.tasks[0].status).toBe('completed');
});

test('a provider’s own word that the prompt is too long makes the lead compact', async () => {
  const script = ({ who, step, fresh }) => {
    if (!who) return 'THE-NOTE';
    if (step === 1) return { status: 400, message: 'prompt is too long: 300000 tokens > 200000 maximum' };
    return fresh.includes('THE-NOTE') ? 'Recovered.' : read('README.md');
  };
  const w = await world({ script });
  expect((await exits(0, w.run())).json.summary).toBe('Recovered.');
  expect(w.heard.at(-1).fresh).toMatch(/from="user" kind="brief">\nGo\.[\s\S]*1\tsample/);
});
