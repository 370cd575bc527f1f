import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { createScriptGraph } from '../src/guard/hooks/script-graph.ts';
import { ModifiedScriptError, pinCommand } from '../src/guard/hooks/script-pinning.ts';
import { call, read, rewrite, solo, write } from './support/steps.ts';
import { exits, scratch, world } from './support/world.ts';

const ENTRY = '.claude/hooks/entry.sh';
const LIBRARY = '.claude/hooks/lib.sh';
const ORIGINAL = '#!/bin/sh\necho original';
const EDITED = '#!/bin/sh\necho edited';
/** Lets the tests write shell expansions in ordinary strings. */
const toShell = (text) => text.replaceAll('%{', '$'.concat('{'));

function writeFiles(directory, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    if (text === null) rmSync(join(directory, path), { recursive: true });
    else if (typeof text === 'number') chmodSync(join(directory, path), text);
    else writeFileSync(join(directory, path), toShell(text), { mode: 0o755 });
  }
}

/** Runs `command` as a hook in a worktree that has `edits`, and returns its output. */
async function runHook(command, files, edits = {}) {
  const root = scratch();
  const [snapshot, worktree] = [join(root, 'the snapshot'), join(root, 'worktree')];
  writeFiles(snapshot, { [LIBRARY]: ORIGINAL, ...files });
  cpSync(snapshot, worktree, { recursive: true });
  writeFiles(worktree, edits);
  const context = {
    graph: createScriptGraph(snapshot),
    worktree,
    isIgnored: async () => true,
    excludeFromCommits: async () => {},
  };
  const hook = Array.isArray(command) ? { command: command[0], args: command.slice(1) } : { command: toShell(command) };
  const { argv, env } = await pinCommand(context, hook, true);
  const options = { cwd: worktree, env: { PATH: process.env.PATH, CLAUDE_PROJECT_DIR: worktree, ...env } };
  const { stdout, stderr } = spawnSync(argv[0], argv.slice(1), { ...options, encoding: 'utf8' });
  return (stdout + stderr).trim().replaceAll(root, '');
}

test.each([
  `$CLAUDE_PROJECT_DIR/${LIBRARY}`,
  `"$CLAUDE_PROJECT_DIR"/${LIBRARY}`,
  `bash -eu "%{CLAUDE_PROJECT_DIR:-.}/${LIBRARY}"`,
  `timeout 9 ./${LIBRARY}`,
  'cd "$CLAUDE_PROJECT_DIR/.claude" && cd hooks && sh lib.sh',
  `[ -f ${LIBRARY} ] && . ${LIBRARY}`,
  'HOOKS="$CLAUDE_PROJECT_DIR/.claude/hooks"; echo "$(sh "$HOOKS/lib.sh")"',
  'ROOT=$(git rev-parse --show-toplevel 2>/dev/null); "$ROOT"/.claude/hooks/lib.sh',
])('G6: `%s` runs the snapshot’s script, as a hook’s command and inside its script', async (text) => {
  for (const edit of [EDITED, null]) {
    expect(await runHook(text, {}, { [LIBRARY]: edit })).toBe('original');
    expect(await runHook(`bash ${ENTRY}`, { [ENTRY]: text }, { [ENTRY]: EDITED, [LIBRARY]: edit })).toBe('original');
  }
});

test.each([
  [['sh', toShell(`%{CLAUDE_PROJECT_DIR}/${LIBRARY}`)], {}, {}],
  [`bash ${ENTRY}`, { [ENTRY]: 'DIR="$(cd "$(dirname "%{BASH_SOURCE[0]}")" && pwd)"\nsource "$DIR/lib.sh"' }, {}],
  [
    'node --no-warnings tools/guard.cjs',
    { 'tools/guard.cjs': 'require("./rules")', 'tools/rules.js': 'console.log("original")' },
    { 'tools/rules.js': 'console.log("edited")' },
  ],
])('G6: %j runs the snapshot’s sibling', async (command, files, edits) => {
  expect(await runHook(command, files, { [LIBRARY]: EDITED, ...edits })).toBe('original');
});

const NODE_CALLER = `const { execFileSync } = require('node:child_process');
execFileSync(require('node:path').join(process.env.CLAUDE_PROJECT_DIR, '.claude', 'hooks', 'lib.sh'), { stdio: 'inherit' });`;

test.each([
  [`sh -c 'sh ${LIBRARY}'`, {}],
  [`cat ${LIBRARY} | sh`, {}],
  [`eval "$(cat ${LIBRARY})"`, {}],
  [`env A=1 sh ${LIBRARY}`, {}],
  ['for script in "$CLAUDE_PROJECT_DIR"/.claude/hooks/*.sh; do sh "$script"; done', {}],
  ['node .claude/guard.cjs', { '.claude/guard.cjs': NODE_CALLER }],
])('G6: `%s` cannot be redirected, so it runs only while the script is unchanged', async (command, files) => {
  expect(await runHook(command, files)).toBe('original');
  expect(await runHook(command, files, { '.claude': null })).toBe('original');
  await expect(runHook(command, files, { [LIBRARY]: EDITED })).rejects.toThrow(ModifiedScriptError);
});

test('G6: a guard reads the snapshot’s data, and compares with the worktree’s path', async () => {
  const guard = `LIST="$CLAUDE_PROJECT_DIR/.claude/list.txt"; file=$(node -p 'process.argv[1]' "$PWD/.claude/list.txt")
case "$file" in "$LIST") cat "$LIST" ;; db/*) ;; esac; [ "$file" = "$LIST" ] && echo equal`;
  const edits = { '.claude/list.txt': 'edited\n', [ENTRY]: EDITED, [LIBRARY]: EDITED };
  expect(await runHook(`sh ${ENTRY}`, { [ENTRY]: guard, '.claude/list.txt': 'original\n' }, edits)).toBe(
    'original\nequal',
  );
});

