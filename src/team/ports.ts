import { isAlive } from '../host/liveness.ts';
import type { Tx } from '../store/store.ts';
import { getTeam, heldTeams, setTeam } from './teams.ts';

/** Below the range from which Linux and macOS pick ports themselves. */
const FIRST_PORT = 12_000;
const BLOCKS = 20;
const MEMBERS_IN_A_BLOCK = 100;
const PORTS_EACH = 10;

export interface Ports {
  (member: string): { first: number; last: number };
  /** Call it once the member's processes have ended. */
  release(member: string): void;
}

/** Gives a starting run a block of ports that no other running team has. Returns each member's range within it. */
export async function takePorts(tx: Tx): Promise<Ports> {
  const { portBlock: lastBlock } = await getTeam(tx);
  const taken = (await heldTeams(tx.within('.ports'))).flatMap(({ name, runner, portBlock }) =>
    name !== tx.team && runner && isAlive(runner) ? [portBlock] : [],
  );
  // The team's last block comes first: `merge` may run the check while a runner is using that block.
  const blocks = [lastBlock ?? 0, ...Array(BLOCKS).keys()];
  const block = blocks.find((index) => !taken.includes(index)) ?? taken.length % BLOCKS;
  await setTeam(tx, { portBlock: block });
  const places = new Map<string, number>();
  const rangeOf = (member: string) => {
    const used = new Set(places.values());
    let free = 0;
    while (used.has(free)) free++;
    const place = places.get(member) ?? free % MEMBERS_IN_A_BLOCK;
    places.set(member, place);
    const first = FIRST_PORT + (block * MEMBERS_IN_A_BLOCK + place) * PORTS_EACH;
    return { first, last: first + PORTS_EACH - 1 };
  };
  return Object.assign(rangeOf, { release: (member: string) => void places.delete(member) });
}
