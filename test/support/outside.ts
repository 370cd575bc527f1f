import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { world } from './world.ts';

export const FAKE = join(import.meta.dirname, 'fake-agent.js');

/**
 * A world whose user has the agent `fake` in their settings, and no key. `script` answers each prompt with the moves of
 * fake-agent.js; a function among them is awaited for its move, and the prompt ends when they run out.
 */
export async function outside(script, { faults = [], settings = {}, ...options } = {}) {
  const prompts = [];
  const server = createServer(async (request, response) => {
    const told = await json(request);
    if ('text' in told) {
      const who = told.env.ROPETEAM_MEMBER;
      const prompt = { ...told, who, step: prompts.filter((each) => each.who === who).length, results: [] };
      prompts.push(prompt);
      prompt.moves = [script(prompt) || []].flat(Infinity);
    }
    const prompt = prompts.findLast(({ pid }) => pid === told.pid);
    if ('result' in told) prompt.results.push(told.result);
    let move = null;
    while (!move && prompt.moves.length) {
      move = prompt.moves.shift();
      if (typeof move === 'function') move = await move(prompt);
    }
    response.end(JSON.stringify(move ?? { end: {} }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const w = await world({ ...options, script: options.model });
  if (!options.model) delete w.env.ANTHROPIC_API_KEY;
  const configure = (agents) =>
    w.put(join(w.env.HOME, '.config/ropeteam/settings.json'), JSON.stringify({ sandbox: 'off', agents }));
  configure({ fake: { command: process.execPath, args: [FAKE, url, ...faults], ...settings } });
  const begin = (...flags) => w.start('run', 'Go.', '--team', 't', '--json', ...flags);
  return {
    ...w,
    ...{ url, prompts, configure, begin },
    lead: (...flags) => begin('--agent', 'fake', ...flags),
    promptsOf: (who) => prompts.filter((each) => each.who === who),
  };
}

export const tool = (name, input = {}) => ({ team: [name, input] });
export const command = (line) => ({ ask: { kind: 'execute', rawInput: { command: line } } });
export const inTurn =
  (...answers) =>
  ({ step }) =>
    answers[step];
