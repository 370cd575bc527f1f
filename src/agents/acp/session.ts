import { setTimeout as sleep } from 'node:timers/promises';
import type * as acp from '@agentclientprotocol/sdk';
import type { Action } from '../../actions/action.ts';
import { outsideModel } from '../../actions/seating.ts';
import { actionsFor, describeAction } from '../../actions/table.ts';
import { TEAM_SERVER } from '../../config/vendors.ts';
import { toolBan } from '../../guard/permissions.ts';
import { Refusal } from '../../host/refusal.ts';
import { unlessAborted } from '../../host/serial.ts';
import { oneLine, some } from '../../host/text.ts';
import type { MemberServer } from '../../mcp/member-server.ts';
import type { Member } from '../../store/schema.ts';
import { roleOf } from '../../team/members.ts';
import { launchOf } from '../launching.ts';
import type { OutsideSeat } from '../outside.ts';
import { wordsOf } from './failures.ts';
import { type AgentProcess, type Listener, startProcess } from './process.ts';

const START_MS = 120_000;
const CONNECT_MS = 10_000;
/** Agents that start together race to refresh one login, and can sign each other out. */
const STAGGER_MS = 1000;

export interface Opening {
  member: Member;
  /** The conversation to go on with. */
  earlier?: string;
  instructions: string;
  listener: Listener;
  onTeamCall(action: Action, input: Record<string, unknown>): Promise<{ text: string }>;
}

/** One process of an agent, with the one conversation that it holds. */
export interface Session {
  id: string;
  connection: acp.ClientConnection;
  model: string;
  /** It has the earlier conversation. */
  isRestored: boolean;
  /** It took the instructions as a system prompt. */
  isInstructed: boolean;
  canSteer: boolean;
  /** False while it ought to have reached the team's server and has not. */
  hasTeamTools(): boolean;
  /** Whether the process has to be restarted for its sandbox to protect a file that has appeared since. */
  isOutdated(): Promise<boolean>;
  /** Ends the process, and says how it ended. */
  close(): Promise<string>;
}

type Setup = Pick<acp.NewSessionResponse, 'sessionId' | 'configOptions'>;

async function serveTools({ guard, project }: OutsideSeat, { member, onTeamCall }: Opening) {
  const policy = await guard.policy();
  const actions = actionsFor(member)
    .filter((action) => !toolBan(policy, action.name))
    .map((action) => ({ ...action, description: describeAction(action, project) }));
  return actions.length ? (await import('../../mcp/member-server.ts')).serveMember(actions, onTeamCall) : undefined;
}

/** Undefined if the agent cannot bring the conversation back, and has to be briefed anew. */
async function restore(
  { agent, signal }: acp.ClientConnection,
  can: acp.AgentCapabilities,
  request: acp.LoadSessionRequest,
): Promise<Setup | undefined> {
  const method = can.sessionCapabilities?.resume ? 'session/resume' : can.loadSession && 'session/load';
  if (!method) return undefined;
  return agent.request(method, request).then(
    (setup) => ({ ...setup, sessionId: request.sessionId }),
    (error) => (signal.aborted ? Promise.reject(error) : undefined),
  );
}

/** Returns the model that the agent says it uses. */
async function chooseModel(agent: acp.ClientContext, setup: Setup, member: Member): Promise<string | undefined> {
  const { sessionId } = setup;
  const option = setup.configOptions?.find((each) => each.category === 'model' || each.id === 'model');
  const wish = outsideModel(member);
  if (!wish) return option?.currentValue ?? Object(setup).models?.currentModelId;
  const byOption = () =>
    agent.request('session/set_config_option', { sessionId, configId: option?.id ?? 'model', value: wish });
  try {
    // Copilot has the option without listing it, and Gemini has only the older method.
    await (Object(setup).models && !option
      ? agent.request('session/set_model', { sessionId, modelId: wish })
      : byOption());
    return wish;
  } catch (error) {
    const listed =
      option?.type === 'select' ? option.options.flatMap((each) => ('value' in each ? each : each.options)) : [];
    const choices = listed.length
      ? ` It has ${some(
          listed.map(({ value }) => value),
          20,
        )}.`
      : '';
    throw new Refusal(
      `it refuses the model ${wish} (${wordsOf(error)}).${choices} Choose another, or leave the model out.`,
    );
  }
}

