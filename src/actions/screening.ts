import { resolve } from 'node:path';
import { expandHomePaths } from '../guard/home-paths.ts';
import { pathOf, type ToolUse } from '../guard/permissions.ts';
import { Refusal } from '../host/refusal.ts';
import { oneLine, paragraphs } from '../host/text.ts';
import type { MemberCall } from './action.ts';
import { authorise, describeUse } from './authority.ts';

/** What surrounds every tool call of every member: hooks before, the rules, and hooks after. */

export interface Screened {
  use: ToolUse;
  /** From hooks, for the model to read with the result. */
  context?: string;
}

/** A refusal after which the member's turn ends too. */
export class Stopped extends Refusal {}

function hookFields({ caller, id }: MemberCall, { tool, input }: ToolUse) {
  const { file_path } = input;
  const tool_input =
    typeof file_path === 'string' ? { ...input, file_path: resolve(caller.workspace.folder, file_path) } : input;
  return { tool_name: tool, tool_input, tool_use_id: id };
}

/** Returns the call as it may run, which a hook may have changed. The rules judge that, not what was asked. */
export async function screen(call: MemberCall, requested: ToolUse, onlyReads?: boolean): Promise<Screened> {
  const asked = expandHomePaths(requested);
  const { name, guard, workspace } = call.caller;
  const { block, stop, permission, input, context } = await guard.hooks(
    'PreToolUse',
    hookFields(call, asked),
    call.signal,
  );
  if (block || stop) {
    const reason = `A PreToolUse hook denies this: ${block ?? stop}`;
    await call.store.write(async (tx) =>
      tx.emit(name, 'permission.denied', `${name} is denied ${describeUse(asked)}: ${oneLine(reason, 300)}`, {
        tool: asked.tool,
      }),
    );
    throw stop ? new Stopped(reason) : new Refusal(reason);
  }
  const use = input ? expandHomePaths({ tool: asked.tool, input }) : asked;
  // The rules follow links, so the files have to be there.
  if (use.tool === 'Bash' || pathOf(use)) await workspace.forFiles(false);
  await authorise(call, use, { hookSays: permission, onlyReads });
  await workspace.recordToolCall?.(use);
  return { use, context };
}

/** The result of a call that succeeded, with whatever hooks add to it. */
export async function review(
  call: MemberCall,
  { use, context }: Screened,
  text: string,
): Promise<{ text: string; stops: boolean }> {
  const fields = hookFields(call, use);
  const tool_response =
    use.tool === 'Bash'
      ? { stdout: text, stderr: '', interrupted: false }
      : { success: true, filePath: fields.tool_input.file_path, content: text };
  const after = await call.caller.guard.hooks('PostToolUse', { ...fields, tool_response }, call.signal);
  const shown =
    after.output === undefined ? text : typeof after.output === 'string' ? after.output : JSON.stringify(after.output);
  const added = paragraphs(context, after.block, after.context, after.stop);
  return { text: paragraphs(shown, added && `A hook says: ${added}`), stops: !!after.stop };
}
