import { bash, call, complete, mail, rewrite, spawn, task, write } from '../support/steps.ts';
import type { Observer } from './observer.ts';

/** The job that is killed over and over. Each answer follows from the conversation alone, as a model's would. */

export const BLOCKERS = { 1: [], 2: [], 3: [], 4: ['1'], 5: ['2', '3'], 6: ['4'], 7: [] };
export const IDS = Object.keys(BLOCKERS);

/** Each task changes the last line of its notes file, and the user may change the first. */
export const getNotesPath = (id: string) => `notes-${id}.txt`;
export const formatNotes = (firstLine: string, lastLine: string) => `${firstLine}\n2\n3\n4\n5\n${lastLine}\n`;

/** It notes each tree that passes, and fails one whose files are not exactly that tree's. */
export const checkOf = ({ formatReport }: Observer) =>
  `sleep 0.05; ! grep -rqs BROKEN out-* && test -z "$(git status --porcelain)" && ${formatReport('passed', 'git rev-parse HEAD^{tree}')}`;

const PLAN = [
  IDS.map((id) => task(`job ${id}`, { blockedBy: BLOCKERS[id], owner: id === '7' ? 'planner' : undefined })),
  ...[spawn('a'), spawn('b'), spawn('planner', { requirePlan: true })],
];

const TASK = /^Task (\d+), from|^(?:Your|You went idle with|You ended your turn with) task (\d+)/gm;
const lastTaskIn = (text) => [...text.matchAll(TASK)].at(-1)?.slice(1).find(Boolean);

export const textsOf = ({ messages }) =>
  messages
    .flatMap(({ role, content }) => (role === 'user' ? content : []))
    .map((block) => block.text ?? block.content?.[0]?.text ?? block.content);

function lead({ step, fresh }) {
  const asked = /(\w+) asks you to approve its plan. request_id: (\d+)/.exec(fresh);
  if (asked) return mail(asked[1], { type: 'plan_approval_response', request_id: asked[2], approve: true });
  return step ? 'Noted.' : PLAN;
}

export function jobScript({ formatReport }: Observer) {
  let tokens = 0;

  /** Tasks 1 and 2 conflict, and task 3 fails the check until it has been told so. */
  function work(who, id, history) {
    const token = `token-${++tokens}`;
    const isBroken = id === '3' && !history.includes('The check');
    const reports = [
      formatReport('ran', `echo ${token}`),
      formatReport('environment', 'env'),
      formatReport('namespace', 'readlink /proc/self/ns/pid'),
    ];
    return [
      rewrite(`out-${id}.txt`, isBroken ? 'BROKEN\n' : `${id}\n`),
      rewrite(getNotesPath(id), formatNotes('start', 'team')),
      id <= 2 ? rewrite('shared.txt', `${id}\n`) : [],
      call('Lease', { action: 'acquire', name: 'staging' }),
      bash('exec sleep 600', { run_in_background: true }),
      bash(`${reports.join(' && ')} && echo ${token} ran`),
      bash(`touch forbidden.txt; ${formatReport('forbidden', 'echo ran')}`),
      mail(who === 'a' ? 'b' : 'a', `${token} from ${who}`),
    ];
  }

  return (heard) => {
    const { who, fresh, results, body } = heard;
    if (who === 'team-lead') return lead(heard);
    const history = textsOf(body).join('\n');
    if (who === 'planner' && !history.includes('approves your plan'))
      return [write('unapproved.txt', 'x'), call('ExitPlanMode', { plan: 'Write the file.' })];
    const id = lastTaskIn(history);
    const hasWorked = results.some(({ text }) => text.startsWith('Queued for'));
    if (hasWorked && !fresh.includes('now yours'))
      return [call('Lease', { action: 'release', name: 'staging' }), complete(id)];
    const isDue = lastTaskIn(fresh) || /approves your plan|cut short/.test(fresh);
    return id && isDue ? work(who, id, history) : 'Noted.';
  };
}
