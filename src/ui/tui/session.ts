import { type Action, perform, person, type Reply } from '../../actions/action.ts';
import { serial } from '../../host/serial.ts';
import type { TeamStore } from '../../store/store.ts';
import type { MergeDependencies } from '../../team/merge.ts';
import { type Overview, overviewOf } from '../../team/overview.ts';
import { wake } from '../waking.ts';
import { Conversation } from './conversation.ts';
import { UnmergedWorkMonitor } from './unmerged-work.ts';

/** A runner that is killed says nothing, so a held team is looked at this often. */
const LIVENESS_MS = 2000;
const LEAST_PAUSE_MS = 15;
/** Reading takes at most a fifth of the time, however large and busy the team, so that keys stay quick. */
const PAUSE_FACTOR = 4;

export interface Watcher {
  /** There is something new to draw. `earlier` is the overview that was replaced, if one was. */
  changed(earlier?: Overview): void;
  failed(error: unknown): void;
  /** A pane has none of the person's keys, so it leaves starting runners to the terminal that opened it. */
  startsRunners: boolean;
  /** A view of one member does not show whether there is work to merge. */
  showsBanner: boolean;
}

/** One terminal's view of one team: it follows the store, and acts as the person. */
export class Session {
  readonly store: TeamStore;
  overview: Overview;
  conversation: Conversation;
  readonly unmergedWork: UnmergedWorkMonitor;
  readonly #watcher: Watcher;
  readonly #inTurn = serial();
  readonly #unfollow: () => void;
  #starting: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #restUntil = 0;
  /** The person's mail up to this id has had a runner. */
  #served: number;

  static async open(store: TeamStore, member: string, watcher: Watcher): Promise<Session> {
    const session = new Session(store, await overviewOf(store), member, watcher);
    await session.refresh();
    if (watcher.showsBanner) void session.unmergedWork.update();
    return session;
  }

  private constructor(store: TeamStore, overview: Overview, member: string, watcher: Watcher) {
    this.store = store;
    this.overview = overview;
    this.conversation = new Conversation(store, member);
    this.#watcher = watcher;
    this.unmergedWork = new UnmergedWorkMonitor(store, watcher);
    // Looking at a paused team does not resume it.
    this.#served = Math.max(0, ...overview.unanswered.map((mail) => mail.id));
    const unsubscribe = store.subscribe(() => this.#refreshSoon());
    const liveness = setInterval(() => this.overview.isRunning && this.#refreshSoon(), LIVENESS_MS);
    this.#unfollow = () => {
      unsubscribe();
      clearInterval(liveness);
    };
  }

  get isStarting(): boolean {
    return !!this.#starting && !this.overview.isRunning;
  }

  async act<Input>(action: Action<Input>, input: Input, mergeDependencies?: MergeDependencies): Promise<Reply> {
    const reply = await perform(action, { store: this.store, caller: person(process.cwd()), mergeDependencies }, input);
    await this.refresh();
    return reply;
  }

  /** For after anything but mail that gives the team work. Mail is noticed in the store, whoever's terminal sent it. */
  async run(): Promise<void> {
    if (!this.#watcher.startsRunners) return;
    this.#starting ??= wake(this.store, { resumes: true, failed: this.#watcher.failed })
      .finally(() => {
        this.#starting = undefined;
        this.#watcher.changed();
      })
      .then(() => this.refresh());
    this.#watcher.changed();
    await this.#starting;
  }

  /** Resolves once no runner is on its way, so that the overview tells whether the team is running. */
  async settle(): Promise<void> {
    await Promise.allSettled([this.#starting]);
    await this.refresh();
  }

  show(member: string): Promise<void> {
    return this.#inTurn(async () => {
      const conversation = new Conversation(this.store, member);
      await conversation.readNewer();
      this.conversation = conversation;
    });
  }

  readOlder(): Promise<void> {
    return this.#inTurn(() => this.conversation.readOlder());
  }

  refresh(): Promise<void> {
    return this.#inTurn(async () => {
      const [began, earlier] = [performance.now(), this.overview];
      this.overview = await overviewOf(this.store, earlier);
      const hasNews = await this.conversation.readNewer();
      const now = performance.now();
      this.#restUntil = now + Math.max(LEAST_PAUSE_MS, (now - began) * PAUSE_FACTOR);
      this.#serveMail();
      // While work is unmerged, a further landing changes nothing until the next poll.
      const hasLanded = this.overview.team.tip !== earlier.team.tip;
      if (hasLanded && this.#watcher.showsBanner && !this.unmergedWork.hasUnmergedWork) void this.unmergedWork.update();
      if (this.overview !== earlier) this.#watcher.changed(earlier);
      else if (hasNews) this.#watcher.changed();
    });
  }

  close(): void {
    this.#unfollow();
    this.unmergedWork.close();
    clearTimeout(this.#timer);
  }

  #refreshSoon(): void {
    this.#timer ??= setTimeout(
      () => {
        this.#timer = undefined;
        this.refresh().catch(this.#watcher.failed);
      },
      Math.max(0, this.#restUntil - performance.now()),
    );
  }

  /**
   * Starts a runner for mail that came while there was none, or too late for the one that was leaving. Each message
   * gets one try, and none once a runner has taken it up: so a pause holds, and a failing provider causes no loop.
   */
  #serveMail(): void {
    const { isRunning, unanswered, status } = this.overview;
    if (this.isStarting) return;
    const isTakenUp = (name: string) => status.members.some((each) => each.name === name && each.state !== 'idle');
    const fresh = unanswered.filter(({ id, recipient }) => id > this.#served && (!isRunning || isTakenUp(recipient)));
    this.#served = Math.max(this.#served, ...fresh.map((mail) => mail.id));
    if (fresh.length && !isRunning) this.run().catch(this.#watcher.failed);
  }
}
