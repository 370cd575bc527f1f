import * as z from 'zod';

/** The shapes of the answers to GET, for the OpenAPI document. The compiler holds each route to its shape. */

const [text, number, flag] = [z.string(), z.number(), z.boolean()];
const [textOrNull, numberOrNull] = [text.nullable(), number.nullable()];
const time = text.meta({ format: 'date-time' });
const rows = <Shape extends z.ZodRawShape>(shape: Shape) => z.array(z.object(shape));

const usage = z
  .object({
    requests: number,
    inputTokens: numberOrNull,
    cachedTokens: numberOrNull,
    outputTokens: numberOrNull,
    usd: numberOrNull,
    unreported: z.object({ requests: number, maxTokens: number, maxUsd: number }).optional(),
  })
  .describe('Null means unknown. `unreported` is the worst case of requests whose usage never came.');

const team = {
  team: text,
  outcome: z.enum(['running', 'done', 'unfinished', 'limit', 'waiting', 'stopped']),
  reason: textOrNull,
  root: text,
  machine: textOrNull.describe('Null while it waits for a worker.'),
  objective: text,
  usage,
};

const letter = { id: number, from: text, to: text, state: text, text };

const state = z.object({
  ...team,
  branch: textOrNull,
  summary: textOrNull,
  workflow: textOrNull,
  check: z.object({ command: text, tip: textOrNull, startedRed: flag, failure: textOrNull }).nullable(),
  goal: z.object({ text, state: text, reason: text.nullish() }).nullable(),
  tasks: rows({
    id: text,
    subject: text,
    status: z.enum(['pending', 'in_progress', 'completed', 'failed', 'deleted']),
    stage: textOrNull,
    owner: textOrNull,
    commit: textOrNull,
    verdict: textOrNull,
    refusals: number,
    blockedBy: z.array(text),
  }),
  changing: rows({ member: text, path: text, lines: textOrNull }),
  members: rows({
    name: text,
    kind: text,
    agent: text,
    model: text,
    role: textOrNull,
    state: z.enum(['working', 'idle', 'waiting', 'rate-limited', 'paused', 'crashed', 'stopped', 'failed']),
    reason: text.optional(),
    task: text.optional(),
    lastActiveAt: time,
    usage,
  }),
  mail: rows(letter),
  maxUsd: number,
  activeSeconds: number,
});

const claims = rows({ holder: text, state: text, fence: numberOrNull, note: textOrNull, since: time, expiresAt: time });

export const ANSWERS = {
  server: z.object({ machine: text, folder: text, hasPool: flag }),
  teams: rows({
    ...team,
    createdAt: time,
    tasks: z.object({ pending: number, in_progress: number, completed: number, failed: number, deleted: number }),
  }),
  approvals: rows({
    team: text,
    id: text,
    kind: text,
    member: text,
    decider: text,
    title: text,
    detail: text,
    rule: textOrNull,
    task: z.union([text, z.literal(0), z.null()]),
    state: text,
    askedAt: time,
  }),
  leases: rows({ name: text, capacity: number, probe: textOrNull, holders: claims, waiting: claims }),
  stats: rows({
    group: text,
    teams: number,
    landed: number,
    firstTimeShare: numberOrNull,
    sendBacks: number,
    medianLandSeconds: numberOrNull,
    medianMergeSeconds: numberOrNull,
    reverted: numberOrNull,
    inputTokens: numberOrNull,
    outputTokens: numberOrNull,
    usd: numberOrNull,
    usdPerLanded: numberOrNull,
    unreportedRequests: number,
    waitingSeconds: number,
  }),
  status: state.extend({
    isWorkflow: flag,
    limits: z
      .object({ usd: number, tokens: numberOrNull, minutes: numberOrNull, turns: number, teammates: number })
      .describe('Null means no limit.'),
    tip: textOrNull,
    mergedTip: textOrNull,
    mergesInto: text,
  }),
  report: state.extend({
    changes: rows({ status: text, path: text }),
    merged: flag,
    left: z.array(z.enum(['worktrees', 'branch'])).describe('What `clean` has yet to remove.'),
    saved: z.array(text),
    risks: z.array(text),
  }),
  mergePreview: z.object({
    tip: text.describe("The team branch's commit, with any that were added outside ropeteam."),
    into: text.describe('The branch that is checked out.'),
    checkout: text,
    asCommits: flag,
    changes: rows({ status: text, path: text }).describe("The team's changes that the checkout lacks."),
  }),
  transcript: z.object({
    rows: rows({ position: number, at: time, parts: rows({ kind: text, title: text.optional(), text }) }),
    hasOlder: flag,
    unread: rows({ id: number, sender: text, body: text }),
    draft: text,
  }),
  mail: rows({ ...letter, at: time }),
  log: z.object({
    rows: rows({ position: number, at: time, actor: text, type: text, text, isNotable: flag, colour: text.optional() }),
    hasOlder: flag,
  }),
  timeline: z.object({
    from: number,
    to: number,
    lanes: rows({
      member: text,
      stretches: rows({ kind: z.enum(['working', 'gate', 'answer']), from: number, to: number }),
      landings: rows({ at: number, text }),
    }),
    isPartial: flag,
  }),
  diff: rows({
    path: text,
    added: number,
    removed: number,
    lines: rows({ kind: z.enum(['added', 'removed', 'same', 'note']), text, number: number.optional() }),
  }),
};
