import * as z from 'zod';
import { BUILTIN, VENDORS } from './vendors.ts';

const about = (description: string) => ({ description });

const agent = z.strictObject({
  command: z.string().min(1, 'is empty').optional().meta(about('the program to start')),
  args: z
    .array(z.string())
    .optional()
    .meta(about('its arguments; a plain agent gets its prompt at {prompt} or on stdin')),
  protocol: z
    .enum(['acp', 'plain'], 'must be acp or plain')
    .optional()
    .meta(about('acp (default), or plain: prompt in, changes out')),
  env: z
    .record(z.string(), z.string())
    .optional()
    .meta(about('its variables; $NAME in braces is filled in from yours')),
  paths: z
    .array(z.string().regex(/^(\/|~\/)/, 'must be absolute or start with ~/'))
    .optional()
    .meta(about('its login and configuration paths, which it may read and write in the sandbox')),
  mode: z.string().optional().meta(about('the ACP mode in which it asks before it acts')),
  timeoutSeconds: z
    .number()
    .positive('must be above 0')
    .max(86_400, 'must be at most 86400')
    .optional()
    .meta(about('how long it may be silent (default: 900)')),
});

/** An agent that the user has added, or their changes to a vendor's entry of the same name. */
export type AgentSettings = z.infer<typeof agent>;

export const agentsSchema = z.record(z.string(), agent).superRefine((agents, context) => {
  for (const [name, { command }] of Object.entries(agents)) {
    const fault = (message: string) => context.addIssue({ code: 'custom', path: [name], message });
    if (name === BUILTIN || !/^[a-z][\w-]{0,39}$/i.test(name))
      fault('needs another name, of letters, digits and dashes');
    else if (!command && !Object.hasOwn(VENDORS, name)) fault('needs a command');
  }
});
