import { join } from 'node:path';
import { treesFolder } from '../../host/paths.ts';
import type { Mail } from '../../store/schema.ts';
import type { TeamStore } from '../../store/store.ts';
import { readDrafts } from '../../team/drafts.ts';
import { PAGE, pastEvents, pastMessages, type Span, unreadMail } from '../../team/history.ts';
import { LEAD, RUNTIME } from '../../team/teams.ts';
import { type Block, drawLetter, drawSpeech, eventBlocks, messageBlocks } from './blocks.ts';
import { type Draw, remembered } from './lines.ts';
import { dim } from './theme.ts';

/** The largest position that both databases can compare with. */
const END = 2 ** 31 - 1;

/** The end of a list in the store, which grows at both ends as it is read. */
class Tail<Row extends { position: number; at: number }> {
  rows: Row[] = [];
  hasOlder = false;
  readonly #read: (span: Span) => Promise<Row[]>;

  constructor(read: (span: Span) => Promise<Row[]>) {
    this.#read = read;
  }

  /** Everything from this time on has been read. */
  get horizon(): number {
    return this.hasOlder ? (this.rows[0]?.at ?? 0) : 0;
  }

  async readOlder(): Promise<number> {
    const older = await this.#read({ before: this.rows[0]?.position ?? END });
    this.hasOlder = older.length === PAGE;
    this.rows = older.concat(this.rows);
    return older.length;
  }

  async readNewer(): Promise<number> {
    const last = this.rows.at(-1);
    if (!last) return this.readOlder();
    const newer = await this.#read({ after: last.position });
    if (newer.length) this.rows = this.rows.concat(newer);
    return newer.length;
  }
}

function stacked(blocks: Block[], width: number): string[] {
  return blocks.flatMap(({ group, draw }, index) =>
    group && group === blocks[index - 1]?.group ? draw(width) : ['', ...draw(width)],
  );
}

/** One member's conversation, from its end backwards as far as the person has scrolled. Its reads must not overlap. */
export class Conversation {
  readonly member: string;
  readonly #store: TeamStore;
  readonly #messages;
  readonly #events;
  #isExpanded = false;
  #drawn = new Map<string, Draw>();
  #past: Draw = () => [];
  #present: Draw = () => [];
  #presentKey = '';
  /** The last mail that was there before the draft began. The draft answers that, and none that came later. */
  #answering = 0;

  constructor(store: TeamStore, member: string) {
    this.member = member;
    this.#store = store;
    this.#messages = new Tail((span) => pastMessages(store, member, span));
    this.#events = new Tail(async (span) => (member === LEAD ? pastEvents(store, span) : []));
  }

  get hasOlder(): boolean {
    return this.#messages.hasOlder || this.#events.hasOlder;
  }

  /** Returns whether there is anything new to draw. */
  async readNewer(): Promise<boolean> {
    const added = (await this.#messages.readNewer()) + (await this.#events.readNewer());
    if (added) this.#arrange();
    // An outside agent's prompt is in its transcript before it has accepted the mail in it.
    const last = this.#messages.rows.at(-1);
    const promptedAt = last?.message.role === 'user' ? last.at : 0;
    const unread = (await unreadMail(this.#store, this.member)).filter((mail) => mail.sentAt > promptedAt);
    const draft = (await readDrafts(this.#store)).get(this.member)?.trim() ?? '';
    if (!draft || !this.#presentKey) this.#answering = unread.at(-1)?.id ?? 0;
    const key = `${unread.map((mail) => mail.id)} ${draft}`;
    if (key === this.#presentKey) return added > 0;
    this.#presentKey = key;
    this.#present = remembered((width) => this.#drawPresent(unread, draft, width));
    return true;
  }

  async readOlder(): Promise<void> {
    await (this.#events.horizon > this.#messages.horizon ? this.#events : this.#messages).readOlder();
    this.#arrange();
  }

  /** Between compact calls, mail and notices, and the whole of each. */
  toggleExpanded(): void {
    this.#isExpanded = !this.#isExpanded;
    this.#drawn.clear();
    this.#arrange();
  }

  draw(width: number): string[] {
    return this.#past(width).concat(this.#present(width));
  }

  #arrange(): void {
    const { home, team } = this.#store;
    const worktree = join(treesFolder(home, team), this.member, '/');
    const style = { isExpanded: this.#isExpanded, shorten: (text: string) => text.replaceAll(worktree, '') };
    const horizon = Math.max(this.#messages.horizon, this.#events.horizon);
    const blocks = [...messageBlocks(this.#messages.rows, style), ...eventBlocks(this.#events.rows)]
      .filter((block) => block.at >= horizon)
      .sort((a, b) => a.at - b.at)
      .map((block) => ({ ...block, draw: this.#drawn.get(block.key) ?? remembered(block.draw) }));
    this.#drawn = new Map(blocks.map(({ key, draw }) => [key, draw]));
    this.#past = remembered((width) => stacked(blocks, width));
  }

  #drawPresent(unread: Mail[], draft: string, width: number): string[] {
    const letter = (mail: Mail) => {
      const isWaiting = mail.sender !== RUNTIME && (!draft || mail.id > this.#answering);
      return ['', ...drawLetter(mail, false, width), ...(isWaiting ? [dim('  pending')] : [])];
    };
    return [
      ...unread.filter((mail) => mail.id <= this.#answering).flatMap(letter),
      ...(draft ? ['', ...drawSpeech(draft, width)] : []),
      ...unread.filter((mail) => mail.id > this.#answering).flatMap(letter),
    ];
  }
}
