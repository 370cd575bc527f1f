import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { childEnvironment } from '../../host/environment.ts';
import { startChild } from '../../host/processes.ts';
import { Refusal } from '../../host/refusal.ts';
import { once } from '../../host/serial.ts';
import { oneLine } from '../../host/text.ts';
import { buildBubblewrapCommand } from './bubblewrap.ts';
import { type Cell, proxyVariables } from './confinement.ts';

const PROXY_PORT = 11128;

/**
 * Holds a network namespace open, and relays its proxy port, and any of the host's ports, to the proxy's socket. It
 * prints its pid, and the flag that keeps a command from making namespaces of its own, where bubblewrap can do that.
 */
const HOLDER = `
listen=bind=127.0.0.1,fork,reuseaddr,backlog=512
socat TCP-LISTEN:${PROXY_PORT},$listen UNIX-CONNECT:proxy.sock & relay=$!
for port; do socat TCP-LISTEN:$port,$listen PROXY:127.0.0.1:localhost:$port,proxyport=${PROXY_PORT} & done
bwrap --unshare-user --disable-userns --dev-bind / / true 2>/dev/null && flag=--disable-userns || flag=
for port in ${PROXY_PORT} "$@"; do
  until grep -q ":$(printf %04X $port) " /proc/net/tcp; do kill -0 $relay || exit; sleep 0.002; done
done
echo $$ $flag; wait`;

/** Bubblewrap confines each command. Its only way out to the network is the proxy at `socket`. */
export function linuxCell(socket: string, hostPorts: number[]): Cell {
  const stop = new AbortController();
  let ended: Promise<unknown> | undefined;

  const holder = once(async () => {
    const argv = [
      'bwrap',
      '--unshare-user',
      '--unshare-net',
      '--dev-bind',
      '/',
      '/',
      'bash',
      '--norc',
      '-c',
      HOLDER,
      'holder',
      ...hostPorts.map(String),
    ];
    const child = startChild(argv, { cwd: dirname(socket), env: childEnvironment(), signal: stop.signal });
    ended = Promise.allSettled([child.ended]);
    child.stdin.end();
    const errors = text(child.stderr).catch(String);
    for await (const line of createInterface({ input: child.stdout })) {
      child.stdout.resume();
      return line.split(' ');
    }
    throw new Refusal(oneLine(await errors, 200) || 'bwrap did not start');
  });

  return {
    async confine({ argv, cwd, env }, confinement) {
      const isolatedEnv = { ...env, TMPDIR: '/tmp' };
      if (confinement.isAgent) {
        // A nested sandbox, such as Codex's, needs this capability to map uid 0.
        const flags = process.getuid?.() === 0 ? ['--cap-add', 'CAP_SETFCAP'] : [];
        return { argv: [...(await buildBubblewrapCommand(confinement, cwd, flags)), ...argv], cwd, env: isolatedEnv };
      }
      const [pid = '', ...flags] = await holder();
      const enter = ['nsenter', '--target', pid, '--user', '--net', '--preserve-credentials'];
      return {
        argv: [...enter, ...(await buildBubblewrapCommand(confinement, cwd, flags.filter(Boolean))), ...argv],
        cwd,
        env: { ...isolatedEnv, ...proxyVariables(PROXY_PORT) },
      };
    },
    async close() {
      stop.abort();
      await ended;
    },
  };
}
