import { variable } from './environment.ts';

/** Whether a person can type here, and the cursor can be moved. */
export const hasTerminal = () => process.stdin.isTTY && process.stdout.isTTY && variable('TERM') !== 'dumb';
