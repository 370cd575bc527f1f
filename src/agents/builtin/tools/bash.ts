import * as z from 'zod';
import { MOST } from '../../../config/limits.ts';
import { rejectPlaceholders } from '../../../host/placeholders.ts';
import { runCommand } from '../../../host/processes.ts';
import description from './descriptions/bash.md';
import { defineTool } from './tool.ts';

const USUAL_TIMEOUT_MS = 120_000;
const LONGEST_TIMEOUT_MS = 30 * 60_000;

/** What the sandbox's refusals mean, which the tools that meet them do not say. */
function hintOn(output: string, sandboxHint?: string): string {
  if (/(\.lock'|repository database.*|temporary file): Read-only file system/.test(output)) {
    return '\n[Git is read-only for you, and ropeteam commits for you: just edit files. To restore one: git show HEAD:path > path]';
  }
  if (sandboxHint) return `\n[${sandboxHint}]`;
  return /Read-only file system|EROFS/.test(output)
    ? '\n[The sandbox lets you write only in your worktree, a private home directory and /tmp, and not where a rule denies it.]'
    : '';
}

export const bash = defineTool({
  name: 'Bash',
  description,
  input: z.object({
    command: z
      .string()
      .regex(/^[^\0]+$/, 'is empty or holds a NUL')
      .max(MOST.text, `has more than ${MOST.text} characters; write a script`),
    timeout: z.coerce.number().positive().optional(),
    run_in_background: z.boolean().optional(),
    dangerouslyDisableSandbox: z.boolean().optional(),
  }),
  runsOnce: true,
  async run(
    { command, timeout = USUAL_TIMEOUT_MS, run_in_background, dangerouslyDisableSandbox: unconfined },
    context,
  ) {
    rejectPlaceholders('command', command);
    const done = await context.workspace.forShell();
    const launch = await context.guard.shell(command, { unconfined }).catch((error) => {
      done();
      throw error;
    });
    if (run_in_background) {
      const { id, log } = context.shells.start(command, launch, done);
      return { text: `${id} is running. Read its output in ${log}, and end it with TaskStop.` };
    }
    const timeoutMs = Math.ceil(Math.min(timeout, LONGEST_TIMEOUT_MS));
    const options = { ...launch, signal: context.signal, timeoutMs, most: MOST.toolOutput - 500 };
    const { code, stdout, stderr, timedOut } = await runCommand(launch.argv, options).finally(done);
    const output = (stdout + stderr).trimEnd();
    if (timedOut)
      return {
        text: `${output}\n[Stopped after ${timeoutMs} ms. Give a longer timeout, or use run_in_background.]`,
        isError: true,
      };
    return code === 0
      ? { text: output || '[no output]' }
      : {
          text: `${output}\n[exit ${code}]${hintOn(output, context.guard.getSandboxHint?.(output))}`.trimStart(),
          isError: true,
        };
  },
});
