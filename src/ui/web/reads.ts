import { hostname } from 'node:os';
import * as z from 'zod';
import { parseInput, taskId } from '../../actions/input.ts';
import { diffOf } from '../../actions/tasks.ts';
import { limitsOf } from '../../config/limits.ts';
import { diffText } from '../../git/commits.ts';
import { spelledOut } from '../../host/text.ts';
import type { Approval } from '../../store/schema.ts';
import { approvalView, pendingApprovals } from '../../team/approvals.ts';
import { branchSpan } from '../../team/delivery.ts';
import { readDrafts } from '../../team/drafts.ts';
import { PAGE, pastEvents, pastMessages, unreadMail } from '../../team/history.ts';
import { isHeld } from '../../team/hold.ts';
import { leaseViews } from '../../team/lease-queue.ts';
import { LEASES } from '../../team/leases.ts';
import { hostOf } from '../../team/machines.ts';
import { recentMessages } from '../../team/mail.ts';
import { getMember, listMembers } from '../../team/members.ts';
import { previewMerge } from '../../team/merge.ts';
import { findMergedTip } from '../../team/merge-state.ts';
import { reportOf } from '../../team/report.ts';
import { statsOf } from '../../team/stats.ts';
import { glanceAt, statusOf } from '../../team/status.ts';
import { getTask } from '../../team/tasks.ts';
import { getTeam, listTeams, USER } from '../../team/teams.ts';
import { isNotable, styleOf } from '../cli/progress.ts';
import { ANSWERS } from './answers.ts';
import { parseDiff } from './diffs.ts';
import { defineRoute, getCheckoutDirectory, type Route } from './route.ts';
import { timelineOf } from './timeline.ts';
import { transcriptView } from './transcript.ts';

const MOST_TEAMS = 200;
const MOST_MESSAGES = 500;
/** The largest position that both databases can compare with. */
const END = 2 ** 31 - 1;

export const position = z.coerce
  .number('must be a number')
  .int('must be a whole number')
  .min(0, 'must not be negative')
  .max(END, 'is too large');
const page = z.object({ before: position.default(END) });

const iso = (time: number) => new Date(time).toISOString();

/** What the person agrees to must be all that there is to see, so hidden characters are spelled out. */
const requestView = (approval: Approval) => ({
  ...approvalView(approval),
  title: spelledOut(approval.title),
  detail: spelledOut(approval.detail),
  rule: approval.rule && spelledOut(approval.rule),
});

export const server = defineRoute({
  path: '/server',
  summary: 'The machine that does the work, and the folder in which new teams start.',
  output: ANSWERS.server,
  run: async ({ all, folder }) => ({ machine: hostname(), folder, hasPool: !!all.url }),
});

export const teams = defineRoute({
  path: '/teams',
  summary: `The latest ${MOST_TEAMS} teams of every repository, newest first.`,
  output: ANSWERS.teams,
  run: async ({ all }) => glanceAt(all, await listTeams(all, undefined, MOST_TEAMS)),
});

export const inbox = defineRoute({
  path: '/approvals',
  summary: 'The requests that wait for you, in every team, oldest first.',
  output: ANSWERS.approvals,
  async run({ all }) {
    const waiting = all.db.selectFrom('approvals').selectAll().where('state', '=', 'pending');
    return (await waiting.where('decider', '=', USER).orderBy('askedAt').orderBy('id').execute()).map(requestView);
  },
});

export const leases = defineRoute({
  path: '/leases',
  summary: 'Each resource, with its holders and its queue.',
  output: ANSWERS.leases,
  run: ({ all }) => all.team(LEASES).write(leaseViews),
});

export const stats = defineRoute({
  path: '/stats',
  summary: 'What `ropeteam stats --json` prints.',
  input: z.object({ since: z.string().optional(), by: z.string().optional() }),
  output: ANSWERS.stats,
  run: ({ all }, query) => statsOf(all, query),
});

