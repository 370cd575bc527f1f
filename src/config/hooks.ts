import * as z from 'zod';
import { wellSpelled } from './faults.ts';
import { sharedRestrictingRuleSchema } from './rule-validation.ts';
import { findSimilarName, rejectMisspelledKeys } from './spelling.ts';

export const HOOK_EVENTS = [
  'TaskCreated',
  'TaskCompleted',
  'TeammateIdle',
  'PreToolUse',
  'PostToolUse',
  'PermissionRequest',
  'Notification',
  'Stop',
  'StopFailure',
  'SubagentStop',
  'UserPromptSubmit',
  'SessionStart',
  'SessionEnd',
  'PreCompact',
] as const;

export type HookEvent = (typeof HOOK_EVENTS)[number];

function isPattern(matcher: string): boolean {
  try {
    return matcher === '*' || !!new RegExp(matcher);
  } catch {
    return false;
  }
}

const NEEDS: Record<string, 'command' | 'url' | 'prompt'> = {
  command: 'command',
  http: 'url',
  prompt: 'prompt',
  agent: 'prompt',
};

const handler = wellSpelled(
  z.object({
    type: z
      .string()
      .refine(
        (type) => (findSimilarName(Object.keys(NEEDS), type) ?? type) === type,
        'must be command, http, prompt or agent',
      )
      .default('command'),
    /** Seconds. */
    timeout: z.coerce.number('must be a number').positive('must be above 0').optional(),
    if: sharedRestrictingRuleSchema.optional(),
    onFailure: z.enum(['continue', 'block'], 'must be continue or block').optional(),
    command: z.string().optional(),
    args: z.array(z.string()).optional(),
    async: z.boolean().optional(),
    url: z.string().optional(),
    headers: z.record(z.string(), z.string()).optional(),
    allowedEnvVars: z.array(z.string()).optional(),
    prompt: z.string().optional(),
    model: z.string().optional(),
    continueOnBlock: z.boolean().optional(),
  }),
).refine(
  (given) => !Object.hasOwn(NEEDS, given.type) || given[NEEDS[given.type] ?? 'command'],
  'lacks its command, url or prompt',
);

const groups = z.array(
  wellSpelled(
    z.object({
      matcher: z.string().refine(isPattern, 'must be names or a regular expression').nullish(),
      hooks: z.array(handler),
    }),
  ),
);

export type Hook = z.infer<typeof handler> & { event: HookEvent; matcher?: string };

/** The `hooks` of a settings file or a role, as one list. `unknown` names what will never run. */
export const hooksSchema = rejectMisspelledKeys(
  z.looseObject(Object.fromEntries(HOOK_EVENTS.map((event) => [event, groups.optional()]))),
  HOOK_EVENTS,
).transform((byEvent) => {
  const hooks = HOOK_EVENTS.flatMap((event) =>
    (byEvent[event] ?? []).flatMap(({ matcher, hooks }) =>
      hooks.map((each): Hook => ({ ...each, event, matcher: matcher ?? undefined })),
    ),
  );
  const unknown = [
    ...Object.keys(byEvent).filter((event) => !HOOK_EVENTS.some((known) => known === event)),
    ...hooks.flatMap(({ type, event }) => (Object.hasOwn(NEEDS, type) ? [] : [`${event} of type ${type}`])),
  ];
  return { hooks, unknown };
});
