import { describeUse } from '../../actions/authority.ts';
import { once } from '../../host/serial.ts';
import { paragraphs } from '../../host/text.ts';
import { callsOf, type Message, type Reply, textOf } from '../../models/messages.ts';
import { resolveModel } from '../../models/providers.ts';
import type { Member } from '../../store/schema.ts';
import type { Tx } from '../../store/store.ts';
import { introduction } from '../../team/briefing.ts';
import { turnLimit } from '../../team/budget.ts';
import { asNotice } from '../../team/inbox.ts';
import { markDelivered } from '../../team/mail.ts';
import { getMember, roleOf, setMember } from '../../team/members.ts';
import { getTeam } from '../../team/teams.ts';
import type { Agent, Seat, TurnEnd } from '../agent.ts';
import { ask } from '../asking.ts';
import { describeEmptyReplies, EMPTY_REPLY_NOTICE, isMissingAnswer, MAX_EMPTY_REPLIES } from '../empty-replies.ts';
import { systemPrompt } from '../instructions.ts';
import { type Delivery, mailbox } from '../mailbox.ts';
import { runOpenCalls } from './calls.ts';
import { compact, isFull } from './compaction.ts';
import { Conversation } from './conversation.ts';
import { mended } from './mending.ts';
import { FileViews } from './tools/file-views.ts';
import { Servers } from './tools/servers.ts';
import { Shells } from './tools/shells.ts';
import { specsOf, toolsFor } from './tools/table.ts';
import type { Bench, Tool } from './tools/tool.ts';

const GO_ON = 'The output limit cut your reply off. Go on from there, in smaller parts.';

