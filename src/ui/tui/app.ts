import type { Options } from '../../config/options.ts';
import type { ProcessRecord } from '../../host/liveness.ts';
import { explain, Refusal } from '../../host/refusal.ts';
import { serial } from '../../host/serial.ts';
import type { TeamStore } from '../../store/store.ts';
import { hasLeft, type Overview } from '../../team/overview.ts';
import type { MemberView } from '../../team/roster.ts';
import { LEAD } from '../../team/teams.ts';
import { paneOpener } from '../panes/panes.ts';
import { alert } from './alerts.ts';
import { Completion } from './completion.ts';
import { drawDock } from './dock.ts';
import { handleKey } from './keys.ts';
import { FRAME_MS, listed } from './members.ts';
import type { Choice } from './question.ts';
import { Queue } from './queue.ts';
import { requestsOf } from './requests.ts';
import { Screen } from './screen.ts';
import type { Session } from './session.ts';
import { COMMANDS, commandIn, isCommand } from './slash.ts';
import { drawWelcome, start } from './starting.ts';
import { send } from './steering.ts';

export interface Setup {
  /** The checkout. */
  root: string;
  /** Those of the command line. */
  options: Options;
  /** For a new team. */
  name?: string;
  trust?: boolean;
  /** Show this member alone. */
  member?: string;
  /** The process that opened this view in a pane. */
  paneOf?: ProcessRecord;
}

/** The state of the terminal UI. The store holds all that matters; this holds what the person is looking at. */
export class App {
  readonly setup: Setup;
  readonly screen: Screen;
  readonly queue = new Queue(() => this.redraw());
  /** There is none until the first prompt. */
  session: Session | undefined;
  /** The person's own options for a new team; those laid over the settings; and what would run its lead. */
  chosen: Options;
  planned: Options;
  seat: Pick<MemberView, 'agent' | 'model'> | undefined;
  /** The options as they were before the mode was first changed. */
  firstOptions: Options | undefined;
  /** The member that the panel's pointer is on. */
  selected: string | undefined;
  showsTasks = false;
  /** What a running merge is doing. Unlike a note, it stays when a key is pressed. */
  mergeProgress: string | undefined;
  note: { text: string; isError?: boolean } | undefined;
  readonly #left = Promise.withResolvers<'demo' | undefined>();
  readonly #inTurn = serial();
  #openPanes: ((overview: Overview) => void) | undefined;
  #animation: NodeJS.Timeout | undefined;
  #isReadingOlder = false;
  /** The editor's text was meant for a request that has gone. */
  #hasStrayNote = false;

  constructor(setup: Setup) {
    this.setup = setup;
    this.chosen = setup.options;
    this.planned = setup.options;
    this.screen = new Screen({
      conversation: (width) => this.session?.conversation.draw(width) ?? drawWelcome(this, width),
      dock: (width) => drawDock(this, width),
      onKey: (data) => this.#onKey(data),
      onNearTop: () => this.#readOlder(),
    });
    this.screen.prompt.setAutocompleteProvider(new Completion(COMMANDS, setup.root));
    this.screen.prompt.onSubmit = (text) => this.#onSubmit(text);
  }

  /** Resolves when the person leaves, with what they want next. */
  get left(): Promise<'demo' | undefined> {
    return this.#left.promise;
  }

  get options(): Options {
    return this.session?.overview.team.options ?? this.planned;
  }

  /** The member whose conversation is open, and who gets what is typed. */
  get viewed(): string {
    return this.session?.conversation.member ?? LEAD;
  }

  get members(): MemberView[] {
    const all = this.session ? listed(this.session.overview) : [];
    return all.filter(({ name }) => name === (this.setup.member ?? name));
  }

  /** Whether keys go to the question. */
  get isChoosing(): boolean {
    return !!this.queue.current && !this.queue.writing && !this.selected && this.screen.prompt.isEmpty;
  }

  member(name: string): MemberView | undefined {
    return this.session?.overview.status.members.find((member) => member.name === name);
  }

  /** A workflow lists its lead under another name. */
  isLead(name: string): boolean {
    return name === LEAD || this.member(name)?.kind === 'lead';
  }

  /** Whether the member has a turn under way for Esc to break off. */
  isBusy(name: string): boolean {
    const { state, kind } = this.member(name) ?? {};
    if (kind === 'lead' && this.session?.overview.team.workflow) return false;
    return state === 'working' || state === 'rate-limited';
  }

  team(): Session {
    if (!this.session) throw new Refusal('There is no team yet. Say what it should do first.');
    return this.session;
  }

