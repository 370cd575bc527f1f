import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasSandbox } from './support/sandbox.ts';
import { bash, call, solo, spawn, write } from './support/steps.ts';
import { exits, isRunning, until, world } from './support/world.ts';

const errorsOf = (w, who) => w.results(who).map((result) => result.isError);
const commands = (...lines) => lines.map((line) => bash(line));

async function serve(answer) {
  const server = createServer(answer);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return server.address().port;
}

describe.runIf(hasSandbox)('in the sandbox', () => {
  test('commands run unasked, and write only to the worktree, a private home directory and /tmp', async () => {
    const lines = () =>
      commands(
        'touch own && echo x > /tmp/x',
        'cat /tmp/x',
        `touch ${w.repo}/x`,
        'touch ~/x',
        `touch ${w.repo}/.git/x`,
        'rm .git',
        'touch ../other && ls ../../../store',
      );
    const w = await world({ script: ({ step }) => (step ? undefined : lines()), sandbox: true });
    await exits(0, w.run());
    expect(errorsOf(w)).toEqual([false, false, true, false, true, true, true]);
    expect(w.has(join(w.env.HOME, 'x'))).toBe(false);
    expect([w.landedFiles(), w.git('status', '--porcelain'), w.has(w.tree('other'))]).toEqual([
      ['README.md', 'own'],
      '',
      false,
    ]);
  });

  test('`lease run` is refused, since the store that it would find there is its own', async () => {
    const w = await world({ script: solo(bash('env | grep ^ROPETEAM_')), sandbox: true });
    await exits(0, w.run());
    Object.assign(w.env, parseEnv(w.results()[0].text));
    expect((await exits(2, w.cli('lease', 'run', 'gpu', '--', 'true'))).stderr).toContain('from the sandbox');
  });

  test('G11: the store, credential files, denied files and the runner’s environment cannot be read', async () => {
    const lines = () =>
      commands(
        'cat ~/.ssh/id',
        'cat ~/.npmrc; grep _authToken ~/.npmrc',
        'cat deep/.env',
        'cat private/*',
        `cat ${w.repo}/deep/.env`,
        `cat ${w.env.ROPETEAM_HOME}/store/*`,
        'grep -al ANTHROPIC_API_KEY /proc/*/environ',
      );
    const files = {
      '../home/.ssh/id': 'SECRET',
      '../home/.npmrc': 'fund=false\n//x/:_authToken=SECRET',
      'deep/.env': 'SECRET',
      'private/a': 'SECRET',
    };
    const w = await world({ script: ({ step }) => (step ? undefined : lines()), files, sandbox: true });
    await exits(0, w.run('--deny', 'Read(.env)', '--deny', 'Read(./private/**)'));
    expect(errorsOf(w)).toEqual(lines().map(() => true));
    expect(w.results()[1].text).toContain('fund=false');
    expect(w.told('team-lead')).not.toMatch(/SECRET|SQLite/);
  });

  test('G11: logins that a variable has moved, and a socket in the home folder, are out of reach', async () => {
    const lines = [
      'cat ~/moved/.credentials.json',
      'cat ~/xdg/gh/hosts.yml',
      'cat ~/cluster',
      'socat -u UNIX:$HOME/a.sock -',
    ];
    const files = Object.fromEntries(
      ['moved/.credentials.json', 'xdg/gh/hosts.yml', 'cluster'].map((path) => [`../home/${path}`, 'SECRET']),
    );
    const w = await world({ script: solo(commands(...lines, 'unshare --user true')), files, sandbox: true });
    const at = (path) => join(w.env.HOME, path);
    w.put(at('xdg/ropeteam/settings.json'), '{"sandbox": "required"}');
    Object.assign(w.env, { CLAUDE_CONFIG_DIR: at('moved'), XDG_CONFIG_HOME: at('xdg'), KUBECONFIG: at('cluster') });
    const server = createServer().on('connection', (socket) => socket.end('SECRET'));
    await once(server.listen(at('a.sock')), 'listening');
    onTestFinished(() => server.close());
    await exits(0, w.run());
    expect(errorsOf(w).slice(0, -1)).toEqual(lines.map(() => true));
    expect(w.told('team-lead')).not.toContain('SECRET');
    const canForbid =
      spawnSync('bwrap', ['--unshare-user', '--disable-userns', '--dev-bind', '/', '/', 'true']).status === 0;
    if (canForbid) expect(errorsOf(w).at(-1)).toBe(true);
  });

  test('checks and setup are confined too', async () => {
    const w = await world({ script: solo(write('x', 'x')), sandbox: true });
    const confined = `! touch ${w.repo}/escaped`;
    expect((await exits(0, w.run('--setup', confined, '--check', confined))).json.tasks[0].verdict).toBe('passed');
  });

  test('git shows diffs, and answers a commit in one line', async () => {
    const w = await world({
      script: solo(commands('echo new > README.md; git status --short; git diff; git log -1', 'git commit -am x')),
      sandbox: true,
    });
    await exits(0, w.run());
    expect(w.results()[0].text).toMatch(/M README\.md[\s\S]*\+new[\s\S]*Start/);
    expect(w.results()[1].text).toContain('ropeteam commits for you');
  });

  test('a member reaches its own dev server, and of the machine’s ports only those that are allowed', async () => {
    const [open, closed] = [
      await serve((_, response) => response.end('open')),
      await serve((_, response) => response.end('closed')),
    ];
    const get = (port) => `node -e 'fetch("http://127.0.0.1:${port}").then((r) => r.text()).then(console.log)'`;
    const server = bash(`node -e 'http.createServer((_, r) => r.end("mine")).listen(3000)'`, {
      run_in_background: true,
    });
    const viaProxy = `printf 'CONNECT blocked.invalid:443 HTTP/1.1\\r\\n\\r\\n' | socat -t 20 - "TCP:\${HTTP_PROXY#http://},shut-none"`;
    const w = await world({
      script: solo([server, commands(`until ${get(3000)} 2>/dev/null; do :; done`, get(open), get(closed), viaProxy)]),
      sandbox: true,
    });
    const { json } = await exits(0, w.run('--allow-host', `localhost:${open}`));
    expect(w.results().slice(1)).toMatchObject([
      { text: 'mine' },
      { text: 'open' },
      { isError: true },
      { text: expect.stringContaining('403') },
    ]);
    expect(json.risks.at(-1)).toContain('--allow-host blocked.invalid');
  });

  test('npm installs from the user’s own registry, and tests run', async () => {
    const w = await world({
      script: solo(commands('npm install --no-audit tiny', 'npm test')),
      files: {
        'package.json': '{"scripts":{"test":"node -p \\"require(\'tiny\')\\""}}',
        '.gitignore': 'node_modules',
        '../tiny/package.json': '{"name":"tiny","version":"1.0.0"}',
        '../tiny/index.js': 'module.exports = "TINY"',
      },
      sandbox: true,
    });
    execFileSync('tar', ['czf', 'tiny.tgz', 'tiny'], { cwd: w.root });
    const port = await serve(({ url }, response) => {
      const manifest = {
        name: 'tiny',
        'dist-tags': { latest: '1.0.0' },
        versions: { '1.0.0': { name: 'tiny', version: '1.0.0', dist: { tarball: `${registry}tiny.tgz` } } },
      };
      response.end(url.endsWith('.tgz') ? readFileSync(join(w.root, 'tiny.tgz')) : JSON.stringify(manifest));
    });
    // Another spelling of loopback, which is not among those that skip the proxy.
    const registry = `http://0.0.0.0:${port}/`;
    w.put('../home/.npmrc', `registry=${registry}\nupdate-notifier=false\naudit=false\n`);
    const { json } = await exits(0, w.run());
    expect([errorsOf(w), w.results()[1].text.includes('TINY'), json.tasks[0].verdict]).toEqual([
      [false, false],
      true,
      'passed',
    ]);
  });

  test('G6: a member that awaits its plan, and a read-only subagent, cannot write from a shell', async () => {
    const script = ({ who, step }) =>
      step
        ? undefined
        : who === 'team-lead'
          ? [spawn('a', { requirePlan: true }), call('Agent', { prompt: 'Look.', readOnly: true })]
          : commands('ls', 'touch x');
    const w = await world({ script, sandbox: true });
    await exits(0, w.run('--permission-mode', 'bypassPermissions'));
    expect([errorsOf(w, 'a'), errorsOf(w, 'team-lead.2'), w.commits()]).toEqual([[false, true], [false, true], 0]);
  });

  test('G10: a killed runner takes the sandbox and its relay along', async () => {
    const w = await world({ script: solo(bash('touch started; sleep 600')), sandbox: true });
    const running = w.begin();
    await until(() => w.has(w.tree('team-lead', 'started')));
    const below = (pid) =>
      spawnSync('pgrep', ['-P', `${pid}`], { encoding: 'utf8' })
        .stdout.split('\n')
        .filter(Boolean)
        .flatMap((child) => [child, ...below(child)]);
    const family = below(running.pid);
    process.kill(running.pid, 'SIGKILL');
    expect(family.length).toBeGreaterThan(4);
    await until(() => !family.some(isRunning));
  });
});

test('with no sandbox, commands ask, doctor gives the install line, and `required` stops the run', async () => {
  const w = await world({ script: solo(bash('touch x')), sandbox: true });
  mkdirSync(join(w.root, 'tools'));
  for (const tool of ['git', 'bash', 'grep'])
    symlinkSync(
      execFileSync('sh', ['-c', `command -v ${tool}`], { encoding: 'utf8' }).trim(),
      join(w.root, 'tools', tool),
    );
  w.env.PATH = join(w.root, 'tools');
  expect((await w.cli('doctor')).stdout).toContain('apt-get install bubblewrap socat');
  await exits(4, w.run());
  await exits(0, w.resume('--sandbox', 'auto'));
  expect(w.results()[0].text).toContain('--allow "Bash(touch *)"');
});
