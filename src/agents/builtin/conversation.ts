import { mask } from '../../host/environment.ts';
import { registerStoredPlaceholders } from '../../host/placeholders.ts';
import { callsOf, type Message, type ToolCall } from '../../models/messages.ts';
import type { TeamStore, Tx } from '../../store/store.ts';
import { appendTranscript, type Entry, loadTranscript, openCalls } from '../../team/transcripts.ts';

const maskReply = (message: Message): Message =>
  message.role === 'assistant' ? { ...message, content: JSON.parse(mask(JSON.stringify(message.content))) } : message;

/** A member's transcript. What is in memory has always been committed first. */
export class Conversation {
  readonly #store: TeamStore;
  readonly #member: string;
  #entries: Entry[];
  /** The calls of the last reply as the model wrote them, by id. After a restart only their masked form exists. */
  #unmaskedCalls = new Map<string, ToolCall>();

  private constructor(store: TeamStore, member: string, entries: Entry[]) {
    this.#store = store;
    this.#member = member;
    this.#entries = entries;
  }

  static async load(store: TeamStore, member: string): Promise<Conversation> {
    const entries = await loadTranscript(store, member);
    registerStoredPlaceholders(JSON.stringify(entries));
    return new Conversation(store, member, entries);
  }

  get messages(): Message[] {
    return this.#entries.map((entry) => entry.message);
  }

  get openCalls() {
    return openCalls(this.#entries).map(({ call, key }) => ({ call: this.#unmaskedCalls.get(call.id) ?? call, key }));
  }

  /** Whether the model has had its say: it made no call, or one of its calls ended the turn. */
  get isAtRest(): boolean {
    for (const { message } of this.#entries.toReversed()) {
      if (message.role === 'assistant') return !callsOf(message).length && !message.cutOff;
      if (message.endsTurn) return true;
      if (message.role !== 'tool') return false;
    }
    return true;
  }

  /** Stores messages, in one transaction with whatever `also` writes. */
  async append(messages: Message[], also?: (tx: Tx) => Promise<void>): Promise<void> {
    const next = (this.#entries.at(-1)?.seq ?? 0) + 1;
    const entries = messages.map((message, index) => ({ seq: next + index, message: maskReply(message) }));
    await this.#store.write(async (tx) => {
      await appendTranscript(tx, this.#member, entries);
      await also?.(tx);
    });
    const reply = messages.findLast((message) => message.role === 'assistant');
    if (reply) this.#unmaskedCalls = new Map(callsOf(reply).map((call) => [call.id, call]));
    this.#entries = messages[0]?.role === 'summary' ? entries : [...this.#entries, ...entries];
  }
}