  redraw(): void {
    this.screen.tui.requestRender();
  }

  /** Shows a line above the editor, until the next key. */
  say(text: string | undefined, isError?: boolean): void {
    this.note = text ? { text, isError } : undefined;
    this.redraw();
  }

  fail(error: unknown): void {
    this.say(explain(error), true);
  }

  /** Does what the person asked for, after all that they asked for before it. A failure becomes a note. */
  perform(work: () => unknown): void {
    this.#inTurn(async () => work()).then(
      () => this.redraw(),
      (error) => this.fail(error),
    );
  }

  /** Puts `text` back in the editor if `work` fails, so that nothing typed is lost. */
  async withText(text: string, work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      if (this.screen.prompt.isEmpty) this.screen.prompt.setText(text);
      throw error;
    }
  }

  submit(text: string): void {
    this.screen.prompt.addToHistory(text);
    this.screen.scrollback.scrollToEnd();
    this.perform(() => {
      const command = commandIn(text);
      return command ? command(this) : this.withText(text, this.session ? send(this, text) : start(this, text));
    });
  }

  async attach(store: TeamStore, member: string): Promise<Session> {
    const { Session } = await import('./session.ts');
    this.session = await Session.open(store, member, {
      changed: (earlier) => this.#onChange(earlier),
      failed: (error) => this.fail(error),
      startsRunners: !this.setup.paneOf,
      showsBanner: !this.setup.member,
    });
    const mode = this.chosen.teammateMode ?? this.options.teammateMode;
    if (!this.setup.member) this.#openPanes = paneOpener(store, mode, (text) => this.say(text));
    this.#onChange(this.session.overview);
    return this.session;
  }

  async show(member: string): Promise<void> {
    await this.team().show(this.isLead(member) ? LEAD : member);
    this.screen.scrollback.scrollToEnd();
  }

  leave(next?: 'demo'): void {
    this.#left.resolve(next);
  }

  async close(): Promise<void> {
    clearInterval(this.#animation);
    this.session?.close();
    await this.screen.stop();
  }

  #onKey(data: string): void {
    this.note = undefined;
    try {
      handleKey(this, data);
      if (this.screen.prompt.isEmpty) this.#hasStrayNote = false;
    } catch (error) {
      this.fail(error);
    }
  }

  #onSubmit(text: string): void {
    const choice = this.queue.writing;
    if (choice && !isCommand(text)) this.#answer(choice, text);
    else if (this.#hasStrayNote && text) {
      this.screen.prompt.setText(text);
      this.say(`That request no longer needs an answer. Enter again sends your note to ${this.viewed}.`, true);
    } else if (text) this.submit(text);
    this.#hasStrayNote = false;
  }

  /** If the answer is refused, the person is back at their note. */
  #answer(choice: Choice, note: string): void {
    const { queue } = this;
    const id = queue.current?.id;
    this.screen.prompt.addToHistory(note);
    this.perform(async () => {
      try {
        await this.withText(note, queue.choose(choice, note));
      } catch (error) {
        if (queue.current?.id === id) queue.writing = choice;
        else this.#hasStrayNote = true;
        throw error;
      }
    });
  }

  #onChange(earlier?: Overview): void {
    const { session, setup } = this;
    this.redraw();
    if (!session || !earlier) return;
    const { members } = this;
    const { writing } = this.queue;
    this.queue.setRequests(requestsOf(session, setup.member));
    if (writing && !this.queue.writing) this.#hasStrayNote = true;
    if (this.selected && !members.some(({ name }) => name === this.selected)) {
      this.selected = undefined;
      // The Enter that was to open the member must not answer a question.
      this.queue.arm();
    }
    if (setup.paneOf && members.every(hasLeft)) this.leave();
    if (!setup.paneOf) alert(this.screen.tui.terminal, earlier, session.overview);
    this.#openPanes?.(session.overview);
    // Nothing is drawn, and no timer runs, while nobody works.
    if (members.some(({ state }) => state === 'working')) {
      this.#animation ??= setInterval(() => this.redraw(), FRAME_MS);
    } else {
      clearInterval(this.#animation);
      this.#animation = undefined;
    }
  }

  #readOlder(): void {
    const { session } = this;
    if (!session?.conversation.hasOlder || this.#isReadingOlder) return;
    this.#isReadingOlder = true;
    this.perform(async () => {
      await session.readOlder();
      this.screen.scrollback.keepPlace();
      this.#isReadingOlder = false;
    });
  }
}
