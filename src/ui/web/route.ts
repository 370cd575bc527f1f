import type * as z from 'zod';
import type { Store, TeamStore } from '../../store/store.ts';
import type { Team } from '../../team/teams.ts';

export interface Request {
  all: Store;
  /** The team in the path, which exists. A route with none in its path has a view of every team. */
  store: TeamStore;
  params: Record<string, string>;
  /** Where the server was started. */
  folder: string;
}

/** What the command of the same name prints with --json. */
export type Outcome = { team: string; text: string } & Record<string, unknown>;

/** One row of the API. The router and the OpenAPI document are both made from these. */
export interface Route<Input = unknown, Output = unknown> {
  /** Under /api, with `:name` for each parameter. */
  path: string;
  summary: string;
  /** The query of a GET, or the body of a POST. */
  input?: z.ZodType<Input>;
  /** What `run` answers with, at the least. */
  output?: z.ZodType;
  run(request: Request, input: Input): Promise<Output>;
}

/** The directory that selects the checkout of `team`. A pool team's is the clone in which the server runs. */
export const getCheckoutDirectory = (team: Team, serverDirectory: string) => (team.pool ? serverDirectory : team.root);

export const defineRoute = <Input, Shape, Output extends Shape>(
  route: Route<Input, Output> & { output: z.ZodType<Shape> },
): Route<Input, Output> => route;

export type Answer<Of> = Of extends Route<infer _Input, infer Output> ? Output : never;
