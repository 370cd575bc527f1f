import { Command, CommanderError } from 'commander';
import { setPackageRoot } from '../../host/paths.ts';
import { explain, hasCode } from '../../host/refusal.ts';
import { oneLine } from '../../host/text.ts';
import { cancelMerges } from '../merge-dependencies.ts';
import { defineCommands } from './commands.ts';
import { defineInteractive } from './interactive.ts';
import { note } from './print.ts';

const USAGE_ERROR = 2;

/** Has each command's usage errors take one line, which names that command's own help. */
function explainMisuse(command: Command, path: string): void {
  command.configureOutput({
    outputError(text) {
      const cause = oneLine(text.replace(/^error: /, ''), 300).replace(/(?<![.)])$/, '.');
      const quoting = cause.startsWith('too many arguments') ? ' Put a text of several words in quotes.' : '';
      note(`ropeteam: ${cause}${quoting} See \`${path} --help\`.`);
    },
  });
  for (const each of command.commands) explainMisuse(each, `${path} ${each.name()}`);
}

/** `root` is the package's folder. */
export async function main(root: string): Promise<void> {
  setPackageRoot(root);
  // A reader that has gone away, such as `head` or a closed terminal, must not take a team with it.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error) => {
      if (!hasCode(error, 'EPIPE', 'EIO')) throw error;
    });
  }
  const program = new Command('ropeteam').exitOverride();
  defineInteractive(program);
  defineCommands(program);
  explainMisuse(program, 'ropeteam');
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof CommanderError)) note(`ropeteam: ${oneLine(explain(error), 1000)}`);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : USAGE_ERROR;
  }
  await cancelMerges();
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}
