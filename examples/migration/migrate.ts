// Changes every file that matches a pattern, one agent to a file. Code, not the agent, says when a file is done.
// ropeteam workflow run migrate.ts --args '{"find":"require\\(","change":"Use import in place of require."}'
import { spawnSync } from 'node:child_process';
import { agent, args, parallel, phase, step } from 'ropeteam';

const { find, change } = args<{ find?: string; change?: string } | undefined>() ?? {};
if (!find || !change) throw new Error('--args needs "find", a regular expression, and "change", what to do');

const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

phase('find');
const files = await step('find the files', () => {
  const { status, stdout, stderr } = spawnSync('git', ['grep', '-lzIE', '--full-name', '-e', find], {
    encoding: 'utf8',
  });
  if (status !== 0 && status !== 1) throw new Error(stderr);
  return stdout.split('\0').filter(Boolean);
});

phase('migrate');
const answers = await parallel(
  files.map((file) =>
    agent(`In the file ${file}, and in no other: ${change}`, {
      key: file,
      land: true,
      check: `! grep -nE -e ${quoted(find)} -- ${quoted(file)}`,
      timeoutSeconds: 600,
      retries: 1,
    }),
  ),
);

const left = answers.flatMap((answer, at) => (answer.status === 'done' ? [] : [`${files[at]}: ${answer.reason}`]));
export default [`${files.length - left.length} of ${files.length} files are migrated.`, ...left].join('\n');
