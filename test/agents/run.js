// Installs the real agent CLIs, then runs their tests where nothing but loopback can be reached.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { launch, madeOnce, root } from '../../bin/runtime.js';

const OTHERS = ['@google/gemini-cli@0.72.0', 'opencode-ai@1.19.5', '@github/copilot@1.0.102'];
const NPM_VARIABLE =
  /^(HOME|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|(HTTPS?|NO)_PROXY|npm_config_(registry|globalconfig|userconfig))$/i;

await launch(async () => {
  const { VENDORS } = await import('../../src/config/vendors.ts');
  const specs = [...Object.values(VENDORS).flatMap(({ adapter }) => adapter?.spec ?? []), ...OTHERS];
  const PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
  const name = `.runtime/agents-${createHash('sha1').update(specs.join()).digest('hex').slice(0, 8)}`;
  const folder = await madeOnce(name, (cwd) => {
    writeFileSync(join(cwd, 'package.json'), '{}');
    // An install script runs, so it gets only what npm needs to reach its registry.
    const inherited = Object.entries(process.env).filter(([name]) => NPM_VARIABLE.test(name));
    const env = { ...Object.fromEntries(inherited), PATH };
    const npm = (...args) => spawnSync('npm', args, { cwd, env, stdio: 'inherit' }).status === 0;
    // Only OpenCode needs its install script, which puts its binary in place.
    if (!npm('install', '--ignore-scripts', '--no-audit', '--no-fund', ...specs) || !npm('rebuild', 'opencode-ai'))
      throw new Error('The agent CLIs could not be installed. Check the network, and run this again.');
  });
  const args = process.argv.slice(2);
  const command = [
    join(root, 'node_modules/.bin/vitest'),
    'run',
    ...(args.includes('--project') ? [] : ['--project', 'agents']),
    ...args,
  ];
  const { status, error } = spawnSync(
    'bwrap',
    ['--dev-bind', '/', '/', '--unshare-net', '--die-with-parent', process.execPath, ...command],
    {
      cwd: root,
      env: { PATH, NO_COLOR: '1', AGENT_CLIS: join(folder, 'node_modules') },
      stdio: 'inherit',
    },
  );
  if (error) throw new Error('These tests need Linux with bubblewrap, to keep the agents off the network.');
  process.exit(status ?? 1);
});
