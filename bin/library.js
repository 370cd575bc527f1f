// The entry of `import { … } from 'ropeteam'`. Its types are in src/workflow/api.d.ts.
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { bundled } from './bundle.js';
import { root } from './runtime.js';

const library = await import(pathToFileURL(join(dirname(await bundled()), 'library.mjs')).href);
library.setPackageRoot(root);

export const { agent, approve, args, log, openTeam, parallel, phase, pipeline, startTeam, step } = library;