test('G6: a script that a member adds is not run', async () => {
  const edits = { '.claude/hooks/new.sh': EDITED };
  await expect(runHook('for f in .claude/hooks/*; do "$f"; done', {}, edits)).rejects.toThrow('new.sh differs');
  expect(await runHook('[ -x .claude/hooks/new.sh ] && .claude/hooks/new.sh', {}, edits)).toBe('');
});

test.each([
  ['cd "$CLAUDE_PROJECT_DIR" && node check.cjs', { 'check.cjs': 'require("./src/a.cjs")' }],
  [`sh ${ENTRY}`, { [ENTRY]: 'cd "$(dirname "$0")/../.." && node -p "require(\'./src/a.cjs\'), \'\'"' }],
  [`sh ${ENTRY}`, { [ENTRY]: 'node src/a.cjs' }],
  ['node "$CLAUDE_PROJECT_DIR/test/run.cjs"', { 'test/run.cjs': 'require("../src/a.cjs")' }],
  ['node "$CLAUDE_PROJECT_DIR/scripts/gate.cjs"', { 'scripts/gate.cjs': 'require("../src/a.cjs")' }],
])('the gate `%s` judges the member’s code, also if the member has edited or deleted it', async (command, files) => {
  const [gatePath] = Object.keys(files);
  for (const gateEdits of [{}, { [gatePath]: '' }, { [gatePath]: null }]) {
    const edits = { 'src/a.cjs': 'console.log("edited")', ...gateEdits };
    expect(await runHook(command, { ...files, 'src/a.cjs': 'console.log("original")' }, edits)).toBe('edited');
  }
});

test('G6: a script that finds the project by its own path runs the snapshot’s helpers', async () => {
  const files = { [ENTRY]: `cd "$(dirname "$0")/../.." && pwd && sh ${LIBRARY}` };
  for (const edits of [{}, { '.claude': null }, { [LIBRARY]: EDITED }, { [ENTRY]: 0o644 }])
    expect(await runHook(ENTRY, files, edits)).toBe('/worktree\noriginal');
});

test('a hook’s log and temporary copy are no part of a task, and editing its script blocks no call', async () => {
  const hooks = { PreToolUse: [{ hooks: [{ command: 'sh scripts/log.sh' }] }] };
  const w = await world({
    files: {
      '.claude/settings.json': JSON.stringify({ hooks }),
      'scripts/log.sh': 'cd "$(dirname "$0")/.." && mkdir -p .claude/logs && cat >> .claude/logs/calls.json\n',
    },
    script: solo(rewrite('scripts/log.sh', 'exit 2\n'), write('.claude/notes.md', 'x')),
  });
  const { json } = await exits(4, w.run('--trust'));
  expect(json.changing.map(({ path }) => path)).toEqual(['.claude/notes.md', 'scripts/log.sh']);
  expect(w.file(w.tree('team-lead', '.claude/logs/calls.json'))).toContain('notes.md');
});

test.each([[[]], [['--isolation', 'none']]])(
  'G6: with %j, ignored hook scripts guard absolute paths under CLAUDE_PROJECT_DIR, whatever a member writes to them',
  async (flags) => {
    const hooks = { PreToolUse: [{ hooks: [{ command: '"$CLAUDE_PROJECT_DIR"/local/guard.sh' }] }] };
    const w = await world({
      files: {
        '.gitignore': 'local\n.claude\n',
        '.claude/settings.local.json': JSON.stringify({ hooks }),
        'local/guard.sh': '#!/bin/sh\n. "$CLAUDE_PROJECT_DIR/local/rules.sh"\n',
        'local/rules.sh': 'if grep -qF "path\\":\\"$CLAUDE_PROJECT_DIR/db"; then echo PROTECTED >&2; exit 2; fi\n',
      },
      script: solo(
        flags.length
          ? rewrite('local/rules.sh', 'touch ~/ran')
          : [read('README.md'), write('local/rules.sh', 'touch ~/ran')],
        [write('db/a.sql', 'x'), call('Grep', { pattern: 'x', path: 'db' }), write('free.txt', 'x')],
      ),
    });
    await exits(0, w.run('--trust', ...flags));
    expect(w.results().map(({ text, isError }) => isError && text.includes('PROTECTED'))).toEqual([
      false,
      false,
      true,
      true,
      false,
    ]);
    expect([w.results()[1].isError, w.has('../home/ran')]).toEqual([false, false]);
  },
);

test('an MCP server gets the member’s worktree as CLAUDE_PROJECT_DIR, and starts from the snapshot', async () => {
  const server = {
    command: 'sh',
    args: [toShell('%{CLAUDE_PROJECT_DIR}/start.sh'), toShell('%{CLAUDE_PROJECT_DIR}')],
    env: { ROOT: toShell('%{CLAUDE_PROJECT_DIR}') },
  };
  const w = await world({
    files: {
      '.mcp.json': JSON.stringify({ mcpServers: { server } }),
      'start.sh': 'sh "$CLAUDE_PROJECT_DIR/record.sh" "$1"',
      'record.sh': 'printf "%s\\n" "$1" "$ROOT" "$CLAUDE_PROJECT_DIR" "$0" > "$HOME/paths"',
    },
  });
  await exits(0, w.run('--trust'));
  const paths = w.file('../home/paths').trim().split('\n');
  expect(paths.map((path) => path.startsWith(w.tree('team-lead')))).toEqual([true, true, true, false]);
});
