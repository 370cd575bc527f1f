import { acpAgent } from '../agents/acp/agent.ts';
import type { Agent, Seat } from '../agents/agent.ts';
import { builtinAgent } from '../agents/builtin/agent.ts';
import { commandAgent } from '../agents/command/agent.ts';
import { type Account, newAccount, outsideSeat } from '../agents/outside.ts';
import { BUILTIN } from '../config/vendors.ts';
import { once } from '../host/serial.ts';
import type { Member } from '../store/schema.ts';
import { getMember, treeOwner } from '../team/members.ts';
import { watchCheckout } from './checkout-watch.ts';
import { environmentOf } from './command-environment.ts';
import { guardOf } from './guarding.ts';
import { ownWorkspace } from './own-workspace.ts';
import { makeProjectCopy } from './project-copy.ts';
import { sharedWorkspace } from './shared-workspace.ts';
import type { Site } from './site.ts';

/** The live side of each member: its workspace, its guard and its agent, made on first use. */
export class Seats {
  readonly #site: Site;
  readonly #firstCheck: Promise<unknown>;
  readonly #seats = new Map<string, Promise<Seat>>();
  readonly #agents = new Map<string, Agent>();
  readonly #accounts = new Map<string, Account>();
  #checkoutWatch: Promise<() => Promise<void>> | undefined;
  readonly projectCopy = once(() => makeProjectCopy(this.#site));

  constructor(site: Site, firstCheck: Promise<unknown>) {
    this.#site = site;
    this.#firstCheck = firstCheck;
  }

  async #make(member: Member): Promise<Seat> {
    const site = this.#site;
    const { store, team, project, outages, drafts, repository } = site;
    if (member.agent !== BUILTIN && !member.guest) {
      this.#checkoutWatch ??= watchCheckout(site);
      await this.#checkoutWatch;
    }
    const owner = treeOwner(member);
    const own = () =>
      repository ? ownWorkspace(site, repository, member) : sharedWorkspace(site, member, this.#firstCheck);
    const workspace = owner === member.name ? own() : (await this.seat(await getMember(store, owner))).workspace;
    return {
      store,
      team,
      project,
      outages,
      drafts,
      member,
      workspace,
      guard: guardOf(site, member, workspace, this.projectCopy),
    };
  }

  seat(member: Member): Promise<Seat> {
    const seat = this.#seats.get(member.name) ?? this.#make(member);
    this.#seats.set(member.name, seat);
    return seat;
  }

  #newAgent(seat: Seat): Agent {
    const { agent, name } = seat.member;
    if (agent === BUILTIN) return builtinAgent(seat);
    const account = this.#accounts.get(agent) ?? newAccount();
    this.#accounts.set(agent, account);
    const outside = outsideSeat(seat, account, environmentOf(this.#site, name));
    return outside.settings.protocol === 'plain' ? commandAgent(outside) : acpAgent(outside);
  }

  agent(seat: Seat): Agent {
    const agent = this.#agents.get(seat.member.name) ?? this.#newAgent(seat);
    this.#agents.set(seat.member.name, agent);
    return agent;
  }

  has = (name: string) => this.#agents.has(name);

  interrupt(name: string, mail: number): void {
    this.#agents.get(name)?.interrupt(mail);
  }

  forgetTurn(name: string): void {
    this.#agents.get(name)?.forgetTurn();
  }

  /** Ends the member's processes. If it works again, it starts from the store. */
  async vacate(name: string): Promise<void> {
    await this.#agents.get(name)?.close();
    await this.#site.sandbox?.closeCell(name);
    this.#agents.delete(name);
    this.#seats.delete(name);
  }

  async closeAgents(): Promise<void> {
    await Promise.all([...this.#agents.values()].map((agent) => agent.close()));
    await (await this.#checkoutWatch)?.();
  }
}
