import type { Options } from '../../config/options.ts';

export type ModeOptions = Required<Pick<Options, 'permissionMode' | 'delegate'>>;

const USUAL = ['default', 'acceptEdits', 'plan'] as const;

export function modeName({ permissionMode = 'default', delegate }: Options): string {
  if (!delegate) return permissionMode;
  return permissionMode === 'default' ? 'delegate' : `delegate, ${permissionMode}`;
}

/** The mode after `current`. One with more authority is in the cycle only if the person chose it at the start. */
export function nextMode(current: Options, first: Options): ModeOptions {
  const modes = [...new Set([...USUAL, first.permissionMode ?? 'default'])];
  if (current.delegate) return { permissionMode: 'default', delegate: false };
  const next = modes[modes.indexOf(current.permissionMode ?? 'default') + 1];
  return { permissionMode: next ?? 'default', delegate: !next };
}
