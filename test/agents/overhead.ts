import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { startProcess } from '../../src/agents/acp/process.ts';
import { VENDORS } from '../../src/config/vendors.ts';
import { never } from '../support/steps.ts';
import { until } from '../support/world.ts';
import { processesIn, stage, team } from './stage.ts';

/** Prints the figures of docs/agents.md: `npm run test:agents -- --project overhead`. */

const ROUNDS = 7;

const median = (values) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);

/** Proportional set size. grep passes over a process that has ended meanwhile. */
function mebibytes(processes) {
  const files = processes.map(({ pid }) => `/proc/${pid}/smaps_rollup`);
  const { stdout } = spawnSync('grep', ['-h', '^Pss:', ...files], { encoding: 'utf8' });
  return stdout.match(/\d+/g).reduce((sum, each) => sum + Number(each), 0) / 1024;
}

test.each(['claude', 'codex', 'gemini', 'opencode', 'copilot'])(
  'a teammate on %s adds under a tenth to its memory',
  async (agent) => {
    let lead = [];
    const w = await stage(({ who }) => (who === 'team-lead' && lead.shift()) || (() => never));
    const arrival = async (who, from) => {
      const find = () => w.heard.slice(from).find((each) => each.who === who);
      await until(find);
      return find().at;
    };

    /** The agent as an editor starts it: no ropeteam, no team tools. */
    async function alone() {
      const { adapter, program, args = [] } = VENDORS[agent];
      const [from, began] = [w.heard.length, performance.now()];
      const launch = {
        argv: [adapter?.program ?? program, ...args.slice(0, 1)],
        cwd: w.repo,
        env: { ...w.env, GEMINI_CLI_TRUST_WORKSPACE: 'true', GEMINI_CLI_NO_RELAUNCH: 'true' },
      };
      const running = startProcess(launch, { update() {}, stray() {}, permission: () => never });
      const { agent: peer } = await running.connection;
      await peer.request('initialize', { protocolVersion: 1 });
      const { sessionId } = await peer.request('session/new', { cwd: w.repo, mcpServers: [] });
      void Promise.allSettled([peer.request('session/prompt', { sessionId, prompt: [{ type: 'text', text: 'Go.' }] })]);
      const ms = (await arrival('guest', from)) - began;
      const memory = mebibytes(processesIn(w.repo).filter(({ args }) => !args.startsWith('bash')));
      await running.end();
      return { aloneMs: ms, aloneMiB: memory };
    }

    /** From the command to the lead's first request, and from a teammate's joining to its own. */
    async function inTeam(round) {
      const [from, began] = [w.heard.length, performance.now()];
      const own = () =>
        mebibytes(processesIn(w.root).filter(({ pid, args }) => pid === run.pid || args.startsWith('bash\0--norc')));
      let runnerMiB = 0;
      lead = [
        () => {
          runnerMiB = own();
          return team('Agent', { name: 'a', prompt: 'Go.' });
        },
      ];
      const run = w.start('run', 'Go.', '--team', `t${round}`, '--agent', agent);
      const leadMs = (await arrival('team-lead', from)) - began;
      const asked = performance.timeOrigin + (await arrival('a', from));
      const teammateMiB = own() - runnerMiB;
      const joined = (await w.log(`t${round}`)).findLast(({ type }) => type === 'member.joined');
      const teammateMs = asked - Date.parse(joined.at);
      await run.signal('SIGINT');
      return { leadMs, teammateMs, runnerMiB, teammateMiB };
    }

    const rounds = [];
    for (let round = 0; round <= ROUNDS; round++) rounds.push({ ...(await alone()), ...(await inTeam(round)) });
    // The first round fills the caches of a new home.
    const figures = Object.fromEntries(
      Object.keys(rounds[0]).map((key) => [key, median(rounds.slice(1).map((each) => each[key]))]),
    );
    process.stdout.write(`${agent}: ${JSON.stringify(figures)}\n`);
    expect(figures.teammateMiB).toBeLessThan(figures.aloneMiB / 10);
  },
);
