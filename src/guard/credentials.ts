import { homedir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { claudeFolder, configFolder } from '../config/files.ts';
import { variable } from '../host/environment.ts';
import { isWithin } from '../host/paths.ts';

/** Where keys, logins and the sockets that act with them usually are, from the home folder. */
const PLACES = `
  .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .pypirc .npmrc .pgpass .password-store .vault-token
  .cache/huggingface/token .terraform.d .colima .lima .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
  .config/gh .config/gcloud .config/git/credentials .config/github-copilot .config/op .config/rclone .config/ropeteam
  .claude.json .claude/.credentials.json .claude/settings.json .claude/projects .codex .gemini .copilot .cursor
  .local/share/opencode .local/share/keyrings .mozilla .config/google-chrome .config/chromium Library/Keychains
  .bash_history .zsh_history .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .config/fish`;

/** Variables that name such a place. */
const VARIABLES = `
  AWS_SHARED_CREDENTIALS_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG CODEX_HOME DOCKER_CONFIG GH_CONFIG_DIR GNUPGHOME
  GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG NETRC PGPASSFILE`;

export const words = (text: string) => text.trim().split(/\s+/);

/** A place in a folder that the user has moved counts in both. */
export function credentialPaths(): string[] {
  const places = words(PLACES);
  const moved = (usual: string, folder: string) =>
    places.flatMap((place) => (place.startsWith(usual) ? [join(folder, place.slice(usual.length))] : []));
  return [
    ...moved('', homedir()),
    ...moved('.config/', configFolder()),
    ...moved('.claude/', claudeFolder()),
    join(claudeFolder(), '.claude.json'),
    ...words(VARIABLES).flatMap((name) => variable(name)?.split(delimiter).filter(isAbsolute) ?? []),
  ].filter((path) => path !== '/dev/null' && !isWithin(path, homedir()));
}

/** True also for a folder that holds one, since a search of it would read them. */
export const isCredentialPath = (path: string) =>
  credentialPaths().some((place) => isWithin(place, path) || isWithin(path, place));
