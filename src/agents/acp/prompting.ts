import type * as acp from '@agentclientprotocol/sdk';
import { serial } from '../../host/serial.ts';
import type { Mail } from '../../store/schema.ts';
import type { Delivery } from '../mailbox.ts';
import type { OutsideSeat } from '../outside.ts';
import type { Session } from './session.ts';

/** One prompt, and the mail that joins it while it runs. */
export class Prompting {
  /** Mail that the agent took in mid-turn. It has reached the model only if the prompt ends well. */
  readonly joined: Mail[] = [];
  readonly #session: Session;
  readonly #how: 'steering' | 'prompt' | undefined;
  readonly #sent: Set<number>;
  readonly #inOrder = serial();
  readonly #answers: Promise<acp.PromptResponse>[] = [];
  #isClosed = false;

  constructor({ vendor }: OutsideSeat, session: Session, mail: Mail[]) {
    this.#session = session;
    this.#how = session.canSteer ? 'steering' : vendor.takesSecondPrompt ? 'prompt' : undefined;
    this.#sent = new Set(mail.map(({ id }) => id));
  }

  #words = (text: string): acp.PromptRequest => ({ sessionId: this.#session.id, prompt: [{ type: 'text', text }] });

  #prompt(text: string): Promise<acp.PromptResponse> {
    const answer = this.#session.connection.agent.request('session/prompt', this.#words(text));
    this.#answers.push(answer);
    // `run` awaits it later.
    void Promise.allSettled([answer]);
    return answer;
  }

  /** Resolves when the agent has answered this prompt and any that joined it. */
  async run(text: string): Promise<acp.PromptResponse> {
    try {
      let last = await this.#prompt(text);
      for (const answer of this.#answers) last = await answer;
      return last;
    } finally {
      this.close();
    }
  }

  /** No more mail joins. */
  close(): void {
    this.#isClosed = true;
  }

  /** Resolves when every offer so far has had its answer. */
  settled = () => this.#inOrder(async () => {});

  /** Passes on what is new in the member's mail, where the agent allows that. Returns what the agent was told. */
  offer(take: (skip: ReadonlySet<number>) => Promise<Delivery>): Promise<string | undefined> {
    return this.#inOrder(async () => {
      if (!this.#how || this.#isClosed) return undefined;
      const { mail: fresh, text } = await take(this.#sent);
      // Urgent mail interrupts instead.
      if (!fresh.length || fresh.some(({ urgent }) => urgent) || this.#isClosed) return undefined;
      if (this.#how === 'prompt') void this.#prompt(text);
      else if (!(await this.#steer(text))) return undefined;
      for (const { id } of fresh) this.#sent.add(id);
      this.joined.push(...fresh);
      return text;
    });
  }

  /** Mail that is turned down stays queued for the next prompt. */
  async #steer(text: string): Promise<boolean> {
    const request = { ...this.#words(text), _meta: { steering: { idleBehavior: 'promptRequired' } } };
    const [answer] = await Promise.allSettled([this.#session.connection.agent.request('_session/steering', request)]);
    if (answer.status === 'fulfilled' && Object(answer.value).outcome === 'injected') return true;
    this.close();
    return false;
  }
}
