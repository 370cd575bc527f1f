import { oneLine } from '../host/text.ts';
import type { Mail } from '../store/schema.ts';
import { localised } from '../team/briefing.ts';
import { asNotice, labelled, waitingMail } from '../team/inbox.ts';
import { bounceOne } from '../team/mail.ts';
import { USER } from '../team/teams.ts';
import type { Seat } from './agent.ts';

export interface Delivery {
  /** Mark these as delivered once the model has accepted `text`. */
  mail: Mail[];
  text: string;
  /** Why a hook kept the user's request itself from the lead. */
  blocked?: string;
}

/** Gives a member's waiting mail as one text. The user's own words first pass the UserPromptSubmit hooks, once each. */
export function mailbox({
  store,
  team,
  member,
  guard,
  workspace,
}: Seat): (upTo: number, signal: AbortSignal, skip?: ReadonlySet<number>) => Promise<Delivery> {
  const passed = new Map<number, string | undefined>();
  return async (upTo, signal, skip) => {
    // First, so that word of a file that another member is changing too comes with this very step.
    await workspace.survey();
    const mail: Mail[] = [];
    const parts: string[] = [];
    for (const each of await waitingMail(store, member.name, upTo)) {
      if (skip?.has(each.id)) continue;
      if (each.sender === USER && !passed.has(each.id)) {
        const { block, stop, context } = await guard.hooks('UserPromptSubmit', { prompt: each.body }, signal);
        const why = (block ?? stop) && `a UserPromptSubmit hook blocks it: ${oneLine(block ?? stop ?? '', 500)}`;
        if (why && each.kind === 'brief') return { mail: [], text: '', blocked: `The request was not sent, as ${why}` };
        if (why) await store.write((tx) => bounceOne(tx, each, why));
        if (why) continue;
        passed.set(each.id, context);
      }
      const context = passed.get(each.id);
      mail.push(each);
      parts.push(
        localised(store, team, member, labelled(each)),
        ...(context ? [asNotice(`From a UserPromptSubmit hook:\n${context}`)] : []),
      );
    }
    return { mail, text: parts.join('\n\n') };
  };
}