export const status = defineRoute({
  path: '/teams/:team',
  summary: 'What `ropeteam status --json` prints, with the limits.',
  output: ANSWERS.status,
  async run({ store, folder }) {
    const team = await getTeam(store);
    const hasUnpriced = (await listMembers(store)).some(({ priced }) => !priced);
    // The page reads this after every event, so git is not run for a running team that was never merged.
    const mayBeMerged = !!team.merged || !isHeld(team);
    return {
      ...(await statusOf(store)),
      isWorkflow: !!team.workflow,
      limits: limitsOf(team.options, hasUnpriced),
      tip: team.tip,
      mergedTip: (mayBeMerged && (await findMergedTip(store, getCheckoutDirectory(team, folder)))) || null,
      mergesInto: team.pool ? `${folder} on ${hostname()}` : `${team.root} on ${hostOf(team)}`,
    };
  },
});

export const report = defineRoute({
  path: '/teams/:team/report',
  summary: 'What `ropeteam report --json` prints.',
  output: ANSWERS.report,
  run: async ({ store, folder }) => reportOf(store, getCheckoutDirectory(await getTeam(store), folder)),
});

export const mergePreview = defineRoute({
  path: '/teams/:team/merge',
  summary: 'What the `merge` action would do now. Pass `tip` and `into` to that action.',
  output: ANSWERS.mergePreview,
  run: async ({ store, folder }) => previewMerge(store, getCheckoutDirectory(await getTeam(store), folder)),
});

const approvals = defineRoute({
  path: '/teams/:team/approvals',
  summary: "The team's waiting requests, with those that are put to its lead.",
  output: ANSWERS.approvals,
  run: async ({ store }) => (await pendingApprovals(store)).map(requestView),
});

export const transcript = defineRoute({
  path: '/teams/:team/members/:member/transcript',
  summary: `A member's last ${PAGE} messages before a position, its unread mail, and what it is writing now.`,
  input: page,
  output: ANSWERS.transcript,
  async run({ store, params: { member = '' } }, span) {
    await getMember(store, member);
    const rows = await pastMessages(store, member, span);
    return {
      rows: rows.map(transcriptView),
      hasOlder: rows.length === PAGE,
      unread: (await unreadMail(store, member)).map(({ id, sender, body }) => ({ id, sender, body })),
      draft: (await readDrafts(store)).get(member) ?? '',
    };
  },
});

export const mail = defineRoute({
  path: '/teams/:team/mail',
  summary: `The last ${MOST_MESSAGES} messages, each with its state.`,
  output: ANSWERS.mail,
  run: async ({ store }) =>
    (await recentMessages(store, MOST_MESSAGES)).map(({ id, sender, recipient, state, body, sentAt }) => ({
      id,
      from: sender,
      to: recipient,
      state,
      text: body,
      at: iso(sentAt),
    })),
});

export const log = defineRoute({
  path: '/teams/:team/log',
  summary: `The last ${PAGE} events before a position, without single requests and tool calls.`,
  input: page,
  output: ANSWERS.log,
  async run({ store }, span) {
    const events = await pastEvents(store, span);
    const rows = events.map((event) => {
      const { position, at, actor, type, text } = event;
      return { position, at: iso(at), actor, type, text, isNotable: isNotable(event), colour: styleOf(event) };
    });
    return { rows, hasOlder: rows.length === PAGE };
  },
});

export const timeline = defineRoute({
  path: '/teams/:team/timeline',
  summary: 'When each member worked, waited and landed, in milliseconds since 1970.',
  output: ANSWERS.timeline,
  run: ({ store }) => timelineOf(store),
});

export const diff = defineRoute({
  path: '/teams/:team/diff',
  summary: "The team branch's changes, file by file.",
  input: z.object({
    tip: z
      .string()
      .regex(/^[0-9a-f]{40,64}$/)
      .optional()
      .describe('The commit to show. Default: the newest.'),
  }),
  output: ANSWERS.diff,
  async run({ store }, query) {
    const { gitDir, start, tip } = await branchSpan(store);
    return parseDiff(await diffText({ gitDir }, start, query.tip ?? tip));
  },
});

const taskDiff = defineRoute({
  path: '/teams/:team/tasks/:id/diff',
  summary: "A task's changes: as they landed, as its owner has them now, or as they were saved.",
  output: ANSWERS.diff,
  async run({ store, params }) {
    const task = await getTask(store, parseInput(z.object({ id: taskId }), params).id);
    return parseDiff((await diffOf(store, task)) ?? '');
  },
});

export const READS: Route[] = [
  ...[server, teams, inbox, leases, stats],
  ...[status, report, mergePreview, approvals, transcript, mail, log, timeline, diff, taskDiff],
];
