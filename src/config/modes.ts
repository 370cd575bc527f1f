import { normalizeKey } from './key-names.ts';

/** From the least authority to the most. */
export const MODES = ['plan', 'dontAsk', 'default', 'acceptEdits', 'auto', 'bypassPermissions'] as const;

export type Mode = (typeof MODES)[number];

/** Matches the names, exact or not, of the modes above `default`. */
export const WIDE_MODE_NAME = /^(allow|accept|auto|bypass)/i;

/** Ignores letter case, dashes and underscores. */
export function asMode(name: unknown): Mode | undefined {
  const key = typeof name === 'string' ? normalizeKey(name) : undefined;
  return key === 'manual' ? 'default' : MODES.find((mode) => normalizeKey(mode) === key);
}

export function lowestMode(ceiling: Mode, ...wishes: (Mode | null | undefined)[]): Mode {
  return MODES.find((mode) => mode === ceiling || wishes.includes(mode)) ?? ceiling;
}

export const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;

export type Effort = (typeof EFFORTS)[number];

export const TEAMMATE_MODES = ['in-process', 'auto', 'tmux', 'iterm2', 'zellij', 'wezterm'] as const;
