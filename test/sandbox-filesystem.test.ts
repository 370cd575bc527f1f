import { readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stripCredentials } from '../src/guard/sandbox/tool-settings.ts';
import { createShellEnvironment, hasSandbox, LAYOUTS } from './support/sandbox.ts';
import { BIN, exits, startProgram, world } from './support/world.ts';

const SECRET = 'made-up-secret-0123456789';

describe.runIf(hasSandbox)('the sandbox’s filesystem', () => {
  test.for(Object.keys(LAYOUTS))('G11: shows only toolchains and allowed paths, with the checkout %s', async (name) => {
    const env = await createShellEnvironment({ files: { '.gitignore': '.env*\n' }, layout: LAYOUTS[name] });
    const { HOME } = env.env;
    env.writeHomeFiles({
      'notes.txt': SECRET,
      '.local/share/app/token': SECRET,
      '.tool/config.yml': SECRET,
      '.cargo/credentials.toml': SECRET,
      '.cargo/config.toml': `[registry]\ntoken = "${SECRET}"\n[build]\njobs = 1\n`,
      '.tool/bin/first.sh': '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"',
      '.tool/lib/data': 'first\n',
      '.local/share/second/1.0/second.sh': '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/data"',
      '.local/share/second/1.0/data': 'second\n',
      '.local/bin/.keep': '',
      '.npmrc': `deploy=${SECRET}\n${SECRET}\nregistry=https://r.invalid/\n`,
      '.gradle/gradle.properties': `nexusPass=${SECRET}\norg.gradle.jvmargs=-Xmx1g\n`,
      'bin/.env.local': SECRET,
      'bin/api-token.txt': SECRET,
      'bin/.git/config': `[remote "origin"]\nurl = https://${SECRET}@example.invalid/a.git\n`,
      'bin/third.sh': '#!/bin/sh\necho third',
      'checks/layer.sh':
        'mkdir -p ~/.cache/check && test ! -e ~/member && test ! -e ~/.cache/tool && mkdir ~/earlier-check',
      'by-flag/a.txt': 'flag\n',
      'by-flag/denied/b.txt': SECRET,
      'by-rule/a.txt': 'rule\n',
    });
    symlinkSync(join(HOME, '.local/share/second/1.0/second.sh'), join(HOME, '.local/bin/second.sh'));
    env.env.PATH = ['.tool/bin', '.local/bin', 'bin', ''].map((path) => `${join(HOME, path)}:`).join('') + env.env.PATH;
    env.put('.env', SECRET);
    env.put('../other/.env', SECRET);
    const search = `grep -rs ${SECRET.replace('-', '.')} ${env.root} --exclude-dir=scratch; echo searched`;
    const { code, outputs } = await env.runCommands(
      {
        tools: 'first.sh; second.sh; third.sh; cat ~/by-flag/a.txt ~/by-rule/a.txt; grep jobs ~/.cargo/config.toml',
        hidden: () => {
          env.put('.env.later', SECRET);
          return search;
        },
        hint: `cat ${env.repo}/.env`,
        settings: 'cat ~/.npmrc ~/.gradle/gradle.properties',
        install: 'touch ~/.local/bin/tool',
        write: 'mkdir -p ~/.cache/tool && echo kept > ~/.cache/tool/a && touch ~/member result.txt',
        swap: 'mv ~/.local ~/moved || mv ~/.tool ~/moved || cat ~/.cache/tool/a',
      },
      ...['--allow-read', '~/by-flag', '--deny-read', '~/by-flag/denied', '--allow', 'Read(~/by-rule/**)'],
      ...['--check', 'sh "$HOME/checks/layer.sh"'],
    );
    expect(outputs).toEqual({
      tools: 'first\nsecond\nthird\nflag\nrule\njobs = 1',
      hidden: 'searched',
      hint: expect.stringContaining(`--allow-read ${env.repo}/.env`),
      settings: 'registry=https://r.invalid/\norg.gradle.jvmargs=-Xmx1g',
      install: expect.stringContaining('cargo install --root'),
      write: '[no output]',
      swap: expect.stringMatching(/busy\n.*busy\nkept$/),
    });
    expect([code, env.landedFiles().includes('result.txt'), env.has(join(HOME, 'member'))]).toEqual([0, true, false]);
  });

  test('G11: git works without the tokens of its configuration, its logs and its submodules', async () => {
    const env = await createShellEnvironment();
    const url = `https://user:${SECRET}@example.invalid/a.git`;
    const library = await world();
    env.git('-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library.repo, 'library');
    env.commit();
    env.git('remote', 'add', 'origin', url);
    env.git('config', 'http.extraheader', `Authorization: Bearer ${SECRET}`);
    env.git('-C', 'library', 'remote', 'set-url', 'origin', url);
    env.git('update-ref', '-m', `pull ${url}`, 'HEAD', 'HEAD~');
    env.git('reset', '-q', '--hard', 'HEAD@{1}');
    env.put('.git/FETCH_HEAD', url);
    env.writeHomeFiles({
      '.gitconfig': `[url "https://${SECRET}@example.invalid/"]\ninsteadOf = ex:\n[include]\npath = ~/more.config\n`,
      'more.config': '[core]\nexcludesFile = ~/ignore\n',
      ignore: '*.scratch\n',
    });
    const { outputs } = await env.runCommands({
      remotes: 'git remote get-url origin; git -C library remote get-url origin',
      search: `grep -rls made.up.secret ${env.root} | wc -l`,
      status: 'touch a.scratch; git status --short; git log -1 --format=%an; git -C library log -1 --format=%s',
      masked: `echo ${SECRET.slice(0, 4)}''${SECRET.slice(4)}`,
    });
    expect(outputs).toEqual({
      remotes: 'https://example.invalid/a.git\nhttps://example.invalid/a.git',
      search: '0',
      status: 'Sample\nStart',
      masked: expect.stringMatching(/^\[ropeteam-masked:GIT_/),
    });
  });

  test('G6: deny rules bind shells, also through git’s history and a renamed directory', async () => {
    const files = {
      'config/keys (old)/a.txt': SECRET,
      'config/app.pem': `${SECRET}1`,
      'gen/a.js': 'old',
      'edit.sh': 'for file in gen/a.js gen/b.js README.md; do echo new > $file; done',
      'b.js': 'old\n',
    };
    const env = await createShellEnvironment({ files });
    env.put('config/app.pem', `${SECRET}2`);
    env.commit();
    env.git('gc', '-q');
    const { outputs } = await env.runCommands(
      {
        history: 'git log -p --all | grep -c made-up; git cat-file --batch-all-objects --batch | grep -ac made-up',
        rename: 'mv config renamed; grep -rs made-up . | wc -l',
        edit: 'sh edit.sh; cat gen/* README.md',
        diff: 'echo new > b.js; git status --short; git diff',
      },
      ...['--deny', 'Read(*.pem)', '--deny-read', 'config/keys (old)'],
      ...['--deny', 'Edit(gen/**)', '--deny-write', 'README.md'],
    );
    expect(outputs).toEqual({
      history: expect.stringMatching(/^0\n0\n/),
      rename: expect.stringMatching(/busy\n0$/),
      edit: expect.stringMatching(/(Read-only file system\n.*){3}oldsample$/s),
      diff: expect.stringMatching(/^ ?M b\.js\ndiff.*\+new$/s),
    });
    expect([env.landed('config/app.pem'), env.landed('b.js')]).toEqual([`${SECRET}2`, 'new']);
  });

  test('G11: a shared checkout keeps dependencies and build output, and hides its other ignored files', async () => {
    const files = { '.gitignore': '.env*\nnode_modules\ndist\nlocal-data\n*.out\nsettings.yml\n', 'app/a.js': '' };
    const env = await createShellEnvironment({ files });
    for (const path of ['.env', 'app/settings.yml', 'local-data/a']) env.put(path, SECRET);
    for (const path of ['node_modules/a/index.js', 'dist/a.js']) env.put(path, 'built\n');
    env.git('remote', 'add', 'origin', `https://user:${SECRET}@example.invalid/a.git`);
    env.git('worktree', 'add', '-q', '--detach', 'nested');
    env.put('nested/.env', SECRET);
    const { outputs } = await env.runCommands(
      {
        build: 'cat node_modules/a/index.js dist/a.js > a.out; echo again > dist/a.js; git log --format=%s',
        search: () => {
          env.put('.env.later', SECRET);
          return 'cat a.out; mv app moved 2>&-; grep -rls made.up.secret . | wc -l';
        },
        hint: 'cat app/settings.yml',
      },
      ...['--isolation', 'none'],
    );
    expect(outputs).toEqual({
      build: 'Start',
      search: 'built\nbuilt\n0',
      hint: expect.stringContaining(`--allow-read ${env.repo}/app/settings.yml`),
    });
    expect([env.file('dist/a.js'), env.file('.env')]).toEqual(['again\n', SECRET]);
  });

  test('a package cache can be read and added to, and the user’s copy stays as it is', async () => {
    const env = await createShellEnvironment({ files: { 'pom.xml': '' } });
    const directory = join(env.env.HOME, '.m2/repository/a');
    env.writeHomeFiles({ '.m2/repository/a/a.jar': 'jar\n', '.m2/repository/a/metadata.xml': 'old\n' });
    const command = 'cd ~/.m2/repository/a; echo new > metadata.xml; touch b.jar; cat a.jar metadata.xml';
    const { outputs } = await env.runCommands({ command }, '--check', 'true');
    expect([outputs.command, readdirSync(directory), env.file(join(directory, 'metadata.xml'))]).toEqual([
      'jar\nnew',
      ['a.jar', 'metadata.xml'],
      'old\n',
    ]);
  });

  test.for([
    ['builds', 'test ! -e /tmp/out && mkdir /tmp/out ~/installed'],
    ['only installs', 'pip install tool'],
  ])('G4: a check sees what setup left and no earlier check’s output, if setup %s', async ([, setup]) => {
    const env = await createShellEnvironment();
    env.writeHomeFiles({ 'bin/pip.sh': '#!/bin/sh\nmkdir -p /tmp/out ~/installed' });
    symlinkSync('pip.sh', join(env.env.HOME, 'bin/pip'));
    env.env.PATH = `${join(env.env.HOME, 'bin')}:${env.env.PATH}`;
    const check = 'test -z "$PORT" && ls -d /tmp/out ~/installed && mkdir /tmp/a ~/a && touch ~/a/b && chmod 500 ~/a';
    const { code } = await env.runCommands({ edit: 'touch result.txt' }, '--setup', setup, '--check', check);
    expect([code, env.landedFiles()]).toEqual([0, ['README.md', 'result.txt']]);
    env.put('other.txt', '');
    env.commit();
    await exits(0, env.cli('merge', 't'));
    // Without capabilities, root is bound by permission bits as any other user is.
    const argv = ['--dev-bind', '/', '/', '--cap-drop', 'ALL', process.execPath, BIN, 'clean', 't'];
    await exits(0, startProgram('bwrap', argv, { cwd: env.repo, env: env.env }));
    expect(env.has(join(env.env.ROPETEAM_HOME, 'scratch/t'))).toBe(false);
  });

  test('G6: denyHost wins over allowHost', async () => {
    const env = await createShellEnvironment();
    const command = `printf 'CONNECT localhost:1 HTTP/1.1\\r\\n\\r\\n' | socat -t 20 - "TCP:\${HTTP_PROXY#http://},shut-none"`;
    const { outputs } = await env.runCommands({ command }, '--allow-host', 'localhost:1', '--deny-host', 'localhost');
    expect(outputs.command).toMatch(/403.*denyHost/s);
  });
});

test('G6: a restriction that only the sandbox enforces stops a run that has none', async () => {
  const env = await world();
  expect((await exits(2, env.run('--deny-read', 'vault'))).stderr).toMatch(/enforce denyRead \(.*vault\).*is off/);
  const brokenProgram = join(env.root, 'tools/bwrap');
  env.put(`${brokenProgram}.sh`, '#!/bin/sh\necho no user namespaces >&2; exit 1');
  symlinkSync(`${brokenProgram}.sh`, brokenProgram);
  for (const name of ['socat', 'nsenter']) symlinkSync(`${brokenProgram}.sh`, join(dirname(brokenProgram), name));
  env.env.PATH = `${dirname(brokenProgram)}:${env.env.PATH}`;
  const { json } = await exits(4, env.run('--sandbox', 'auto', '--deny-host', 'example.invalid'));
  expect([json.reason, env.heard.length]).toEqual([expect.stringMatching(/enforce denyHost.*no user namespaces/), 0]);
});

test.for([
  ['registry=https://r.invalid/\n//r.invalid/:_authToken=a\n_password = b', 'registry=https://r.invalid/'],
  ['[global]\nindex-url = https://user:a@r.invalid/simple', '[global]\nindex-url = https://r.invalid/simple'],
  ['npmAuthToken: a\n# old: b\nnodeLinker: pnp', 'nodeLinker: pnp'],
  ['[env]\nDATABASE = "a"\n[tools]\nnode = "22"', '[tools]\nnode = "22"'],
  ['<settings><servers>\n<password>a</password>\n</servers><mirrors/></settings>', '<settings><mirrors/></settings>'],
])('stripCredentials keeps only the other settings of %j', ([text, expected]) => {
  expect(stripCredentials(text)).toBe(expected);
});
