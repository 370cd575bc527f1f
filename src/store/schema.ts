import type { Generated, Selectable } from 'kysely';

/** Both databases hold a flag as an integer, a time as milliseconds since 1970, and JSON as text. */
type Flag = Generated<0 | 1>;
type Counter = Generated<number>;
type Json = string;

export type Outcome = 'done' | 'unfinished' | 'limit' | 'waiting' | 'stopped';

interface Teams {
  name: string;
  /** The user's checkout; for a team of the pool, its repository's address. */
  root: string;
  /** Where its files are or last were, on a store that machines share. */
  machine: string | null;
  /** Set for a team that workers run. */
  pool: Json | null;
  /** Its job in the pool's queue, from when it is queued until its run ends. */
  job: string | null;
  /** The repository's common git directory; null where members share the checkout. */
  gitDir: string | null;
  objective: string;
  /** The person who started it. */
  askedBy: string | null;
  /** The conversation elsewhere that it was asked for in. Each has one team at most. */
  origin: string | null;
  options: Json;
  start: string | null;
  startedDirty: Flag;
  tip: string | null;
  /** The tip as of the last `merge`. */
  merged: string | null;
  /** The branch that the user was on. */
  startBranch: string | null;
  /** What `pr` last pushed. */
  published: string | null;
  goal: Json | null;
  /** The script that leads it, in place of a model. */
  workflow: Json | null;
  portBlock: number | null;
  /** What the check says of the tip; null until it has run. */
  health: 'green' | 'red' | null;
  /** The check's output, while the tip is red. */
  failure: string | null;
  startedRed: Flag;
  /** Null from the start of a run until its end. */
  outcome: Outcome | null;
  reason: string | null;
  summary: string | null;
  /** Something has happened that the lead has not had a digest of. */
  news: Flag;
  stopWanted: Flag;
  runner: Json | null;
  fence: Counter;
  heartbeatAt: Counter;
  activeMs: Counter;
  createdAt: number;
}

/** What the project's own files said when the team started. */
interface Projects {
  team: string;
  project: Json;
}

interface Members {
  team: string;
  name: string;
  kind: 'lead' | 'teammate' | 'subagent';
  parent: string | null;
  agent: string;
  model: string;
  priced: Flag;
  role: string | null;
  readOnly: Flag;
  /** The most authority that its role or its spawn asked for. The user's mode is still the ceiling. */
  mode: string | null;
  /** It is read-only while its plan is `required` or `sent`. */
  plan: 'required' | 'sent' | 'approved' | null;
  maxTurns: number | null;
  /** The process of a guest, for which no runner runs turns. */
  guest: Json | null;
  /** Set for a subagent that ropeteam itself has asked for a verdict. */
  purpose: string | null;
  /** The task of the workflow step that it exists for. */
  step: number | null;
  /** Its step is over, and its usage has been added to the script's. */
  archived: Flag;
  /** `new` has had no turn yet; `capped` has used up its requests. */
  state: 'new' | 'idle' | 'working' | 'capped' | 'stopped' | 'failed';
  reason: string | null;
  retryAt: number | null;
  /** The member whose response spawned this one and has not run to its end. */
  heldBy: string | null;
  /** It sent mail in its last turn, so it may be waiting for an answer. */
  asked: Flag;
  mailWakes: Counter;
  mailHeld: Flag;
  shutdown: 'asked' | 'agreed' | null;
  /** The person has broken off its turn, and it has not been woken since. */
  interrupted: Flag;
  compactWanted: Flag;
  /** An outside agent's own name for the conversation, and whatever else it needs in order to go on. */
  session: Json | null;
  /** Its turn has ended, and the hooks on going idle have not run since. */
  hooksDue: Flag;
  /** How many times in a row those hooks have sent it back. */
  sendBacks: Counter;
  /** Model requests since its last assignment. */
  turns: Counter;
  /** Its latest words, until the end of the turn passes them on. */
  lastText: string | null;
  lastListing: string | null;
  /** What its worktree needs before the next turn. */
  sync: 'task' | 'merge' | 'reset' | null;
  /** Its worktree holds work that was taken from it, and that has to be saved: at once, or after its turn. */
  shelve: 'now' | 'later' | null;
  requests: Counter;
  inputTokens: Counter;
  cachedTokens: Counter;
  outputTokens: Counter;
  usd: Counter;
  /** The worst case of the request in flight. */
  reservedTokens: Counter;
  reservedUsd: Counter;
  /** Requests whose usage never came, and their worst case. */
  unknownRequests: Counter;
  unknownTokens: Counter;
  unknownUsd: Counter;
  position: number;
  activeAt: number;
}

