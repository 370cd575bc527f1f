import { expect, test } from 'vitest';
import { write } from './support/steps.ts';
import { exits, world } from './support/world.ts';

const IMPORTS = "import { agent, parallel, pipeline, step } from 'ropeteam';\n";
const META = "export const meta = { name: 'flow' };\n";

/** The prompt `Job NAME` selects the model's answer. */
function answerJob({ body, step }) {
  const job = /Job (\w+)/.exec(JSON.stringify(body.messages[0]))[1];
  if (job === 'fails') return 'FAILED: no input';
  if (job === 'succeeds') return 'Done.';
  return step ? 'Done.' : write(`${job}.txt`, 'x');
}

async function startWorkflow(source: string, ...flags: string[]) {
  const env = await world({ script: answerJob });
  env.put('../flow.js', source);
  return { env, result: await env.cli('workflow', 'run', '../flow.js', '--team', 't', '--json', ...flags) };
}

test('G4: a workflow whose agent steps all failed is unfinished, also after a resume', async () => {
  const { env, result } = await startWorkflow(
    `${IMPORTS}const items = await step('list', () => [1, 2]);
    const answers = await parallel(items.map((item) => agent('Job fails ' + item)));
    export default answers.map(({ status }) => status).join();`,
  );
  const { json } = await exits(1, result);
  expect(json).toMatchObject({ outcome: 'unfinished', summary: 'failed,failed' });
  expect(json.reason).toMatch(/every agent step failed \(task 2(,| and) 3\)/);
  expect((await exits(1, env.resume())).json.reason).toBe(json.reason);
});

test('G4: a failed step that was to land makes the run unfinished until the script reads its status', async () => {
  const source = `${IMPORTS}const answers = await pipeline(['succeeds', 'fails'], (job) => agent('Job ' + job, { land: true }));\n`;
  const { env, result } = await startWorkflow(`${source}export default answers.map(({ value }) => value);`);
  expect((await exits(1, result)).json.reason).toContain('never read the status of 1 failed step (task 2)');
  env.put('../flow.js', `${source}export default answers.map(({ status }) => status);`);
  expect((await exits(0, env.resume())).json.risks).toContain('Task 2 failed. no input');
});

test('a script that recovers from its failures is done, and the report names them', async () => {
  const { result } = await startWorkflow(
    `${IMPORTS}await step('fetch', () => { throw new Error('no route'); }).catch(() => {});
    const answer = await agent('Job fails');
    export default answer.value ?? (await step('fallback', () => 'default'));`,
  );
  const { json } = await exits(0, result);
  expect(json.summary).toBe('default');
  expect(json.risks).toEqual([expect.stringMatching(/^Task 1 \(fetch\) failed.*no route$/), 'Task 2 failed. no input']);
});

test('G4: a Claude Code workflow is unfinished if it gets only null, or if a step’s changes were rejected', async () => {
  const { env, result } = await startWorkflow(
    `${META}return await agent('Job fails');`,
    '--check',
    'test ! -e bad.txt',
  );
  expect((await exits(1, result)).json.reason).toContain('every agent step failed (task 1)');
  env.put('../flow.js', `${META}return await parallel([() => agent('Job bad'), () => agent('Job good')]);`);
  expect((await exits(1, env.resume())).json.reason).toContain('the changes of 1 step were rejected (task 2)');
});

test('G4: a failed task that the user added makes the workflow unfinished', async () => {
  const { env, result } = await startWorkflow(`${IMPORTS}await agent('Job succeeds');`);
  await exits(0, result);
  await exits(0, env.cli('task', 'add', 'Job fails'));
  expect((await exits(1, env.resume())).json.reason).toContain('1 task outside the script failed (task 2)');
});
