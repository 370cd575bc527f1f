import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import * as z from 'zod';
import { type Action, perform, person } from '../../actions/action.ts';
import { answer } from '../../actions/approvals.ts';
import { ensureRunning } from '../../actions/background.ts';
import { parseInput, someText } from '../../actions/input.ts';
import { send } from '../../actions/mail.ts';
import { reviseTeam } from '../../actions/revising.ts';
import { startTeam } from '../../actions/start.ts';
import { ACTIONS } from '../../actions/table.ts';
import { taskCreate } from '../../actions/tasks.ts';
import { pr, sync } from '../../actions/team.ts';
import { optionsSchema } from '../../config/options.ts';
import { explain, ifExists, Refusal } from '../../host/refusal.ts';
import type { Store, TeamStore } from '../../store/store.ts';
import { reportOf } from '../../team/report.ts';
import { getTeam, teamExists } from '../../team/teams.ts';
import { note } from '../cli/print.ts';
import { publicReport } from '../cli/views.ts';
import { withMergeDependencies } from '../merge-dependencies.ts';
import { wake } from '../waking.ts';
import type { Key } from './idempotency.ts';
import { getCheckoutDirectory, type Outcome, type Request, type Route } from './route.ts';

export interface Write<Input = unknown> extends Omit<Route, 'run'> {
  run(request: Request & { key?: Key }, body: Input): Promise<Outcome>;
  /** Runs once the outcome is recorded, and for a repeat of the request too. */
  after?(store: TeamStore, isRepeat: boolean): Promise<void>;
}

/** For a route that is no action, and so has nothing else to parse its body. */
const defineWrite = <Input>(write: Write<Input> & { input: z.ZodType<Input> }): Write => ({
  ...write,
  run: (request, body) => write.run(request, parseInput(write.input, body)),
});

const error: z.core.$ZodErrorMap = (issue) =>
  issue.code === 'unrecognized_keys' ? `has no "${issue.keys[0]}"; see /api/openapi.json` : undefined;

/** A misspelt limit must not be passed over. */
const strictly = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape, { error });

const started = (team: string): Outcome => ({ team, text: `Team ${team} has started.` });

/** A view in which the transaction that founds a team also uses the key, so that a repeat finds that team. */
function usingAtFounding(all: Store, key: Key): Store {
  const team = (name: string): TeamStore => ({
    ...all.team(name),
    write: (change) =>
      all.team(name).write(async (tx) => {
        const existed = await teamExists(tx);
        const result = await change(tx);
        if (!existed && (await teamExists(tx))) await key.use(tx, started(name));
        return result;
      }),
  });
  return { ...all, team };
}

const options = strictly(optionsSchema.omit({ interactive: true }).shape).default({});

const start = defineWrite({
  path: '/teams',
  summary: 'Starts a team in the background, as `ropeteam run --detach` does.',
  input: strictly({
    objective: someText,
    team: z.string().optional(),
    folder: z.string().optional(),
    trust: z.boolean().optional(),
    remote: strictly({ repo: z.string().optional(), labels: z.array(z.string()).optional() }).optional(),
    options,
  }),
  async run(request, { team: name, ...given }) {
    const folder = resolve(request.folder, given.folder ?? '');
    if (!(await ifExists(stat(folder)))?.isDirectory())
      throw new Refusal(`${folder} is not a folder on this machine. Give the path of a checkout.`);
    const all = request.key ? usingAtFounding(request.all, request.key) : request.all;
    return started(await startTeam(all, { ...given, name, folder }));
  },
  async after(store) {
    if (!(await getTeam(store)).fence) await ensureRunning(store);
  },
});

const resume = defineWrite({
  path: '/teams/:team/resume',
  summary: 'Goes on with a paused team, perhaps with new options, such as a higher limit.',
  input: strictly({ options }),
  async run({ store }, input) {
    await reviseTeam(store, input.options);
    await ensureRunning(store);
    return { team: store.team, text: `Team ${store.team} goes on.` };
  },
});

const GIVES_WORK: Action[] = [answer, send, taskCreate, sync];

function project(action: Action): Write {
  const { input } = action;
  const known = input instanceof z.ZodObject && input.clone({ ...input.def, catchall: z.never(), error });
  const strict = known ? { ...action, input: known } : action;
  return {
    path: `/teams/:team/actions/${action.name}`,
    summary: action.description.trim(),
    input: known && action === pr ? known.partial() : strict.input,
    async run({ store, key, folder }, body) {
      const caller = person(getCheckoutDirectory(await getTeam(store), folder));
      const usual = action === pr && { report: publicReport(await reportOf(store)) };
      const { text, data } = await withMergeDependencies(store, note, (mergeDependencies) =>
        perform(strict, { store, caller, id: key?.id, mergeDependencies }, usual ? Object.assign(usual, body) : body),
      );
      return { team: store.team, text, ...data };
    },
    async after(store, isRepeat) {
      if (GIVES_WORK.includes(action) && !isRepeat)
        await wake(store, { failed: (failure) => note(`ropeteam: ${explain(failure)}`) });
    },
  };
}

export const WRITES: Write[] = [start, resume, ...ACTIONS.filter(({ who }) => who.includes('person')).map(project)];
