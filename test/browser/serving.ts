import { until } from '../support/world.ts';

export const MODEL = 'anthropic/claude-haiku-4-5';

/** Waits for the address that a process prints, and gives a client for it. */
export async function served(program) {
  const printed = () => /(http\S+)\/#token=(\S+)/.exec(program.output.stdout + program.output.stderr);
  await until(printed);
  const [address, origin, token] = printed();
  const open = (path, init = {}) =>
    fetch(`${origin}/api${path}`, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
  const get = async (path) => (await open(path)).json();
  async function post(path, body, headers = {}) {
    const response = await open(path, { method: 'POST', body: JSON.stringify(body), headers });
    return { code: response.status, ...(await response.json()) };
  }
  const reaches = (outcome) => until(async () => (await get('/teams/t')).outcome === outcome);
  return { program, address, origin, port: new URL(origin).port, token, open, get, post, reaches };
}

export const serve = (w, ...flags) => served(w.start('web', ...flags));
