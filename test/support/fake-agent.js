// An ACP agent whose every move comes from the test, which is at the address in its first argument.
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';

const [url, ...faults] = process.argv.slice(2);
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const update = (update) => send({ method: 'session/update', params: { sessionId: 's', update } });
const post = (to, body, headers) => fetch(to, { method: 'POST', body: JSON.stringify(body), headers });
const never = new Promise(() => {});
const answers = new Map();
let ids = 0;
let server;
let isRestored = false;
let cancelled;

async function team(method, params) {
  const headers = {
    authorization: server.headers[0].value,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  const text = await (await post(server.url, { jsonrpc: '2.0', id: ++ids, method, params }, headers)).text();
  return JSON.parse(text.slice(text.indexOf('{'))).result;
}

async function open({ mcpServers, sessionId }) {
  [server] = mcpServers;
  isRestored = !!sessionId;
  if (faults.includes('no-login')) throw { code: -32000, message: 'Authentication required' };
  if (isRestored && faults.includes('forgets')) throw { code: -32002, message: 'No such session' };
  if (server && !faults.includes('drops-mcp')) await team('tools/list');
  return { sessionId: 's' };
}

async function ask(toolCall) {
  const toolCallId = `call-${++ids}`;
  const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, name: kind, optionId: kind }));
  update({ sessionUpdate: 'tool_call', toolCallId, title: 'A call', ...toolCall });
  send({
    id: toolCallId,
    method: 'session/request_permission',
    params: { sessionId: 's', toolCall: { toolCallId }, options },
  });
  const { outcome } = await new Promise((resolve) => answers.set(toolCallId, resolve));
  update({
    sessionUpdate: 'tool_call_update',
    toolCallId,
    status: outcome.optionId === 'allow_once' ? 'completed' : 'failed',
  });
  return outcome.optionId ?? outcome.outcome;
}

const MOVES = {
  say: (text) => void update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } }),
  update: (given) => void update(given),
  print: (line) => void process.stdout.write(`${line}\n`),
  read: (path) => readFile(path, 'utf8').catch((error) => error.code),
  write: ([path, text]) => writeFileSync(path, text),
  team: async ([name, input]) => (await team('tools/call', { name, arguments: input })).content[0].text,
  ask,
  daemon: () => spawn('sleep', ['600'], { detached: true, stdio: 'ignore' }).pid,
  hang: () => (faults.includes('ignores-cancel') ? never : cancelled.promise),
  die(words) {
    process.stderr.write(words);
    process.exit(9);
  },
};

async function prompt(params) {
  cancelled = Promise.withResolvers();
  for (let told = { text: params.prompt[0].text }; ; ) {
    const [[move, value]] = Object.entries(
      await (await post(url, { ...told, pid: process.pid, isRestored, server, env: process.env })).json(),
    );
    if (move === 'fail') throw value;
    if (move === 'end') return { stopReason: 'end_turn', ...value };
    told = { result: await MOVES[move](value) };
    // It calls a cancelled turn a finished one.
    if (move === 'hang') return { stopReason: 'end_turn' };
  }
}

const METHODS = {
  initialize: () =>
    faults.includes('mute')
      ? never
      : { protocolVersion: 1, agentCapabilities: { loadSession: true, mcpCapabilities: { http: true } } },
  'session/new': open,
  'session/load': open,
  'session/prompt': prompt,
  'session/set_mode': () => ({}),
};

if (faults.includes('ignores-cancel')) process.on('SIGTERM', () => {});
if (faults.includes('broken')) MOVES.die('libfake.so: not found');
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) answers.get(id)(result);
  else if (method === 'session/cancel') cancelled?.resolve();
  else
    Promise.resolve()
      .then(() =>
        METHODS[method] ? METHODS[method](params) : Promise.reject({ code: -32601, message: 'No such method' }),
      )
      .then(
        (result) => send({ id, result }),
        (error) => send({ id, error }),
      );
}
