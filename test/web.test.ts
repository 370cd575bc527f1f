import { request } from 'node:http';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { MODEL, serve } from './browser/serving.ts';
import { bash, solo, task, update, write } from './support/steps.ts';
import { KEY, until, world } from './support/world.ts';

/** fetch would not send another Host. */
const codeOf = (url, headers, method = 'GET') =>
  new Promise((resolve, reject) => {
    request(url, { headers, method }, (response) => resolve(response.destroy().statusCode))
      .on('error', reject)
      .end();
  });

test('G6: every route and stream needs the token, and a foreign Host or Origin is refused', async () => {
  const web = await serve(await world());
  expect(web.origin).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const { paths } = await web.get('/openapi.json');
  expect(Object.keys(paths)).toEqual(
    expect.arrayContaining(['/api/teams', '/api/teams/{team}/events', '/api/teams/{team}/actions/answer']),
  );
  expect(paths).not.toHaveProperty(['/api/teams/{team}/actions/ExitPlanMode']);
  const authorization = `Bearer ${web.token}`;
  const tries = [
    [{}, 401],
    [{ authorization: `Bearer ${KEY}` }, 401],
    [{ authorization: web.token, origin: web.origin }, 401],
    [{ authorization, host: `rebound.example:${web.port}` }, 403],
    [{ authorization, origin: 'https://other.example' }, 403],
    [{ authorization, origin: 'http://127.0.0.1:1' }, 403],
    [{ authorization, origin: 'null' }, 403],
  ];
  for (const [path, item] of Object.entries({ ...paths, '/api/openapi.json': { get: {} } }))
    for (const method of Object.keys(item)) {
      const codes = await Promise.all(tries.map(([headers]) => codeOf(web.origin + path, headers, method)));
      expect(codes, `${method} ${path}`).toEqual(tries.map(([, code]) => code));
    }
  const tunnel = { authorization, host: 'localhost:9000', origin: 'http://localhost:9000' };
  expect(await codeOf(`${web.origin}/api/teams`, tunnel)).toBe(200);
  expect(await codeOf(web.origin, { host: 'rebound.example' })).toBe(403);
  expect((await fetch(web.origin)).headers.get('content-security-policy')).toContain("default-src 'none'");
});

test('a program starts a job once, answers its request once, and resumes the event stream', async () => {
  const w = await world({ script: solo(bash('touch made'), `The key is ${KEY}.`) });
  const web = await serve(w);
  const job = { objective: 'Go.', team: 't', options: { model: MODEL } };
  const key = { 'idempotency-key': 'job-1' };
  const starts = await Promise.all([1, 2, 3].map(() => web.post('/teams', job, key)));
  expect(starts).toEqual(Array(3).fill({ code: 200, team: 't', text: 'Team t has started.' }));
  expect(await web.post('/teams', { ...job, team: 'u' }, key)).toMatchObject({ code: 422 });
  expect(await web.get('/teams')).toMatchObject([{ team: 't', root: w.repo }]);

  await until(async () => (await web.get('/approvals')).length);
  const answer = (headers) => web.post('/teams/t/actions/answer', { id: 1, approve: true }, headers);
  const first = await answer({ 'idempotency-key': 'yes-1' });
  expect([first.code, await answer({ 'idempotency-key': 'yes-1' })]).toEqual([200, first]);
  expect(await answer()).toEqual({ code: 400, error: 'Request 1 is already approved, by user.' });
  await web.reaches('done');
  expect(await web.get('/teams/t/diff')).toMatchObject([{ path: 'made' }]);

  const { paths } = await web.get('/openapi.json');
  for (const [path, { get }] of Object.entries(paths)) {
    const schema = get?.responses[200].content['application/json']?.schema;
    if (!schema) continue;
    const got = await web.get(
      path.slice(4).replace('{team}', 't').replace('{member}', 'team-lead').replace('{id}', '1'),
    );
    expect(z.fromJSONSchema(schema).parse(got), path).toEqual(got);
    expect(schema.properties ?? schema.items.properties, path).toBeDefined();
  }

  let stream = '';
  const { body } = await web.open('/teams/t/events', { headers: { 'last-event-id': '3' } });
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    stream += text;
    if (/runner\.left.*\nid: \d+\n\n$/.test(stream)) break;
  }
  const sent = [...stream.matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data));
  expect(sent).toEqual((await w.events()).slice(3));

  await web.post('/teams/t/actions/goal', { text: `Hide ${web.token} and ${KEY}.` });
  const seen = JSON.stringify(await Promise.all(['', '/log'].map((path) => web.get(`/teams/t${path}`))));
  expect(seen).toContain('Hide [ropeteam-masked:ROPETEAM_WEB_TOKEN] and [ropeteam-masked:ANTHROPIC_API_KEY].');
  expect([seen.includes(KEY), seen.includes(web.token)]).toEqual([false, false]);

  const refusals = [
    [web.post('/teams', { objective: 'Go.', options: { maxUSD: 1 } }), 400, 'options has no "maxUSD"'],
    [web.post('/teams/t/actions/revise', { maxUSD: 1 }), 400, 'has no "maxUSD"'],
    [web.post('/teams', { objective: 'Go.', folder: 'nowhere' }), 400, 'is not a folder'],
    [web.post('/teams', { objective: 'x'.repeat(1_100_000) }), 413, 'larger than 1 MB'],
    [web.post('/teams/t/actions/answer', { id: 1 }), 400, 'approve is missing'],
    [web.post('/teams/none/actions/stop', {}), 404, 'There is no team "none"'],
  ];
  for (const [refusal, code, cause] of refusals)
    expect(await refusal).toEqual({ code, error: expect.stringContaining(cause) });
});

test('like requests that come at once get a team each', async () => {
  const web = await serve(await world());
  const starts = await Promise.all(
    [1, 2, 3].map(() => web.post('/teams', { objective: 'T', options: { model: MODEL } })),
  );
  expect(starts.map(({ team, error }) => team ?? error).sort()).toEqual(['t', 't-2', 't-3']);
  await until(async () => (await web.get('/teams')).every(({ outcome }) => outcome === 'done'));
});

test("a task's diff shows before it is handed in", async () => {
  const script = solo([task('a'), update(1, { status: 'in_progress' })], write('a.txt', 'x\n'), bash('touch made'));
  const web = await serve(await world({ script }));
  await web.post('/teams', { objective: 'T', options: { model: MODEL, ask: ['Bash'] } });
  await until(async () => (await web.get('/approvals')).length);
  const diff = await web.get('/teams/t/tasks/1/diff');
  await web.post('/teams/t/actions/stop', {});
  expect(diff).toMatchObject([{ path: 'a.txt', added: 1 }]);
});

test('a team and its idempotency key are stored together or not at all', async () => {
  const w = await world();
  const web = await serve(w);
  const db = new DatabaseSync(join(w.env.ROPETEAM_HOME, 'store/ropeteam.db'), { timeout: 10_000 });
  const start = () => web.post('/teams', { objective: 'Go.', team: 't' }, { 'idempotency-key': 'job-1' });
  db.exec("create trigger fault before insert on calls begin select raise(abort, 'fault'); end");
  expect([(await start()).code, await web.get('/teams')]).toEqual([500, []]);
  db.exec('drop trigger fault');
  db.close();
  expect(await start()).toMatchObject({ code: 200, team: 't' });
  await web.reaches('done');
});
