import { bundled } from '../../bin/bundle.js';

/** Bundles once, rather than in every test that happens to be first. */
export async function setup() {
  await bundled();
}