async function handshake(seat: OutsideSeat, opening: Opening, connection: acp.ClientConnection, server?: MemberServer) {
  const { vendor, settings, workspace, store } = seat;
  const { member, earlier, instructions } = opening;
  const { agent } = connection;
  const hello = await agent.request('initialize', {
    protocolVersion: 1,
    clientInfo: { name: 'ropeteam', version: '1' },
  });
  const can = hello.agentCapabilities ?? {};
  if (hello.protocolVersion !== 1)
    throw new Refusal(`it speaks ACP ${hello.protocolVersion}, not 1. Use a version that speaks 1.`);
  if (server && !can.mcpCapabilities?.http)
    throw new Refusal(
      'it takes no MCP server over HTTP, so it cannot have the team tools. Update it, or set it up as a plain agent.',
    );
  const isInstructed = !!can.sessionCapabilities?.systemPrompt;
  const request: acp.NewSessionRequest = {
    cwd: workspace.folder,
    mcpServers: server
      ? [
          {
            type: 'http',
            name: TEAM_SERVER,
            url: server.url,
            headers: [{ name: 'Authorization', value: server.authorization }],
          },
        ]
      : [],
    ...(isInstructed && { systemPrompt: { mode: 'append', content: [{ type: 'text', text: instructions }] } }),
    _meta: vendor.meta,
  };
  const restored = earlier ? await restore(connection, can, { ...request, sessionId: earlier }) : undefined;
  const setup = restored ?? (await agent.request('session/new', request));
  const modeId = settings.mode ?? vendor.mode;
  if (modeId) await agent.request('session/set_mode', { sessionId: setup.sessionId, modeId });
  const model = await chooseModel(agent, setup, member);
  const effort = roleOf(seat.project, member)?.effort ?? seat.team.options.effort;
  const level = setup.configOptions?.find((each) => each.category === 'thought_level');
  // Not every model has every level, and one that lacks it keeps its own.
  if (effort && level)
    await Promise.allSettled([
      agent.request('session/set_config_option', { sessionId: setup.sessionId, configId: level.id, value: effort }),
    ]);
  const { name: program = member.agent, version } = hello.agentInfo ?? {};
  const text = `${member.name} runs on ${[program, version].filter(Boolean).join(' ')}, with ${model ?? 'its usual model'}`;
  await store.write(async (tx) =>
    tx.emit(member.name, 'step.agent', oneLine(text, 200), { version, model, isRestored: !!restored }),
  );
  return {
    id: setup.sessionId,
    isRestored: !!restored,
    isInstructed,
    canSteer: !!Object(hello._meta?.steering).supported,
  };
}

/** Starts the member's agent and opens its conversation. If that fails, no process is left, and the error has its words. */
export async function openSession(seat: OutsideSeat, opening: Opening, signal: AbortSignal): Promise<Session> {
  const { isOutdated, ...launch } = await launchOf(seat, signal);
  const opened = Promise.withResolvers<void>();
  let running: AgentProcess | undefined;
  let server: MemberServer | undefined;
  let connection: acp.ClientConnection | undefined;
  const close = async () => {
    server?.close();
    return (await running?.end()) ?? '';
  };
  const startMs = Math.min(START_MS, seat.timeoutMs);
  let deadline: AbortSignal | undefined;
  try {
    const mayStart = seat.account.starts(async () => {});
    void seat.account.starts(() => Promise.race([opened.promise, sleep(STAGGER_MS, undefined, { ref: false })]));
    await unlessAborted(mayStart, signal);
    running = startProcess(launch, opening.listener);
    server = await serveTools(seat, opening);
    connection = await running.connection;
    await unlessAborted(seat.workspace.forFiles(false), signal);
    deadline = AbortSignal.timeout(startMs);
    const facts = await unlessAborted(
      handshake(seat, opening, connection, server),
      AbortSignal.any([signal, deadline]),
    );
    let hasTools = !server;
    const connected = server?.connected.then(() => {
      hasTools = true;
    });
    // One that has not connected by then may yet do so when it is prompted.
    if (!seat.vendor.connectsLate)
      await Promise.race([connected, sleep(Math.min(CONNECT_MS, startMs / 4), undefined, { signal, ref: false })]);
    return { ...facts, connection, model: opening.member.model, hasTeamTools: () => hasTools, isOutdated, close };
  } catch (error) {
    const hasDied = connection?.signal.aborted;
    const how = await close();
    signal.throwIfAborted();
    if (!hasDied && !deadline?.aborted) throw error;
    const what = hasDied ? 'it ends at once' : `it gives no answer in ${startMs / 1000} s`;
    throw new Refusal(`${what} (${how}). Check that its command works by itself, and speaks ACP.`);
  } finally {
    opened.resolve();
  }
}