interface Tasks {
  team: string;
  id: number;
  /** A `checklist` item has no gate; `changes` stands for edits that were made outside any task. */
  kind: 'work' | 'checklist' | 'changes';
  subject: string;
  description: string;
  status: 'pending' | 'in_progress' | 'completed' | 'failed' | 'deleted';
  /** `submitted` lasts until the owner's turn ends and its worktree is snapshotted. */
  stage: 'working' | 'submitted' | 'hooks' | 'in review' | 'needs approval' | 'checking' | 'landing' | null;
  owner: string | null;
  /** The owner was named, rather than picked by dispatch. */
  pinned: Flag;
  author: string;
  /** The member that is still editing it. */
  heldBy: string | null;
  /** The member whose worktree still holds its work. */
  leftWith: string | null;
  files: Json | null;
  check: string | null;
  key: string | null;
  result: string | null;
  /** The JSON Schema that a workflow step's result must fit. */
  shape: Json | null;
  /** How many members a workflow step has had. */
  tries: Counter;
  /** How many of its blockers are not complete. */
  waiting: Counter;
  /** The length of its longest chain of dependants. */
  depth: Counter;
  refusals: Counter;
  reminders: Counter;
  failure: string | null;
  snapshot: string | null;
  submittedAt: number | null;
  candidate: string | null;
  /** A hash of the exact change that its reviewer approved. */
  reviewed: string | null;
  /** The user's commit that it takes in, which becomes its second parent. */
  incoming: string | null;
  commit: string | null;
  verdict: 'passed' | 'no new failures' | 'unverified' | 'unchecked' | 'no change' | null;
  /** The commit that holds its unlanded work. */
  saved: string | null;
  reported: Flag;
  createdAt: number;
  finishedAt: number | null;
}

interface Dependencies {
  team: string;
  task: number;
  blocker: number;
}

interface Mails {
  team: string;
  id: number;
  /** `brief`, `message` and `report` are a sender's words; `notice` and `task` are ropeteam's. */
  kind: 'brief' | 'message' | 'report' | 'notice' | 'task';
  sender: string;
  recipient: string;
  body: string;
  state: 'held' | 'queued' | 'delivered' | 'bounced' | 'dropped';
  wakes: Flag;
  urgent: Flag;
  /** It is dropped if this task moves on first. */
  task: number | null;
  sentAt: number;
}

interface Approvals {
  team: string;
  id: number;
  /** A `gate` stands between a task and the branch. */
  kind: 'permission' | 'plan' | 'question' | 'gate' | 'review' | 'mail' | 'decision';
  /** Asking again with the same key finds the same approval. */
  key: string;
  member: string;
  /** The person, or for a plan perhaps the lead. The person may answer those too. */
  decider: string;
  title: string;
  detail: string;
  /** The rule that would allow the like of it. */
  rule: string | null;
  task: number | null;
  mail: number | null;
  state: 'pending' | 'approved' | 'denied' | 'withdrawn';
  note: string | null;
  answeredBy: string | null;
  /** The call that it allowed has begun. */
  used: Flag;
  askedAt: number;
  answeredAt: number | null;
}

interface Drafts {
  team: string;
  member: string;
  text: string;
}

/** What a check said of one tree. */
interface Checks {
  team: string;
  key: string;
  passed: Flag;
  failures: number;
  output: string;
}

interface Touches {
  team: string;
  member: string;
  path: string;
  /** The lines that the member is changing; null if it has only seen the file. */
  lines: string | null;
}

/** What can be leased. One that nobody has configured takes one holder. */
interface Resources {
  name: string;
  holders: number;
  probe: string | null;
  fence: number;
}

/** A place in a resource's queue, and then its lease. */
interface Claims {
  /** Always the leases' own log, since claims are numbered across teams. */
  team: string;
  id: number;
  name: string;
  holderTeam: string | null;
  holder: string;
  holding: Json;
  state: 'waiting' | 'granted' | 'held' | 'revoked' | 'ended';
  fence: number | null;
  note: string | null;
  since: number;
  expiresAt: number;
}

interface Trust {
  root: string;
  fingerprint: string;
  at: number;
}

interface Worktrees {
  team: string;
  name: string;
  gitDir: string;
  base: string;
  /** The tree that was last handed in, while it is at the gates and once it has landed. */
  settled: string | null;
  /** Set while the files are being replaced: the tree that they are to become. */
  moving: string | null;
  /** In the pool: the latest commits of its files, newest first. The newest may not have reached the remote. */
  checkpoints: Json | null;
}

interface Transcripts {
  team: string;
  member: string;
  seq: number;
  role: string;
  entry: Json;
  at: number;
}

/** The replies to tool calls that changed something, so that a repeated call changes nothing. */
interface Calls {
  team: string;
  member: string;
  id: string;
  reply: Json;
}

/** What listed users have said in Slack. */
export interface SlackMessage {
  channel: string;
  ts: string;
  thread: string;
  user: string;
  text: string;
  isMention: 0 | 1;
  /** It is `founding` from just before it starts a team, and `sent` once it is mail to one. */
  state: 'new' | 'founding' | 'sent' | 'done';
}

interface SlackPosts {
  team: string;
  key: string;
  ts: string;
  /** A hash of what it says. */
  shown: string;
}

interface Events {
  team: string;
  id: number;
  at: number;
  actor: string;
  type: string;
  text: string;
  data: Json;
}

export interface Schema {
  version: { version: number };
  teams: Teams;
  projects: Projects;
  members: Members;
  tasks: Tasks;
  dependencies: Dependencies;
  mail: Mails;
  approvals: Approvals;
  drafts: Drafts;
  checks: Checks;
  touches: Touches;
  resources: Resources;
  claims: Claims;
  trust: Trust;
  worktrees: Worktrees;
  transcripts: Transcripts;
  calls: Calls;
  slackMessages: SlackMessage;
  slackPosts: SlackPosts;
  events: Events;
}

export type TeamRow = Selectable<Teams>;
export type Member = Selectable<Members>;
export type Task = Selectable<Tasks>;
export type Mail = Selectable<Mails>;
export type Approval = Selectable<Approvals>;
export type Claim = Selectable<Claims>;
export type WorktreeRow = Selectable<Worktrees>;
