import { readdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { readLeads } from '../examples/crm-enrichment/leads.js';
import answer from '../examples/crm-enrichment/scripted.js';
import { never } from './support/steps.ts';
import { exits, scratch, world } from './support/world.ts';

const EXAMPLE = resolve(import.meta.dirname, '../examples/crm-enrichment');
const copying = ({ fresh }) => JSON.stringify(answer(fresh));
const RUN = ['workflow', 'run', `${EXAMPLE}/enrich.js`, '--team', 't', '--json'];
const RESULT = `\uFEFFcompany,domain,state,industry,industry source,employees,employees source,country,country source,note
Alder Tools,alder.example,accepted,hand tools,about.txt,120,about.txt,Germany,about.txt,
Birch Freight,birch.example,accepted,logistics,about.txt,400,registry.txt,Canada,registry.txt,
Cedar Labs,cedar.example,accepted,water testing,about.txt,,,Kenya,about.txt,
Dogwood Café,dogwood.example,awaiting sources,,,,,,,
`;

test('with no key, the same lead twice gives one write, and sources that disagree go to a person', async () => {
  const w = await world({ repository: false, env: { ANTHROPIC_API_KEY: '' } });
  const { json, stderr } = await exits(4, w.cli(...RUN, '--scripted', `${EXAMPLE}/scripted.js`));
  expect([json.reason, stderr]).toEqual([
    expect.stringContaining('disagree on employees'),
    expect.stringContaining('the model is scripted'),
  ]);
  expect(readdirSync(`${w.repo}/enriched/crm`)).toEqual(['alder.example.json', 'cedar.example.json']);
  await exits(0, w.cli('approve', '1', 'Trust Registry.txt'));
  const { tasks } = (await exits(0, w.resume())).json;
  expect(tasks.filter(({ subject }) => subject.includes('alder')).length).toBe(2);
  expect([w.file('enriched/leads.csv'), w.heard.length]).toEqual([RESULT, 0]);
});

test('a note that names both sources leaves the disputed field empty', async () => {
  const w = await world({
    script: copying,
    repository: false,
    files: { 'in.csv': 'Company,Domain\nB,birch.example\n' },
  });
  await exits(4, w.cli(...RUN, '--args', '{"leads":"in.csv"}'));
  await exits(0, w.cli('approve', '1', 'Not about.txt, but registry.txt'));
  await exits(0, w.resume());
  expect(w.file('enriched/leads.csv')).toContain('logistics,about.txt,,,Canada');
});

test('a worker that times out is tried three times, and the output carries no formula', async () => {
  const w = await world({ script: () => never, files: { 'in.csv': 'Company,Domain\n=1+1,cedar.example\n' } });
  const { json } = await exits(1, w.cli(...RUN, '--args', '{"leads":"in.csv","timeoutSeconds":0.3}'));
  expect(w.file('enriched/leads.csv')).toMatch(/\n'=1\+1,cedar.example,failed,.*tried 3 times.*timed out after 0.3 s/);
  expect([json.summary.slice(0, 8), w.has('enriched/crm')]).toEqual(['1 failed', false]);
});

test('killed at every step, it still ends with the same result, and pays for no answer twice', async () => {
  const w = await world({ script: copying });
  // Kills the run right after its nth commit that creates or completes a step, or asks the person.
  w.put(
    '../kill.mjs',
    `import { DatabaseSync } from 'node:sqlite';
    const { exec } = DatabaseSync.prototype;
    const { prepare } = DatabaseSync.prototype;
    let first;
    function look(db) {
      const { n } = prepare.call(db, "select count(*) n from events where type in ('task.created', 'task.completed', 'approval.asked')").get();
      first ??= n;
      if (n > first) process.kill(process.pid, 'SIGKILL');
    }
    DatabaseSync.prototype.exec = function (sql) { exec.call(this, sql); if (/^commit/i.test(sql)) look(this); };
    DatabaseSync.prototype.prepare = function (sql) {
      const statement = prepare.call(this, sql);
      for (const how of /^commit/i.test(sql) ? ['run', 'all'] : []) {
        const call = statement[how].bind(statement);
        statement[how] = (...values) => [call(...values), look(this)][0];
      }
      return statement;
    };`,
  );
  w.env.NODE_OPTIONS = `--import ${w.root}/kill.mjs`;
  let kills = 0;
  for (let { code } = await w.cli(...RUN); code !== 0; { code } = await w.resume()) {
    if (code === 4) await exits(0, w.cli('approve', '1', 'registry.txt'));
    else expect([code, ++kills < 30]).toEqual([null, true]);
  }
  const events = await w.events();
  const paid = events.filter(({ type, data }) => type === 'step.request' && data.usage !== 'unknown');
  expect([kills, paid.length, w.file('enriched/leads.csv')]).toEqual([15, 3, RESULT]);
  expect(readdirSync(`${w.repo}/enriched/crm`).length).toBe(3);
}, 120_000);

test.each([
  ['a byte-order mark and CRLF', '\uFEFFCompany,Domain\r\n"Café, Ltd",a.example\r\n'],
  [
    'semicolons, a title and blank rows',
    'sep=;\nLeads, May;\n\n DOMAIN ;company\n;\nHTTP://www.A.example/x;Café, Ltd\n\n',
  ],
  ['the column names of a CRM’s export', 'Account Name,Company Domain Name\n"Café, Ltd",a.example\n'],
  ['quoted cells between semicolons', '"Company";"Domain"\n"Café, Ltd";"a.example"\n'],
  ['UTF-16 with tabs', Buffer.from('\uFEFFCompany\tWebsite\r\nCafé, Ltd\ta.example\r\n', 'utf16le')],
])('leads are read with %s', (_, content) => {
  const file = join(scratch(), 'leads.csv');
  writeFileSync(file, content);
  expect(readLeads(file)).toEqual([{ company: 'Café, Ltd', domain: 'a.example' }]);
});
