import type { Model } from './providers.ts';
import type { Failure } from './request.ts';

const PATIENCE_MS = 15 * 60_000;
const LONGEST_RETRY_AFTER_MS = 60 * 60_000;
const LONGEST_BACK_OFF_MS = 30_000;
const FIRST_CONTACT_TRIES = 3;

/** One provider's health, shared by all members that use it, so that they pause together. */
export class Outage {
  /** No request should start before this time. */
  until = 0;
  #since: number | undefined;
  #rounds = 0;
  #hasAnswered = false;

  recovered(): void {
    this.#hasAnswered = true;
    this.#since = undefined;
    this.#rounds = 0;
  }

  /** Moves `until`, and says whether to try again. Requests that fail together count as one round. */
  failed({ kind, retryAfterMs = 0 }: Pick<Failure, 'kind' | 'retryAfterMs'>, now = Date.now()): boolean {
    this.#since ??= now;
    if (now >= this.until) this.#rounds++;
    // An address that has never answered is more likely wrong than down.
    if (kind === 'unreachable' && !this.#hasAnswered && this.#rounds >= FIRST_CONTACT_TRIES) return false;
    if (now - this.#since > PATIENCE_MS || retryAfterMs > LONGEST_RETRY_AFTER_MS) return false;
    const backOff = Math.min(250 * 2 ** this.#rounds, LONGEST_BACK_OFF_MS);
    this.until = Math.max(this.until, now + Math.max(retryAfterMs, backOff));
    return true;
  }
}

/** Members with the same key at the same address share a rate limit. */
export class Outages {
  readonly #all = new Map<string, Outage>();

  of({ key, entry }: Model): Outage {
    const account = `${entry.baseUrl} ${key}`;
    const outage = this.#all.get(account) ?? new Outage();
    this.#all.set(account, outage);
    return outage;
  }
}
