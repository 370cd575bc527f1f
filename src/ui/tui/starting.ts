import { homedir } from 'node:os';
import type { Options } from '../../config/options.ts';
import type { Claims } from '../../config/project.ts';
import { isWithin } from '../../host/paths.ts';
import { Refusal } from '../../host/refusal.ts';
import { spelledOut } from '../../host/text.ts';
import { LEAD } from '../../team/teams.ts';
import { usersStore } from '../cli/opening.ts';
import type { App } from './app.ts';
import { dotted, fit, hanging, safe, wrap } from './lines.ts';
import { accent, bold, dim } from './theme.ts';

/** Before there is a team: the welcome, what would run, and the first prompt. */

const WELCOME = 'Say what you want done. The lead does a small job itself, and splits a large one among teammates.';
const ON_A_BRANCH =
  'In a git repository their work lands on a branch, and your files stay as they are until you merge it.';

export function drawWelcome({ setup: { root }, seat, options }: App, width: number): string[] {
  const folder = isWithin(homedir(), root) ? `~${root.slice(homedir().length)}` : root;
  const lines = [
    dotted(bold(accent('ropeteam')), safe(folder), seat && dim(safe(seat.model))),
    '',
    ...wrap(options.isolation === 'none' ? WELCOME : `${WELCOME} ${ON_A_BRANCH}`, Math.min(width - 4, 76), dim),
  ];
  return ['', ...hanging('  ', lines).map((line) => fit(line, width))];
}

/** Finds what a team would start with, given these changes. It refuses, and keeps none of them, if nothing could run. */
export async function look(app: App, changes: Options = {}): Promise<void> {
  const [{ mergeOptions }, { readConfiguration }, { withProviderVariables }, { chooseSeat }] = await Promise.all([
    import('../../config/options.ts'),
    import('../../config/project.ts'),
    import('../../config/provider-settings.ts'),
    import('../../actions/seating.ts'),
  ]);
  const chosen = mergeOptions(app.chosen, changes);
  const configuration = await readConfiguration(app.setup.root);
  const options = mergeOptions(configuration.options, chosen);
  // Nothing runs here. Trust is asked for when the team starts.
  const project = await configuration.project(true);
  app.seat = withProviderVariables(configuration.provider.all, () =>
    chooseSeat({ agent: options.agent, model: options.model, options, project }),
  );
  app.chosen = chosen;
  app.planned = options;
}

/** Returns whether a team could start. If not, it says why, and offers the demo. */
export async function welcome(app: App): Promise<boolean> {
  try {
    await look(app);
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    app.queue.ask({
      id: 'welcome',
      title: 'A team cannot start yet',
      body: (width) => wrap(error.message, width),
      choices: [
        { label: 'Watch the demo: a real team, with a scripted model', choose: () => app.leave('demo') },
        { label: 'Quit', choose: () => app.leave() },
      ],
    });
    return false;
  }
}

function askForTrust(app: App, objective: string, more: Options, { lines }: Claims): void {
  app.queue.ask({
    id: 'trust',
    title: 'Do you trust this folder?',
    body: (width) => [
      ...wrap('Its own settings ask for these, which act with your rights:', width),
      ...lines.flatMap((line) => hanging('- ', wrap(spelledOut(line), width - 2))),
    ],
    choices: [
      {
        label: 'Trust it as it is now, and start',
        choose: () => app.withText(objective, start(app, objective, more, true)),
      },
      { label: 'Do not start', choose: () => app.screen.prompt.setText(objective) },
    ],
    isSudden: true,
  });
}

export async function start(app: App, objective: string, more: Options = {}, trust = app.setup.trust): Promise<void> {
  app.say('Starting…');
  const [{ startTeam, Untrusted }, store] = await Promise.all([import('../../actions/start.ts'), usersStore()]);
  const options = { ...app.chosen, ...more, interactive: true };
  try {
    const name = await startTeam(store, { name: app.setup.name, objective, folder: process.cwd(), options, trust });
    app.say(undefined);
    const session = await app.attach(store.team(name), LEAD);
    session.run().catch((error) => app.fail(error));
  } catch (error) {
    if (!(error instanceof Untrusted)) throw error;
    app.say(undefined);
    askForTrust(app, objective, more, error.claims);
  }
}
