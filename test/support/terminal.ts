import { onTestFinished } from 'vitest';
import { openPty } from './pty.ts';
import { BIN, world } from './world.ts';

export const TEAM_FLAGS = ['--team', 't', '--model', 'anthropic/claude-haiku-4-5'];

/** A world whose command runs in a terminal. The team's detached runner is stopped when the test ends. */
export function withTerminal(w) {
  onTestFinished(() => w.cli('stop', 't').then(() => {}));
  const open = (args, more = {}) => {
    const ui = openPty([process.execPath, BIN, ...args], { cwd: w.repo, ...more, env: { ...w.env, ...more.env } });
    onTestFinished(() => ui.hangUp().then(() => {}));
    return ui;
  };
  return { ...w, open, chat: (...args) => open([...args, ...TEAM_FLAGS]) };
}

export const terminalWorld = async (options) => withTerminal(await world(options));
