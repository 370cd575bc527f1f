import { findModelRestriction } from '../config/model-policy.ts';
import type { Options } from '../config/options.ts';
import type { Project } from '../config/project.ts';
import { parseRule } from '../config/rules.ts';
import { BUILTIN, VENDORS, vendorOf } from '../config/vendors.ts';
import {
  describeUnenforcedOption,
  predictMissingSandbox,
  requireEnforceableRules,
} from '../guard/sandbox/enforcement.ts';
import { findProgram, keysMatching, variable } from '../host/environment.ts';
import { Refusal } from '../host/refusal.ts';
import { defaultModel, fullModelName, keyVariables, resolveModel } from '../models/providers.ts';
import type { Member } from '../store/schema.ts';

export interface SeatWish {
  agent?: string;
  /** An id, or a size such as `haiku`. */
  model?: string;
  /** The model to use, and to take sizes from, in place of the parent's. */
  usualModel?: string;
  /** It passes on its agent, and its model to a member of the same agent. */
  parent?: Pick<Member, 'agent' | 'model'>;
  options: Options;
  project?: Pick<Project, 'agents' | 'untrustedFiles' | 'modelPolicy'>;
  /** A role's variables. */
  env?: Record<string, string>;
}

const SIZE = /^(fable|opus|sonnet|haiku)$/;

/** The vendors whose agents are on PATH, in the order in which one is picked. */
export const installedAgents = () =>
  Object.entries(VENDORS).flatMap(([name, { program, adapter }]) =>
    [program, adapter?.program].some((each) => each && findProgram(each)) ? [name] : [],
  );

/** The built-in agent if it has a model to run, else the first agent that is installed. */
export function defaultAgent(model?: string): string {
  if (keyVariables().some(variable) || (model && !SIZE.test(model))) return BUILTIN;
  const [found] = installedAgents();
  if (found) return found;
  throw new Refusal(
    `No model key found, and no agent CLI. Set one of ${keyVariables().join(', ')}; install one of ${Object.keys(VENDORS).join(', ')}; or pass --model ollama/NAME. \`ropeteam demo\` needs none.`,
  );
}

/** What to tell the person of a choice that they did not make. */
export function seatHints({ agent }: Options, lead: Pick<Member, 'agent'>): string[] {
  if (agent || lead.agent === BUILTIN) return [];
  return [`no model key is set, so the team runs on ${lead.agent}, which is installed; --agent chooses another`];
}

/** An outside member's model is stored as `agent:id`, or as the agent's name where the agent chooses. This is the id. */
export function outsideModel({ agent, model }: Pick<Member, 'agent' | 'model'>): string | undefined {
  if (model === agent) return undefined;
  return model.startsWith(`${agent}:`) ? model.slice(agent.length + 1) : model;
}

function builtinSeat({ model: wish, usualModel, parent, env }: SeatWish) {
  const inherited = () => parent?.model ?? defaultModel();
  const usual = () => (usualModel ? fullModelName(usualModel, inherited) : inherited());
  const model = wish ? fullModelName(wish, usual) : usual();
  return { model, priced: resolveModel(model, env).priced };
}

function checkOutside(agent: string, { options, project }: SeatWish): void {
  const { install, loads = [] } = vendorOf(agent);
  const own = project?.agents ?? {};
  const names = [...new Set([BUILTIN, ...Object.keys(VENDORS), ...Object.keys(own)])];
  if (!names.includes(agent)) throw new Refusal(`There is no agent "${agent}". Agents: ${names.join(', ')}.`);
  const command = own[agent]?.command;
  if (!command && !installedAgents().includes(agent))
    throw new Refusal(`${agent} is not installed. Install it (${install}), or choose another agent.`);
  if (command && !command.includes('/') && !findProgram(command))
    throw new Refusal(`The agent ${agent} needs ${command}, which is not on PATH. Install it, or mend your settings.`);
  if (options.sandbox === 'required')
    throw new Refusal(
      `${agent}'s commands reach the network outside ropeteam's sandbox. Pass --sandbox auto, or --agent builtin.`,
    );
  if (options.denyHost?.length)
    throw new Refusal(
      `${agent} keeps its own network, so denyHost (${options.denyHost[0]}) cannot bind it. Use --agent builtin, or remove that restriction.`,
    );
  const rules = { deny: (options.deny ?? []).map(parseRule), ask: (options.ask ?? []).map(parseRule) };
  requireEnforceableRules(agent, own[agent], rules, predictMissingSandbox(options));
  const file = loads.find((each) => project?.untrustedFiles?.includes(each));
  if (file) throw new Refusal(`${agent} would load this folder's ${file}. Review that, then start with --trust.`);
}

function outsideSeat(agent: string, wish: SeatWish) {
  checkOutside(agent, wish);
  const { provider, hasSizes, reportsCost, keys } = vendorOf(agent);
  const applies = (name?: string) => name && name !== 'inherit' && (hasSizes || !SIZE.test(name));
  const named = outsideModel({
    agent,
    model: [wish.model, wish.usualModel, wish.parent?.model].find(applies) ?? agent,
  });
  const [, prefix, rest] = /^(anthropic|openai|google|ollama)\/(.+)/.exec(named ?? '') ?? [];
  if (provider && prefix && prefix !== provider)
    throw new Refusal(`${agent} runs ${provider}'s models, not ${named}. Name one of those, or leave the model out.`);
  const id = (provider && rest) || named;
  // What a subscription would have cost is no spend, unless the user asks for it to be counted.
  const isMetered =
    wish.options.maxUsd !== undefined || Object.keys(keysMatching(keys)).some((key) => key.endsWith('_KEY'));
  return { model: id ? `${agent}:${id}` : agent, priced: !!reportsCost && isMetered };
}

/** What will run a member. It refuses what could not run, or whose cost an explicit budget could not count. */
export function chooseSeat(given: SeatWish): { agent: string; model: string; priced: boolean } {
  const cause = predictMissingSandbox(given.options);
  const reason = cause && describeUnenforcedOption(given.options, cause);
  if (reason) throw new Refusal(reason);
  const agent = given.agent ?? given.parent?.agent ?? defaultAgent(given.model);
  const wish = { ...given, parent: given.parent?.agent === agent ? given.parent : undefined };
  const { model, priced } = agent === BUILTIN ? builtinSeat(wish) : outsideSeat(agent, wish);
  const restriction = findModelRestriction(wish.project?.modelPolicy, { agent, model }, wish.env);
  // As in Claude Code, a role's or a hook's size that the settings exclude falls back to the inherited model.
  if (restriction && wish.parent && SIZE.test(wish.model ?? '')) return chooseSeat({ ...given, model: undefined });
  if (restriction) throw new Refusal(restriction);
  if (!priced && wish.options.maxUsd !== undefined) {
    throw new Refusal(`${model} has no known price, so --max-usd cannot count it. Use --max-tokens, or another model.`);
  }
  return { agent, model, priced };
}
