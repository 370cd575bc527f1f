import type { Hook } from '../../config/hooks.ts';
import { mask, variable } from '../../host/environment.ts';
import { type Launch, runCommand } from '../../host/processes.ts';
import { wayOut } from '../../host/proxy.ts';
import { explain } from '../../host/refusal.ts';
import type { HandlerResult } from './outcome.ts';

const USUAL_SECONDS: Record<string, number> = { prompt: 30, agent: 60 };
const MOST_OUTPUT = 1_000_000;

export interface Verdict {
  ok: boolean;
  reason?: string;
  impossible?: boolean;
}

export interface HookLaunch extends Launch {
  /** Called once the command has ended, in whichever way. */
  cleanUp(): Promise<void>;
}

/** What handlers need from the runner. */
export interface HookMeans {
  launch(hook: Hook): Promise<HookLaunch>;
  /** A model's verdict; `hook.type` says whether it has tools. Undefined if it gave none that can be read. */
  judge(hook: Hook, prompt: string, signal: AbortSignal): Promise<Verdict | undefined>;
}

async function runProgram(hook: Hook, input: string, means: HookMeans, signal: AbortSignal): Promise<HandlerResult> {
  const launch = await means.launch(hook).catch(explain);
  // Otherwise a member could switch a guard off by making its script impossible to pin.
  if (typeof launch === 'string') {
    signal.throwIfAborted();
    return { kind: 'said', stdout: '', blocks: launch };
  }
  const { argv, cleanUp, ...place } = launch;
  const { code, stdout, stderr } = await runCommand(argv, {
    ...place,
    signal,
    input: `${input}\n`,
    most: MOST_OUTPUT,
  }).finally(cleanUp);
  if (code === 0 || code === 2) return { kind: 'said', stdout, blocks: code === 2 ? stderr : undefined };
  const how = code === 126 || code === 127 ? 'could not start' : 'failed';
  return { kind: 'failed', stdout, cause: `${how} (exit ${code}): ${hook.command}\n${stderr || stdout}`.trim() };
}

async function post(
  { url = '', headers = {}, allowedEnvVars = [] }: Hook,
  body: string,
  signal: AbortSignal,
): Promise<HandlerResult> {
  const fill = (text: string) =>
    text.replace(/\$\{?(\w+)\}?/g, (_, name: string) => (allowedEnvVars.includes(name) && variable(name)) || '');
  const filled = Object.entries(headers).map(([name, value]) => [name, fill(value)]);
  const { fetch } = await wayOut();
  const response = await fetch(url, {
    method: 'POST',
    body,
    signal,
    redirect: 'error',
    headers: { 'content-type': 'application/json', ...Object.fromEntries(filled) },
  });
  const stdout = mask((await response.text()).slice(0, MOST_OUTPUT));
  if (!response.ok) return { kind: 'failed', cause: `got the status ${response.status}` };
  return !stdout.trim() || stdout.trimStart().startsWith('{')
    ? { kind: 'said', stdout }
    : { kind: 'failed', cause: 'got an answer that is not JSON' };
}

async function askModel(hook: Hook, input: string, means: HookMeans, signal: AbortSignal): Promise<HandlerResult> {
  const { prompt = '', event } = hook;
  const verdict = await means.judge(
    hook,
    prompt.includes('$ARGUMENTS') ? prompt.split('$ARGUMENTS').join(input) : `${prompt}\n\n${input}`,
    signal,
  );
  if (!verdict) return { kind: 'failed', cause: 'got no verdict from its model' };
  if (verdict.ok || (verdict.impossible && event !== 'TaskCompleted' && /Stop|Idle/.test(event)))
    return { kind: 'said', stdout: '' };
  const stops = hook.type === 'prompt' && !hook.continueOnBlock && /ToolUse|Idle/.test(event);
  return {
    kind: 'said',
    stdout: stops ? JSON.stringify({ continue: false, stopReason: verdict.reason }) : '',
    blocks: verdict.reason ?? '',
  };
}

/** Rejects only if `signal` aborts. Any other trouble is a result. */
export async function runHandler(
  hook: Hook,
  input: string,
  means: HookMeans,
  signal: AbortSignal,
): Promise<HandlerResult> {
  const seconds = Math.min(hook.timeout ?? USUAL_SECONDS[hook.type] ?? 600, 86_400);
  const deadline = AbortSignal.timeout(Math.ceil(seconds * 1000));
  const limited = AbortSignal.any([signal, deadline]);
  try {
    if (hook.type === 'command') return await runProgram(hook, input, means, limited);
    if (hook.type === 'http') return await post(hook, input, limited);
    if (hook.type === 'prompt' || hook.type === 'agent') return await askModel(hook, input, means, limited);
    return { kind: 'failed', cause: `is of the type "${hook.type}", which ropeteam cannot run` };
  } catch (error) {
    signal.throwIfAborted();
    return {
      kind: 'failed',
      cause: deadline.aborted ? `did not end within ${seconds} s` : `failed: ${explain(error)}`,
    };
  }
}
