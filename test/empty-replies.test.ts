import { expect, test } from 'vitest';
import { inTurn, outside } from './support/outside.ts';
import { write } from './support/steps.ts';
import { exits, world } from './support/world.ts';

test('G7: only empty replies end the run unfinished, and an empty reply after work costs no extra request', async () => {
  const replies = [[], ' \n', [], [], write('a.txt', 'x'), []];
  const env = await world({ script: () => replies.shift() });
  const { json } = await exits(1, env.run());
  expect(json).toMatchObject({ outcome: 'unfinished', reason: expect.stringContaining('3 empty replies') });
  expect(env.heard).toHaveLength(3);
  await exits(0, env.resume());
  expect([env.heard.length, env.landed('a.txt')]).toEqual([6, 'x']);
});

test('G7: an external agent that only gives empty replies ends the run unfinished', async () => {
  const env = await outside(inTurn([], [], [], { say: 'Done.' }));
  const { json } = await exits(1, env.lead());
  expect([json.reason, env.prompts.length]).toEqual([expect.stringContaining('3 empty replies'), 3]);
  expect((await exits(0, env.resume())).json.summary).toBe('Done.');
});
