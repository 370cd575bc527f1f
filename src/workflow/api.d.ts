/** The public types of `import { … } from 'ropeteam'`. They depend on nothing else. */

export interface StepOptions {
  /** The same key is the same work across all runs in this checkout, and not only within this one. */
  shared?: boolean;
}

export interface AgentOptions extends StepOptions {
  /** Names the work. Without one, the prompt and these options do. */
  key?: string;
  /** For the task list. */
  label?: string;
  /** A JSON Schema, or a Zod schema, that the answer must fit. Without one, the answer is text. */
  schema?: object;
  agent?: string;
  model?: string;
  role?: string;
  /** Lets it edit. Its changes land through the gates. A step is read-only otherwise. */
  land?: boolean;
  /** A command that must pass, on top of the run's check. */
  check?: string;
  /** For each try. */
  timeoutSeconds?: number;
  /** How often a try that times out, breaks down or keeps missing its schema is made again. Default: 0. */
  retries?: number;
}

export type Answer<T> =
  { status: 'done'; value: T; commit: string | null } | { status: 'uncertain' | 'failed'; reason: string };

export interface Decision {
  approved: boolean;
  note: string | null;
}

type ResultOf<Job> = Awaited<Job extends () => infer Result ? Result : Job>;

/** What `--args` gave. */
export function args<T = unknown>(): T;
/** Has an agent do one job, in a fresh context. */
export function agent<T = string>(prompt: string, options?: AgentOptions): Promise<Answer<T>>;
/** Does a side effect, and keeps its result as JSON. If a crash cuts it short, it runs again with the same `idempotencyKey`. */
export function step<T>(
  key: string,
  effect: (call: { idempotencyKey: string; signal: AbortSignal }) => T | Promise<T>,
  options?: StepOptions,
): Promise<T>;
/** Asks the person, and waits for as long as that takes. */
export function approve(question: string, options?: { key?: string; detail?: string }): Promise<Decision>;
/** Waits for all. A job is a promise, or a function to call. */
export function parallel<Jobs extends readonly unknown[] | []>(
  jobs: Jobs,
): Promise<{ -readonly [At in keyof Jobs]: ResultOf<Jobs[At]> }>;
/** Takes each item through the stages, without waiting for the others. A stage that gives null ends its item. */
export function pipeline<Item, Result = unknown>(
  items: readonly Item[],
  // biome-ignore lint/suspicious/noExplicitAny: each stage takes what the one before it gives
  ...stages: ((previous: any, item: Item, index: number) => unknown)[]
): Promise<(Result | null)[]>;
export function phase(title: string): void;
export function log(text: string): void;

export interface TeamEvent {
  id: number;
  at: string;
  actor: string;
  type: string;
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: its fields depend on `type`
  data: Record<string, any>;
}

/** `ropeteam report --json` gives the same, with more fields. */
export interface Report {
  team: string;
  outcome: 'running' | 'done' | 'unfinished' | 'limit' | 'waiting' | 'stopped';
  reason: string | null;
  summary: string | null;
  branch: string | null;
  changes: { status: string; path: string }[];
  risks: string[];
  usage: { requests: number; inputTokens: number | null; outputTokens: number | null; usd: number | null };
}

export interface Team {
  name: string;
  /** The log after the event `after`, until the run ends. */
  events(after?: number): AsyncGenerator<TeamEvent>;
  report(): Promise<Report>;
  /** Waits for the run to end. */
  finished(): Promise<Report>;
  send(member: string, message: string): Promise<void>;
  /** Answers the request that an `approval.asked` event names in `data.id`. */
  answer(id: number, approve: boolean, note?: string): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a team in the background. Other options are those of `ropeteam run`, as in `maxUsd` for `--max-usd`. */
export function startTeam(
  request: string,
  options?: { team?: string; folder?: string; [option: string]: unknown },
): Promise<Team>;
export function openTeam(name: string): Promise<Team>;
