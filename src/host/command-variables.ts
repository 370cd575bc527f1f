import {
  childEnvironment,
  isGitLocation,
  isProviderVariable,
  selectVariables,
  WEB_TOKEN_VARIABLE,
} from './environment.ts';
import { containsCredential } from './secret-detection.ts';
import {
  INCIDENTAL_NAME,
  isToolchainVariable,
  LOGIN_SELECTOR_NAME,
  PROXY_NAME,
  SESSION_NAME,
} from './variable-allowlist.ts';

/** Git fails if one variable of this numbered list is missing, so the list is passed whole or not at all. */
const GIT_CONFIG_LIST = /^GIT_CONFIG_(COUNT|(KEY|VALUE)_\d+)$/;

/** Variables that configure ropeteam itself. Only an exact name passes one on. */
export const isInternalVariable = (name: string) =>
  isProviderVariable(name) || isGitLocation(name) || /^(ROPETEAM|OTEL)_|^SLACK_(APP|BOT)_TOKEN$/.test(name);

const stripLogins = (value: string) => value.replace(/(?<=\bhttps?:\/\/)[^\s/]+@/g, '');

/**
 * The registry settings that have a login in a URL, without that login. If such a variable were unset, the package
 * manager would silently look for private packages in the public registry.
 */
function selectRegistriesWithoutLogin(): NodeJS.ProcessEnv {
  const registries = selectVariables(
    (name, value) =>
      /INDEX|REGISTRY|MIRROR|^GOPROXY$/i.test(name) &&
      isToolchainVariable(name, value) &&
      containsCredential(name, value) &&
      !containsCredential(name, stripLogins(value)),
  );
  return Object.fromEntries(Object.entries(registries).map(([name, value = '']) => [name, stripLogins(value)]));
}

/** The environment for members' code: the allow-list less any credential, and the variables that `isPassed` accepts. */
export function selectCommandVariables(isPassed: (name: string) => boolean = () => false): NodeJS.ProcessEnv {
  const gitSecrets = selectVariables((name, value) => GIT_CONFIG_LIST.test(name) && containsCredential(name, value));
  const hasGitSecret = Object.keys(gitSecrets).length > 0;
  const isAllowed = (name: string, value: string) =>
    isToolchainVariable(name, value) &&
    !containsCredential(name, value) &&
    !isGitLocation(name) &&
    !(hasGitSecret && GIT_CONFIG_LIST.test(name));
  const selected = selectVariables(
    (name, value) => name !== WEB_TOKEN_VARIABLE && (isPassed(name) || isAllowed(name, value)),
  );
  return { ...selectRegistriesWithoutLogin(), ...selected, PATH: childEnvironment().PATH };
}

/** The proxy settings, including their logins. */
export const selectProxyVariables = () => selectVariables((name) => PROXY_NAME.test(name));

/** What the user's hooks and MCP servers get in addition: the desktop session, login selectors and proxies. */
export const selectUserProgramVariables = (): NodeJS.ProcessEnv => ({
  ...selectVariables(
    (name, value) => (SESSION_NAME.test(name) || LOGIN_SELECTOR_NAME.test(name)) && !containsCredential(name, value),
  ),
  ...selectProxyVariables(),
});

/** The names of the user's variables that `env` lacks or has without their login, and whose absence could explain a failure. */
export function listWithheldVariables(env: NodeJS.ProcessEnv): string[] {
  const isRelevant = (name: string) =>
    !isInternalVariable(name) && !SESSION_NAME.test(name) && !INCIDENTAL_NAME.test(name);
  const isWithheld = (name: string, value: string) =>
    !(name in env) || (env[name] !== value && env[name] === stripLogins(value));
  return Object.keys(selectVariables((name, value) => !!value && isWithheld(name, value) && isRelevant(name))).sort();
}
