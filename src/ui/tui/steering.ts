import type { Options } from '../../config/options.ts';
import { Refusal } from '../../host/refusal.ts';
import { count } from '../../host/text.ts';
import type { App } from './app.ts';
import { wrap } from './lines.ts';
import { nextMode } from './modes.ts';
import { look } from './starting.ts';

/** What keys and commands do to the team. Each action's code is loaded on first use, so the prompt is drawn sooner. */

export async function send(app: App, message: string): Promise<void> {
  await app.team().act((await import('../../actions/mail.ts')).send, { to: app.viewed, message });
}

export async function interrupt(app: App, member: string): Promise<void> {
  await app.team().act((await import('../../actions/steering.ts')).interrupt, { member });
}

/** Before the first prompt, this changes what the team will start with. */
export async function revise(app: App, changes: Pick<Options, 'model' | 'permissionMode' | 'delegate'>): Promise<void> {
  if (app.session) await app.session.act((await import('../../actions/steering.ts')).revise, changes);
  else await look(app, changes);
}

export function cycleMode(app: App): Promise<void> {
  app.firstOptions ??= app.options;
  return revise(app, nextMode(app.options, app.firstOptions));
}

export function offerToStop(app: App, name: string): void {
  if (app.isLead(name))
    throw new Refusal('The lead cannot be stopped alone. Esc interrupts it; /pause pauses the team.');
  const stop = async () =>
    app.say((await app.team().act((await import('../../actions/members.ts')).taskStop, { task_id: name })).text);
  app.queue.ask({
    id: `stop ${name}`,
    title: `Stop ${name} for good?`,
    body: (width) => wrap('Its work is saved, and its unfinished tasks go back to the list.', width),
    choices: [
      { label: `Stop ${name}`, choose: stop },
      { label: 'Keep it', choose() {} },
    ],
  });
}

export async function quit(app: App): Promise<void> {
  const { session } = app;
  await session?.settle();
  if (!session?.overview.isRunning || app.setup.member) return app.leave();
  const pause = async () => {
    app.say('Pausing…');
    await session.act((await import('../../actions/team.ts')).stop, {});
    app.leave();
  };
  const working = () => session.overview.status.members.filter((member) => member.state === 'working').length;
  app.queue.ask({
    id: 'quit',
    title: 'The team is still running',
    body: (width) =>
      wrap(`${count(working(), 'member')} at work. Either way nothing is lost, and you can attach again.`, width),
    choices: [
      { label: 'Pause it and quit', choose: pause },
      { label: 'Leave it running and quit', choose: () => app.leave() },
    ],
  });
}
