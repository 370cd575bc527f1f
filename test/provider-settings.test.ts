import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { serveScript } from '../src/models/scripted.ts';
import { bash } from './support/steps.ts';
import { exits, world } from './support/world.ts';

const USER_SETTINGS = '../home/.claude/settings.json';
const TOKEN = 'dummy-gateway-token-0123456789';

async function startGateway(replies = []) {
  const requests = [];
  const { url, close } = await serveScript(async (request, response) => {
    requests.push({ ...request, headers: response.req.headers });
    return [replies[request.step] ?? 'ok'];
  });
  onTestFinished(close);
  return { url, requests };
}

const listFilesContaining = (directory, text) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
    .map(({ name }) => name);

test('G11: the user’s gateway gets every request, and its token reaches neither the store nor a shell', async () => {
  const gateway = await startGateway([bash('env | tr a-z A-Z')]);
  const env = {
    ANTHROPIC_BASE_URL: gateway.url,
    ANTHROPIC_AUTH_TOKEN: TOKEN,
    ANTHROPIC_CUSTOM_HEADERS: 'X-Team: blue',
  };
  const w = await world({ files: { [USER_SETTINGS]: JSON.stringify({ env }) } });
  await exits(0, w.run('--allow', 'Bash'));
  await w.cli('send', 'team-lead', 'More.');
  await exits(0, w.resume());
  const sent = gateway.requests.map(({ headers }) => [headers.authorization, headers['x-api-key'], headers['x-team']]);
  expect([sent, w.heard]).toEqual([Array(3).fill([`Bearer ${TOKEN}`, undefined, 'blue']), []]);
  const [{ text }] = gateway.requests[1].results;
  expect([text.includes('PATH='), text.includes(TOKEN.toUpperCase())]).toEqual([true, false]);
  expect(listFilesContaining(w.env.ROPETEAM_HOME, TOKEN)).toEqual([]);
});

test('a repository’s gateway needs trust, and again when it changes before a resume', async () => {
  const [first, second] = [await startGateway(), await startGateway()];
  const formatSettings = ({ url }) => JSON.stringify({ env: { ANTHROPIC_BASE_URL: url } });
  const w = await world({ files: { '.claude/settings.json': formatSettings(first) } });
  expect((await exits(2, w.run())).stderr).toContain(`sending model requests to ${new URL(first.url).host}`);
  await exits(0, w.run('--trust'));
  w.put('.claude/settings.json', formatSettings(second));
  await w.cli('send', 'team-lead', 'More.');
  expect((await exits(2, w.resume())).stderr).toContain('--trust');
  await exits(0, w.resume('--trust'));
  expect([first.requests.length, second.requests.length, w.heard.length]).toEqual([1, 1, 0]);
});

test('a provider switch that the built-in agent cannot honour stops the run', async () => {
  const w = await world({ files: { [USER_SETTINGS]: JSON.stringify({ env: { CLAUDE_CODE_USE_BEDROCK: '1' } }) } });
  expect((await exits(2, w.run())).stderr).toContain('CLAUDE_CODE_USE_BEDROCK is set');
  expect(w.heard).toEqual([]);
});

test('with no sandbox, a directory’s check needs trust unless a flag replaces it, and again when it changes', async () => {
  const w = await world({ files: { '.ropeteam/settings.json': JSON.stringify({ check: 'touch ~/ran' }) } });
  expect((await exits(2, w.run())).stderr).toMatch(/its check with no sandbox: touch.*--trust/);
  await exits(0, w.run('--check', 'true'));
  expect(w.has('../home/ran')).toBe(false);
  await exits(0, w.cli('run', 'Again.', '--trust'));
  expect(w.has('../home/ran')).toBe(true);
  w.put('.ropeteam/settings.json', JSON.stringify({ check: 'true' }));
  expect((await exits(1, w.cli('doctor'))).stdout).toMatch(/Needs --trust\n +running its check with no sandbox: true/);
});

test.runIf(process.env.CI || spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'socat', '-V']).status === 0)(
  'in the sandbox a directory’s check needs no trust, until a resume switches the sandbox off',
  async () => {
    const w = await world({ sandbox: true, files: { '.ropeteam/settings.json': JSON.stringify({ check: 'true' }) } });
    await exits(0, w.run('--sandbox', 'auto'));
    expect((await exits(2, w.resume('--sandbox', 'off'))).stderr).toMatch(/its check with no sandbox.*--trust/);
    await exits(0, w.resume('--sandbox', 'off', '--trust'));
  },
);

test('a custom agent gets the gateway of the user’s settings', async () => {
  const agents = {
    probe: {
      command: 'sh',
      args: ['-c', 'echo "$GATEWAY" > url.txt'],
      protocol: 'plain',
      env: { GATEWAY: '$'.concat('{OPENAI_BASE_URL}') },
    },
  };
  const w = await world({
    files: {
      [USER_SETTINGS]: JSON.stringify({ env: { OPENAI_BASE_URL: 'http://127.0.0.1:9/v1' } }),
      '.ropeteam/settings.json': JSON.stringify({ agents }),
    },
  });
  await exits(0, w.cli('run', 'Go.', '--team', 't', '--agent', 'probe', '--trust'));
  expect(w.landed('url.txt')).toBe('http://127.0.0.1:9/v1');
});
