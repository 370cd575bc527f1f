import { type Command, Option } from 'commander';
import { JSON_FLAG, repeated, TEAM_ARGUMENT, TEAM_FLAG } from './shared-flags.ts';

/** The commands for a team that exists: looking at it, steering it, and taking its work. */

const looking = () => import('./looking.ts');
const steering = () => import('./steering.ts');
const taking = () => import('./taking.ts');

export function defineLooking(program: Command): void {
  program.commandsGroup('Look:');
  const onTeam = (name: string, text: string) =>
    program
      .command(name)
      .description(text)
      .argument(...TEAM_ARGUMENT)
      .option(...JSON_FLAG);
  program
    .command('ls')
    .description("list this repository's teams")
    .option('--all', 'those of every repository')
    .option(...JSON_FLAG)
    .action(async (flags) => (await looking()).ls(flags));
  onTeam('status', 'show members, tasks, mail and spend').action(async (team, flags) =>
    (await looking()).status(team, flags),
  );
  onTeam('report', 'show what changed, what was checked, and the risks').action(async (team, flags) =>
    (await looking()).report(team, flags),
  );
  onTeam('log', 'show who did what, and when')
    .option('-f, --follow', 'keep showing events until the run ends')
    .option('--all', 'with every request and tool call (--json always has them)')
    .action(async (team, flags) => (await looking()).log(team, flags));
  program
    .command('stats')
    .description('show what teams have landed, how fast, and at what cost')
    .option('--since <when>', 'only teams started since then: 12h, 30d, 4w or YYYY-MM-DD')
    .option('--by <group>', 'repository (default), person, agent, model, preset, workflow or team')
    .option(...JSON_FLAG)
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .action(async (flags) => (await import('./stats.ts')).stats(flags));
}

export function defineSteering(program: Command): void {
  program.commandsGroup('Steer:');
  const steer = (parent: Command, usage: string, text: string) =>
    parent
      .command(usage)
      .description(text)
      .option(...TEAM_FLAG)
      .option(...JSON_FLAG);
  steer(program, 'send <member> <text>', 'mail a member, or everyone with "*"')
    .option('--urgent', 'interrupt what it is doing')
    .action(async (member, text, flags) => (await steering()).send(member, text, flags));

  steer(program, 'approvals', 'list the requests that wait for an answer').action(async (flags) =>
    (await looking()).approvals(flags),
  );
  for (const [name, approve] of [
    ['approve', true],
    ['deny', false],
  ] as const) {
    const command = steer(
      program,
      `${name} <id> [note]`,
      `${name} a request; the note, or an answer, reaches the member`,
    ).option('--note <text>', 'the same as the second argument');
    if (approve) command.option('--always', 'also allow the like of it for this team');
    command.action(async (id, note, flags) => (await steering()).answer({ note, ...flags, id, approve }));
  }

  steer(program, 'goal [text]', 'set, show or clear the condition that the team works toward')
    .option('--clear', 'have no goal')
    .action(async (text, flags) => (await steering()).goal(text, flags));

  const task = program.command('task').description('add, list, show or update tasks');
  steer(task, 'add <subject> [description]', 'add a task')
    .option('--description <text>', 'the same as the second argument')
    .option('--owner <name>', 'keep it for this member')
    .option('--blocked-by <ids>', 'tasks that come first, such as 1,2', repeated)
    .option('--file <path>', 'a path that it will change; repeatable', repeated)
    .option('--check <command>', "must pass, on top of the team's check")
    .option('--key <key>', 'the same key gives the same task')
    .action(async (subject, description, flags) => (await steering()).addTask(subject, { description, ...flags }));
  steer(task, 'list', 'list the tasks').action(async (flags) => (await looking()).tasks(flags));
  steer(task, 'show <id>', 'show a task, with its result and diff').action(async (id, flags) =>
    (await steering()).showTask(id, flags),
  );
  steer(task, 'update <id>', 'change a task')
    .option('--status <status>', 'pending, completed, failed or deleted')
    .option('--owner <name>', 'give it to this member; "" for anyone')
    .option('--subject <text>', 'a new title')
    .option('--description <text>', 'a new description')
    .option('--blocked-by <ids>', 'add blockers, such as 1,2', repeated)
    .option('--unblock <ids>', 'remove blockers', repeated)
    .action(async (id, flags) => (await steering()).updateTask(id, flags));
}

export function defineTaking(program: Command): void {
  program.commandsGroup('Take the work:');
  const onTeam = (name: string, text: string) =>
    program
      .command(name)
      .description(text)
      .argument(...TEAM_ARGUMENT);
  onTeam('diff', 'show what the team has changed')
    .option('--stat', 'only the files and their sizes')
    .action(async (team, flags) => (await taking()).diff(team, flags));
  onTeam('merge', "bring the team's work into your checkout")
    .option('--no-check', 'do not run the check on a merged tree that the team has not checked')
    .option(...JSON_FLAG)
    .action(async (team, flags) => (await taking()).merge(team, flags));
  onTeam('pr', 'push the team branch, and open or update a pull request')
    .option('--remote <name>', "default: your branch's remote, or origin")
    .option('--into <branch>', 'default: the branch that the team started from')
    .option('--draft', 'open it as a draft')
    .option(...JSON_FLAG)
    .action(async (team, flags) => (await taking()).pr(team, flags));
  onTeam('sync', 'have the team take in your new commits')
    .option('--ref <ref>', 'what to take in (default: HEAD)')
    .option(...JSON_FLAG)
    .action(async (team, flags) => (await taking()).sync(team, flags));
  onTeam('clean', 'remove worktrees and the merged branch; unlanded work is saved')
    .option('--dry-run', 'only say what would go')
    .option(...JSON_FLAG)
    .action(async (team, flags) => (await taking()).clean(team, flags));
}
