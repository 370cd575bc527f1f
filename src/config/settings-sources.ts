import { join } from 'node:path';
import { claudeFolder, configFolder, managedFiles } from './files.ts';

export interface SettingsSource {
  file: string;
  /** It comes with the repository, so the user may never have read it. */
  isFolders: boolean;
  /** It is the administrator's. */
  isManaged: boolean;
  /** It is one of ropeteam's files, so no other program reads what is ignored in it. */
  isOwn: boolean;
}

/** The settings files that apply to `root`, from the lowest precedence to the highest. They need not exist. */
export async function listSettingsSources(root: string): Promise<SettingsSource[]> {
  const sources = [
    { file: join(claudeFolder(), 'settings.json') },
    { file: join(root, '.claude/settings.json'), isFolders: true },
    { file: join(root, '.claude/settings.local.json'), isFolders: true },
    { file: join(configFolder(), 'ropeteam/settings.json'), isOwn: true },
    { file: join(root, '.ropeteam/settings.json'), isFolders: true, isOwn: true },
    ...(await managedFiles()).map((file) => ({ file, isManaged: true })),
  ];
  return sources
    .filter(({ file }, index) => sources.findIndex((source) => source.file === file) === index)
    .map((source) => ({ isFolders: false, isManaged: false, isOwn: false, ...source }));
}
