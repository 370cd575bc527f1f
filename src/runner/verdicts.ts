import * as z from 'zod';
import { chooseSeat } from '../actions/seating.ts';
import { ask } from '../agents/asking.ts';
import { BUILTIN } from '../config/vendors.ts';
import type { Verdict } from '../guard/hooks/handlers.ts';
import { clip, paragraphs } from '../host/text.ts';
import { closingJson } from '../models/closing-json.ts';
import { textOf } from '../models/messages.ts';
import { resolveModel } from '../models/providers.ts';
import type { Member } from '../store/schema.ts';
import { consult } from '../team/consulting.ts';
import { treeOwner } from '../team/members.ts';
import type { Site } from './site.ts';
import system from './verdicts.md';

const LONGEST_QUESTION = 200_000;

const verdictSchema = z.object({ ok: z.boolean(), reason: z.string().optional(), impossible: z.boolean().optional() });

/** The JSON object that ends a model's answer, if it fits the schema. */
export function readVerdict<T>(schema: z.ZodType<T>, text = ''): T | undefined {
  return schema.safeParse(closingJson(text)).data;
}

export interface Question {
  text: string;
  /** The judge may look around the member's worktree. */
  withTools?: boolean;
  model?: string;
  env: Record<string, string>;
}

/** Puts a yes-or-no question to a small model, at the member's expense. */
export async function judge(
  site: Site,
  member: Member,
  question: Question,
  signal: AbortSignal,
): Promise<Verdict | undefined> {
  const { project, team } = site;
  // The member's own seat has passed the budget's check, and a verdict must not fail on it.
  const options = { ...team.options, maxUsd: member.agent === BUILTIN ? undefined : team.options.maxUsd };
  const seat = chooseSeat({ model: question.model ?? 'haiku', parent: member, options, project, env: question.env });
  const text = clip(question.text, LONGEST_QUESTION);
  // An outside agent's model can only be reached through that agent.
  if (question.withTools || seat.agent !== BUILTIN) {
    const consultation = { ...seat, purpose: 'hook', parent: treeOwner(member), prompt: paragraphs(system, text) };
    return readVerdict(verdictSchema, await consult(site.store, consultation, signal));
  }
  const model = resolveModel(seat.model, question.env);
  const prompt = { system, tools: [], messages: [{ role: 'user' as const, text }] };
  const answer = await ask({ ...site, name: member.name, effort: 'low' }, model, prompt, signal);
  if (answer.kind !== 'reply') return undefined;
  await site.store.write(answer.settle);
  return readVerdict(verdictSchema, textOf(answer.reply));
}
