import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { never, range, spawn } from './support/steps.ts';
import { TEAM_FLAGS, terminalWorld } from './support/terminal.ts';
import { BIN, KEY, until } from './support/world.ts';

const NAMES = range(8).map((n) => `mate${n}`);

test('eight teammates get tmux panes that can be typed into, in a window of their own, whatever the shell and indexes', async () => {
  const w = await terminalWorld({
    folder: "it's a repo",
    script({ who, step, fresh }) {
      if (who === 'team-lead') return step === 0 ? NAMES.map((name) => spawn(name)) : 'Noted.';
      return fresh.includes('Are you there') ? `${who} is here.` : `${who} is ready.`;
    },
  });
  for (const rc of ['.bashrc', '.profile']) writeFileSync(join(w.env.HOME, rc), 'sleep 600\n');
  const settings = join(w.root, 'tmux.conf');
  writeFileSync(settings, 'set -g base-index 3\nset -g pane-base-index 7\nset -g default-shell /bin/bash\n');
  // The server has neither the key nor the state folder, as one that was started long before would not.
  const env = { PATH: w.env.PATH, HOME: w.env.HOME, LANG: 'C.UTF-8' };
  const tmux = (...args) =>
    execFileSync('tmux', ['-S', join(w.root, 'tmux'), '-f', settings, ...args], {
      env,
      cwd: w.repo,
      encoding: 'utf8',
    }).trim();
  const panes = () =>
    tmux('list-panes', '-a', '-F', '#{pane_id}|#{pane_title}|#{window_name}|#{window_active}|#{pane_start_command}')
      .split('\n')
      .map((line) => line.split('|'))
      .map(([id, title, window, active, command]) => ({ id, title, window, isActive: active === '1', command }));
  const shows = (id, text) => expect.poll(() => tmux('capture-pane', '-p', '-t', id), { interval: 100 }).toMatch(text);
  const type = (id, text) => tmux('send-keys', '-t', id, text, 'Enter');

  tmux('new-session', '-d', '-x', '180', '-y', '54', '-n', 'other', 'sleep', '600');
  onTestFinished(() => void tmux('kill-server'));
  const own = Object.entries(w.env).flatMap(([name, value]) => ['-e', `${name}=${value}`]);
  const command = [process.execPath, BIN, 'Make a big team', ...TEAM_FLAGS, '--teammate-mode', 'auto'];
  const lead = tmux('new-window', '-P', '-F', '#{pane_id}', '-n', 'mine', '-c', w.repo, ...own, ...command);
  const teammates = () => panes().filter(({ title }) => NAMES.includes(title));
  await expect.poll(() => teammates().length, { interval: 100 }).toBe(8);
  for (const { id, title, window, command } of teammates()) {
    await shows(id, `${title} is ready.`);
    expect(window).toBe('t');
    expect(command).not.toContain(KEY);
  }
  expect(panes().filter(({ isActive }) => isActive)).toMatchObject([{ id: lead, window: 'mine' }]);

  // The team has nothing to do, so this also needs a new runner, with the lead's key.
  await until(async () => (await w.status()).outcome === 'done');
  const [first, second] = teammates();
  type(first.id, 'Are you there?');
  await shows(first.id, `${first.title} is here.`);

  tmux('kill-pane', '-t', second.id);
  await w.cli('send', second.title, 'Are you there?');
  await until(() => w.told(second.title).includes('Are you there'));
  await until(async () => (await w.status()).outcome === 'done');
  expect(teammates()).toHaveLength(7);
  await w.cli('stop', 't', '--member', first.title);
  await expect.poll(() => teammates().length, { interval: 100 }).toBe(6);
  type(lead, '/quit');
  await expect.poll(() => panes().map(({ window }) => window), { interval: 100 }).toEqual(['other']);
}, 120_000);

test('a missing or failing multiplexer falls back to the panel, with a notice', async () => {
  const w = await terminalWorld({
    script: ({ who, step }) => (who === 'team-lead' && step === 0 ? spawn('ann') : never),
  });
  const outside = w.chat('Make a team', '--teammate-mode', 'tmux');
  await outside.sees(/No panes: this terminal is not inside tmux.*ann .* working/s);
  const env = { TMUX: `${join(w.root, 'no-server')},1,0`, TMUX_PANE: '%0' };
  const broken = w.open(['attach'], { env });
  expect(await broken.sees('No pane for ann (tmux failed')).toMatch(/ann .* working/);
});
