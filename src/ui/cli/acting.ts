import { type Action, perform, person } from '../../actions/action.ts';
import type { TeamStore } from '../../store/store.ts';
import { withMergeDependencies } from '../merge-dependencies.ts';
import { openTeam, refuseMembers } from './opening.ts';
import { note, print, printJson } from './print.ts';

/** Performs an action as the person, and prints its reply. */
export async function act<Input>(
  action: Action<Input>,
  team: string | undefined,
  input: unknown,
  { json }: { json?: boolean },
  after?: (store: TeamStore) => Promise<void>,
): Promise<void> {
  refuseMembers();
  const store = await openTeam(team);
  const reply = await withMergeDependencies(store, note, (mergeDependencies) =>
    perform(action, { store, caller: person(process.cwd()), mergeDependencies }, input),
  );
  if (json) printJson({ team: store.team, text: reply.text, ...reply.data });
  else print(reply.text);
  await after?.(store);
}
