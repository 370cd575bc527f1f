import { constants } from 'node:os';
import { isAlive } from '../../host/liveness.ts';
import { inert } from '../../host/text.ts';
import type { TeamStore } from '../../store/store.ts';
import { pastPrompts } from '../../team/history.ts';
import { LEAD } from '../../team/teams.ts';
import { usersStore } from '../cli/opening.ts';
import { print } from '../cli/print.ts';
import { App, type Setup } from './app.ts';
import { welcome } from './starting.ts';

const OPENER_CHECK_MS = 1000;

/** What stays in the shell. */
async function farewell({ session, setup }: App): Promise<void> {
  if (!session || setup.member) return;
  const { overview, store } = session;
  const state = overview.isRunning ? 'is still running' : overview.status.outcome === 'done' ? 'is done' : 'is paused';
  print(`Team ${store.team} ${state}. Come back with: ropeteam attach ${store.team}`);
  await session.unmergedWork.update();
  if (session.unmergedWork.hasUnmergedWork) print(`Take its work with: ropeteam merge ${store.team}`);
}

/** Shows a team, or starts one, until the person leaves. No way of leaving stops a team unless they choose that. */
export async function openTerminal(setup: Setup, first: { team: TeamStore } | { prompt?: string }) {
  const app = new App(setup);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const) {
    process.on(signal, () => {
      process.exitCode = 128 + constants.signals[signal];
      app.leave();
    });
  }
  const { paneOf } = setup;
  if (paneOf) setInterval(() => isAlive(paneOf) || app.leave(), OPENER_CHECK_MS);
  if ('team' in first) await app.attach(first.team, setup.member ?? LEAD);
  app.screen.start();
  app.perform(async () => {
    for (const text of await pastPrompts(await usersStore(), setup.root)) app.screen.prompt.addToHistory(inert(text));
    if ('team' in first) return;
    if ((await welcome(app)) && first.prompt) app.submit(first.prompt);
  });
  const next = await app.left;
  await app.close();
  await farewell(app);
  return next;
}
