import { Refusal } from '../../host/refusal.ts';
import { oneLine } from '../../host/text.ts';
import { LEAD } from '../../team/teams.ts';
import type { App } from './app.ts';
import { start } from './starting.ts';
import { quit, revise } from './steering.ts';

interface Slash {
  name: string;
  argumentHint?: string;
  description: string;
  run(app: App, argument: string): unknown;
}

const pages = () => import('./pages.ts');

const page =
  (name: 'tasksPage' | 'mailPage' | 'diffPage' | 'costPage') =>
  async (app: App): Promise<void> =>
    app.screen.open(await (await pages())[name](app.team()));

async function model(app: App, name: string): Promise<void> {
  if (name) await revise(app, { model: name });
  const lead = app.session?.overview.status.members.find((member) => member.name === LEAD);
  app.say(
    `The lead's model is ${lead?.model ?? app.seat?.model ?? 'not chosen'}.${name ? '' : ' Change it with /model PROVIDER/ID.'}`,
  );
}

/** A goal that comes before any prompt is the request too. */
async function goal(app: App, text: string): Promise<void> {
  if (!app.session && text && text !== 'clear') return start(app, text, { goal: text });
  const session = app.team();
  const reply = await session.act((await import('../../actions/goal.ts')).goal, { text });
  if (text && session.overview.status.goal) await session.run();
  else app.say(reply.text);
}

async function compact(app: App): Promise<void> {
  const session = app.team();
  app.say((await session.act((await import('../../actions/steering.ts')).compact, { member: app.viewed })).text);
  await session.run();
}

async function pause(app: App): Promise<void> {
  await app.team().settle();
  await app.team().act((await import('../../actions/team.ts')).stop, {});
}

function resume(app: App): Promise<void> {
  if (app.setup.paneOf) throw new Refusal("A pane has none of your keys. Resume from the lead's terminal.");
  return app.team().run();
}

async function help(app: App): Promise<void> {
  const rows = COMMANDS.map(
    ({ name, argumentHint = '', description }) => [`/${name} ${argumentHint}`, description] as const,
  );
  app.screen.open((await pages()).helpPage(rows));
}

export const COMMANDS: Slash[] = [
  { name: 'help', description: 'keys and commands', run: help },
  { name: 'goal', argumentHint: '[text|clear]', description: 'work until this holds; or show the goal', run: goal },
  { name: 'tasks', description: 'every task, with its owner, stage and blockers', run: page('tasksPage') },
  { name: 'mail', description: 'the messages between members', run: page('mailPage') },
  { name: 'diff', description: 'the work that has landed', run: page('diffPage') },
  {
    name: 'merge',
    description: 'bring that work into your checkout',
    run: async (app) => (await import('./merge.ts')).confirmMerge(app),
  },
  { name: 'cost', description: 'what each member has used', run: page('costPage') },
  { name: 'model', argumentHint: '[id]', description: "show or change the lead's model", run: model },
  { name: 'compact', description: "shorten the open member's context", run: compact },
  {
    name: 'approvals',
    description: 'the requests that you put off',
    run: (app) => app.queue.recall() || app.say('No request is waiting.'),
  },
  { name: 'pause', description: 'pause the team, with nothing lost', run: pause },
  { name: 'resume', description: 'go on with a paused team', run: resume },
  { name: 'quit', description: 'leave, pausing the team or not', run: quit },
];

/** Whether the text is a command's name and nothing more. */
export const isCommand = (text: string) => COMMANDS.some(({ name }) => text === `/${name}`);

/** Returns nothing for a text that is no command, such as one that starts with a path. */
export function commandIn(text: string): ((app: App) => unknown) | undefined {
  const [, name, argument = ''] = /^\/([a-z-]+)(?:\s+(.*))?$/is.exec(text) ?? [];
  if (!name) return undefined;
  const command = COMMANDS.find((each) => each.name === (name === 'exit' ? 'quit' : name));
  if (!command) throw new Refusal(`There is no command /${oneLine(name, 40)}. See /help.`);
  return (app) => command.run(app, argument);
}
