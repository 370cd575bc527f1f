import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { answer } from '../../src/models/scripted.ts';
import { KEY, world } from '../support/world.ts';
import { DIALECTS } from './dialects.ts';
import { messages, wireOf, wordsOf } from './wires.ts';

/** Steps for a scripted model. Each is spelled in the dialect of whichever agent asks. */
export const team =
  (name, input) =>
  ({ dialect }) => ({ name: dialect.prefix + name, input });
export const read =
  (path) =>
  ({ dialect, folder }) =>
    dialect.read(join(folder, path));
export const edit =
  (path, from, to) =>
  ({ dialect, folder }) =>
    dialect.edit(join(folder, path), from, to);
export const shell =
  (command) =>
  ({ dialect }) =>
    dialect.shell(command);
/** A command that only reads, for which no agent needs to leave a sandbox. */
export const look =
  (command) =>
  ({ dialect }) =>
    (dialect.look ?? dialect.shell)(command);
export const change = (path, from, to) => [read(path), edit(path, from, to)];

/** A command that runs until it is ended, and a look at whether it does. */
export function sleeper() {
  const sleep = `sleep 600.${Math.floor(Math.random() * 1e9)}`;
  const pid = () => spawnSync('pgrep', ['-xf', sleep], { encoding: 'utf8' }).stdout.trim();
  return {
    step: shell(`bash -c "${sleep}; true"`),
    isRunning: () => !!pid(),
    environment: () => readFileSync(`/proc/${pid()}/environ`, 'utf8'),
  };
}

/** The processes that work in a folder or below it. */
export function processesIn(folder) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const isInside = /^\d+$/.test(pid) && readlinkSync(`/proc/${pid}/cwd`).startsWith(folder);
      return isInside ? [{ pid: Number(pid), args: readFileSync(`/proc/${pid}/cmdline`, 'utf8') }] : [];
    } catch {
      return [];
    }
  });
}

/** Whenever `script` returns steps for a member, they replace those that it had left. Each request takes one. */
async function serveModels(script, heard) {
  const steps = new Map();
  const server = createServer(async (request, response) => {
    const wire = wireOf(request.url);
    if (!wire) return response.writeHead(404).end();
    const body = await json(request);
    // Claude Code tries a model's id out before it takes it.
    if (wire === messages && !body.stream) {
      const message = { type: 'message', role: 'assistant', content: [], usage: { input_tokens: 1, output_tokens: 1 } };
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(message));
    }
    const tools = wire.tools(body);
    const all = wordsOf(body);
    let step = 'A title';
    if (tools.length) {
      const who = /You are "([\w.-]+)", on team/.exec(all)?.[1] ?? 'guest';
      const dialect =
        Object.values(DIALECTS).find(({ prefix }) => tools.includes(`${prefix}SendMessage`)) ?? DIALECTS.claude;
      const folder = /Your worktree is (\S+)\. /.exec(all)?.[1];
      const isFirst = !heard.some((each) => each.who === who);
      const now = {
        who,
        all,
        tools,
        wire,
        body,
        dialect,
        folder,
        isFirst,
        at: performance.now(),
        fresh: wire.fresh(body),
        model: body.model ?? request.url,
      };
      heard.push(now);
      const given = script(now);
      if (given) steps.set(who, [given].flat(Infinity));
      step = steps.get(who)?.shift() ?? 'Done.';
      while (typeof step === 'function') step = await step(now);
    }
    if (step.status) {
      const error = { type: step.type ?? 'invalid_request_error', message: step.message };
      return response
        .writeHead(step.status, { 'content-type': 'application/json' })
        .end(JSON.stringify({ type: 'error', error }));
    }
    if (wire === messages) return answer(response, body, [step]);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(wire.answer(step, request.url));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** What a user's home holds once they have pointed each CLI at a model. */
export const homeFiles = (url) => ({
  '.codex/config.toml': `model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
[features]
plugins = false
apps = false
`,
  '.gemini/settings.json': JSON.stringify({
    security: { auth: { selectedType: 'gemini-api-key' } },
    model: { name: 'gemini-2.5-pro' },
    privacy: { usageStatisticsEnabled: false },
  }),
  '.config/opencode/opencode.json': JSON.stringify({
    $schema: 'https://opencode.ai/config.json',
    model: 'scripted/usual',
    enabled_providers: ['scripted'],
    provider: {
      scripted: {
        npm: '@ai-sdk/openai-compatible',
        options: { baseURL: `${url}/v1`, apiKey: KEY },
        models: { usual: { cost: { input: 1, output: 1 }, limit: { context: 200_000, output: 8000 } }, other: {} },
      },
    },
  }),
});

const variables = (url) => ({
  ANTHROPIC_BASE_URL: url,
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  OPENAI_API_KEY: KEY,
  GEMINI_API_KEY: KEY,
  GOOGLE_GEMINI_BASE_URL: url,
  OPENCODE_DISABLE_AUTOUPDATE: '1',
  OPENCODE_DISABLE_MODELS_FETCH: '1',
  OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
  OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
  npm_config_offline: 'true',
  COPILOT_OFFLINE: 'true',
  COPILOT_AUTO_UPDATE: 'false',
  COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
  COPILOT_PROVIDER_API_KEY: KEY,
  COPILOT_MODEL: 'usual-model',
});

/** A world with the five real CLIs on PATH, each pointed at the script. */
export async function stage(script, files = { 'a.txt': 'one\n', 'b.txt': 'one\n' }) {
  if (!process.env.AGENT_CLIS) throw new Error('Run these tests with `npm run test:agents`.');
  const heard = [];
  const url = await serveModels(script, heard);
  const w = await world({ files, env: variables(url) });
  w.put(join(w.env.HOME, '.config/ropeteam/settings.json'), JSON.stringify({ sandbox: 'auto' }));
  w.env.PATH = `${join(process.env.AGENT_CLIS, '.bin')}:${w.env.PATH}`;
  for (const [path, text] of Object.entries(homeFiles(url))) w.put(join(w.env.HOME, path), text);
  const begin = (agent, ...flags) => w.start('run', 'Go.', '--team', 't', '--agent', agent, '--json', ...flags);
  const told = (who = 'team-lead') => heard.flatMap((each) => (each.who === who ? [each.fresh] : [])).join('\n');
  const log = async (name = 't') =>
    (await w.cli('log', name, '--all', '--json')).stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  return { ...w, url, heard, begin, told, log };
}