/** The built-in agent: ask the model, run its calls, and ask again until it is at rest. */
export function builtinAgent(seat: Seat): Agent {
  const { store, project, guard, drafts } = seat;
  const { name, kind } = seat.member;
  const system = systemPrompt(seat.member, project);
  const takeMail = mailbox(seat);
  const bench: Bench = { ...seat, seen: new FileViews(), shells: new Shells(seat), servers: new Servers(seat) };
  let step: AbortController | undefined;
  let lastMailTaken = 0;

  async function loadConversation(): Promise<Conversation> {
    const conversation = await Conversation.load(store, name);
    for (const message of conversation.messages) {
      if (message.role === 'tool' && message.seen) bench.seen.add(message.seen);
    }
    return conversation;
  }
  let load = once(loadConversation);

  /** The message that brings the model up to date, if there is anything to say. */
  async function news(member: Member, messages: Message[], mail: string): Promise<Message[]> {
    const last = messages.at(-1);
    const text = paragraphs(
      !last && (await introduction(store, project, member)),
      last?.role === 'assistant' && last.cutOff && asNotice(GO_ON),
      mail,
    );
    return text ? [{ role: 'user', text }] : [];
  }

  async function record(tx: Tx, member: Member, reply: Reply): Promise<void> {
    const calls = callsOf(reply);
    // What the lead says while it works is no report.
    const lastText = kind === 'lead' && calls.length ? null : textOf(reply) || null;
    await setMember(tx, name, {
      lastText,
      compactWanted: member.compactWanted ? 0 : undefined,
      turns: (await getMember(tx, name)).turns + 1,
    });
    const files = member.requests ? [] : project.instructions.map(({ file }) => file);
    if (files.length)
      tx.emit(name, 'step.files', `${member.model} is sent ${files.join(', ')}`, { model: member.model, files });
    for (const { name: tool, arguments: input } of calls)
      tx.emit(name, 'step.call', `${name}: ${describeUse({ tool, input })}`, { tool });
  }

  /** One request, compacting first if need be. The mail counts as delivered when the reply is stored. */
  async function converse(
    conversation: Conversation,
    tools: Map<string, Tool>,
    delivery: Delivery,
    signal: AbortSignal,
  ): Promise<TurnEnd | undefined> {
    const [team, member] = [await getTeam(store), await getMember(store, name)];
    if (member.turns >= turnLimit(team, member)) return { kind: 'capped' };
    const model = resolveModel(member.model, guard.roleEnv);
    const asker = { ...seat, name, effort: roleOf(project, member)?.effort ?? team.options.effort };
    const promptWith = (told: Message[]) => ({
      system,
      tools: specsOf(tools),
      messages: [...conversation.messages, ...told],
    });
    const canCompact = () => conversation.messages.some((message) => message.role === 'assistant');
    let mustCompact = !!member.compactWanted;
    for (let emptyReplyCount = 0; ; ) {
      const mailText = paragraphs(delivery.text, emptyReplyCount && EMPTY_REPLY_NOTICE);
      let told = await news(member, conversation.messages, mailText);
      if (canCompact() && (mustCompact || isFull(seat, model, promptWith(told)))) {
        const staysAtRest = conversation.isAtRest && !delivery.mail.length;
        const stop = await compact(seat, asker, model, conversation, signal, {
          isManual: !!member.compactWanted,
          staysAtRest,
        });
        if (stop) return stop.kind === 'overflow' ? { kind: 'failed', reason: stop.reason } : stop;
        mustCompact = false;
        bench.seen.forgetContents();
        told = await news(member, conversation.messages, mailText);
      }
      if (conversation.isAtRest && !delivery.mail.length) return { kind: 'ended' };
      const answer = await ask(asker, model, promptWith(told), signal, (text) => drafts.show(name, text));
      mustCompact = answer.kind === 'overflow' && canCompact();
      if (mustCompact) continue;
      if (answer.kind === 'overflow') return { kind: 'failed', reason: answer.reason };
      if (answer.kind !== 'reply') return answer;
      const reply = mended(answer.reply, conversation.messages);
      if (isMissingAnswer(reply, conversation.messages, delivery.mail)) {
        // Only its cost is stored. The mail stays queued, so a resumed run sends it again.
        await store.write(async (tx) => {
          await answer.settle(tx);
          await drafts.clear(tx, name);
          await setMember(tx, name, { turns: (await getMember(tx, name)).turns + 1 });
        });
        if (++emptyReplyCount === MAX_EMPTY_REPLIES)
          return { kind: 'failed', reason: describeEmptyReplies(model.name) };
        if (member.turns + emptyReplyCount >= turnLimit(team, member)) return { kind: 'capped' };
        continue;
      }
      await conversation.append([...told, reply], async (tx) => {
        await answer.settle(tx);
        await drafts.clear(tx, name);
        await markDelivered(tx, delivery.mail);
        await record(tx, member, reply);
      });
      return undefined;
    }
  }

  async function turn(upTo: number, turnSignal: AbortSignal): Promise<TurnEnd> {
    const conversation = await load();
    let hasAsked = false;
    for (let isFirst = true; ; isFirst = false) {
      turnSignal.throwIfAborted();
      step = new AbortController();
      const signal = AbortSignal.any([turnSignal, step.signal]);
      const hasCalls = conversation.openCalls.length > 0;
      if (hasAsked && !hasCalls && conversation.isAtRest) return { kind: 'ended' };
      const tools = await toolsFor(bench, turnSignal);
      const failure =
        hasCalls && (await runOpenCalls(bench, tools, conversation, { turn: turnSignal, step: signal }, isFirst));
      if (failure) return { kind: 'failed', reason: failure };
      if (hasCalls && conversation.isAtRest) return { kind: 'ended' };
      try {
        signal.throwIfAborted();
        const delivery = await takeMail(upTo, signal);
        if (delivery.blocked) return { kind: 'failed', reason: delivery.blocked };
        if (conversation.isAtRest && !delivery.mail.length && !(await getMember(store, name)).compactWanted)
          return { kind: 'ended' };
        lastMailTaken = Math.max(lastMailTaken, ...delivery.mail.map(({ id }) => id));
        const end = await converse(conversation, tools, delivery, signal);
        if (end) return end;
        hasAsked = true;
      } catch (error) {
        if (turnSignal.aborted || !signal.aborted) throw error;
      }
    }
  }

  return {
    turn,
    forgetTurn() {
      load = once(loadConversation);
    },
    interrupt(mail) {
      if (mail <= lastMailTaken) return;
      lastMailTaken = mail;
      step?.abort();
    },
    async close() {
      await Promise.all([bench.shells.stopAll(), bench.servers.closeAll()]);
    },
  };
}
