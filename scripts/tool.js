// `node scripts/tool.js NAME ARGS…` runs a development tool from node_modules on a supported Node.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { launch, root } from '../bin/runtime.js';

await launch(async () => {
  const [name = '', ...args] = process.argv.slice(2);
  const { status } = spawnSync(process.execPath, [join(root, 'node_modules/.bin', name), ...args], {
    stdio: 'inherit',
  });
  process.exit(status ?? 1);
});
