#!/usr/bin/env node
import module from 'node:module';
import { pathToFileURL } from 'node:url';
import { bundled } from './bundle.js';
import { launch, root } from './runtime.js';

await launch(async () => {
  const entry = await bundled();
  module.enableCompileCache(`${entry}.cache`);
  const { main } = await import(pathToFileURL(entry).href);
  await main(root);
});
