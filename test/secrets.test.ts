import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { keepSecret, keysMatching, mask } from '../src/host/environment.ts';
import { runCommand } from '../src/host/processes.ts';
import { clip, oneLine } from '../src/host/text.ts';
import { bash, read, solo, task, update, write } from './support/steps.ts';
import { exits, KEY, world } from './support/world.ts';

const TOKEN = 'dummy-token-for-tests-9876543210';

test('G11: a key reaches no shell, argv, check, request, log or stored byte, and state is owner-only', async () => {
  const calls = [
    bash('env | tr a-z A-Z'),
    read('leak.txt'),
    bash('cat leak.txt'),
    write('leak.txt', 'x'),
    bash('cat leak.txt', { run_in_background: true }),
    bash('ps -ww -o args= -p $$,$PPID --ppid $PPID | tr a-z A-Z'),
    `I saw ${KEY}.`,
  ];
  const w = await world({
    script: solo(calls, `It is ${KEY}`),
    files: { 'leak.txt': KEY },
    env: { GITHUB_TOKEN: TOKEN, NPM_TOKEN: 'passed-on-purpose' },
  });
  const flags = ['--allow', 'Bash', '--pass-env', 'NPM_TOKEN', '--check', 'test -z "$ANTHROPIC_API_KEY$GITHUB_TOKEN"'];
  const { stdout, stderr } = await exits(0, w.run(...flags));
  expect(w.results()[0].text).toContain('NPM_TOKEN=PASSED-ON-PURPOSE');
  expect(w.results()[5].text).toContain('ROPETEAM.JS');
  const placeholder = '[ropeteam-masked:ANTHROPIC_API_KEY]';
  expect(w.results().slice(1, 4)).toMatchObject([
    { text: `1\t${placeholder}` },
    { text: placeholder },
    { isError: true },
  ]);

  const state = readdirSync(w.env.ROPETEAM_HOME, { recursive: true })
    .filter((path) => !path.startsWith('trees/'))
    .map((path) => join(w.env.ROPETEAM_HOME, path));
  const stored = state.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, 'latin1'));
  const all = [stdout, stderr, JSON.stringify(w.heard), ...stored].join().toLowerCase();
  expect([all.includes(KEY), all.includes(TOKEN)]).toEqual([false, false]);
  expect(state.filter((path) => statSync(path).mode & 0o077)).toEqual([]);
});

test('G11: keys are known by how their names end, and an address’s password is masked', () => {
  const keys = [
    'DB_PASS',
    'db_passwd',
    'GITHUB_PAT',
    'SECRET_KEY_BASE',
    'GPG_PASSPHRASE',
    'RAILS_MASTER_KEY',
    'MYSQL_PWD',
  ];
  const others = ['PATH', 'GIT_ASKPASS', 'PASS_RATE', 'COMPAT', 'GIT_CONFIG_KEY_0'];
  const env = {
    ...Object.fromEntries([...keys, ...others].map((name) => [name, 'x'])),
    PWD: '/src',
    PROJECT_PWD: '/src',
  };
  expect(Object.keys(keysMatching(/./, env))).toEqual(keys);
  keepSecret({ DATABASE_URL: 'postgres://app:a-dummy-password@db.test/app' });
  expect(mask('postgres://app:a-dummy-password@db.test/app')).toBe(
    'postgres://app:[ropeteam-masked:DATABASE_URL]@db.test/app',
  );
});

test('G11: no cut through a key leaves a part of it', async () => {
  const key = 'QZ'.repeat(20);
  keepSecret({ CUT_TOKEN: key });
  const printed = async (text, most) =>
    (await runCommand(['printf', '%s', text], { cwd: '/', env: {}, most, timeoutMs: 30_000 })).stdout;
  for (const [before, after] of [
    [20, 500],
    [500, 50],
    [20, 50_000],
    [50_000, 50],
  ]) {
    const text = `${'a'.repeat(before)}${key}${'b'.repeat(after)}`;
    expect([clip(text, 100), oneLine(text, 40), await printed(text, 100)].join()).not.toMatch(/[QZ]/);
  }
});

test('long coloured output keeps its last line', async () => {
  const script = "for n in $(seq 3000); do printf '\\033[32mok\\033[39m\\033[2m\\033[22m\\n'; done; echo THE-FAILURE";
  const { stdout } = await runCommand(['sh', '-c', script], {
    cwd: '/',
    env: { PATH: process.env.PATH },
    most: 4000,
    timeoutMs: 30_000,
  });
  expect(stdout).toMatch(/^ok\n.*left out.*ok\nTHE-FAILURE/s);
});

test('G11: agents’ text cannot steer the terminal', async () => {
  const hostile = 'a\u001b]0;title\u0007\u001b[2J\u009b31m\rb\u202e';
  const w = await world({
    script: solo([task(hostile), update(1, { status: 'failed', result: hostile })], hostile, hostile),
  });
  const outputs = [await w.cli('run', 'Go.')];
  for (const args of [
    ['status'],
    ['report'],
    ['report', '--json'],
    ['log', '--all'],
    ['task', 'list'],
    ['task', 'show', '1'],
  ])
    outputs.push(await w.cli(...args));
  for (const { stdout, stderr } of outputs) {
    expect(stdout).toContain('failed');
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
});

test('G11: a request shows all of its command, and a secret with a quote is masked in JSON too', async () => {
  const secret = 'a "quoted" password';
  const command = 'touch a \u001b]0;x; touch unseen; \u0007';
  const w = await world({ script: solo(bash(command), secret), env: { DB_PASSWORD: secret } });
  await exits(0, w.run('--detach'));
  await expect.poll(async () => (await w.cli('approvals')).stdout).toContain('| touch a \\u{1b}]0;x; touch unseen;');
  await exits(0, w.cli('deny', '1', secret));
  await expect.poll(async () => (await w.status()).outcome).toBe('done');
  expect(JSON.stringify(await w.events())).not.toContain('quoted');
});
