import { expect, test, vi } from 'vitest';
import { selectCommandVariables, selectUserProgramVariables } from '../src/host/command-variables.ts';
import { childEnvironment, keepSecret, mask } from '../src/host/environment.ts';
import { addsPlaceholder } from '../src/host/placeholders.ts';
import { findSecrets } from '../src/host/secret-detection.ts';
import { describeWithheldVariables, selectHookVariables } from '../src/runner/command-environment.ts';
import { bash, solo } from './support/steps.ts';
import { exits, world } from './support/world.ts';

const SECRET = 'dummy-secret-0123456789';
const RANDOM_TOKEN = 'aB3dE5fG7hJ9kL2mN4pQ6rS8';

function stubVariables(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  return Object.keys(variables);
}

test('G11: commands get toolchain variables, and no credential or unknown variable', ({ onTestFinished }) => {
  onTestFinished(() => vi.unstubAllEnvs());
  const allowed = {
    LC_ALL: 'C.UTF-8',
    CFLAGS: '-O2',
    npm_config_registry: 'https://registry.example.test/',
    GOPROXY: 'https://proxy.example.test,direct',
    JAVA_HOME: '/opt/java',
    JAVA_TOOL_OPTIONS: '-Djavax.net.ssl.trustStore=/etc/corporate.jks -Djavax.net.ssl.trustStorePassword=changeit',
    ANDROID_NDK: import.meta.dirname,
    CHROMEDRIVER_PATH: import.meta.filename,
    HTTPLIB2_CA_CERTS: '/etc/corporate.pem',
    BUNDLE_WITHOUT: 'production',
    GIT_SSH_COMMAND: 'ssh -i /keys/deploy',
    HTTP_PROXY: 'http://proxy.example.test:8080',
  };
  stubVariables(allowed);
  const withheld = stubVariables({
    OPENAI_KEY: SECRET,
    UNFORESEEN: 'x',
    GOOGLE_THING: 'x',
    UNFORESEEN_HOME: SECRET,
    SSH_AUTH_SOCK: '/run/agent',
    npm_config__auth: SECRET,
    CARGO_REGISTRIES_MINE_TOKEN: 'x',
    BUNDLE_GEMS__EXAMPLE__TEST: 'user:x',
    UV_UNFORESEEN: RANDOM_TOKEN,
    WEBHOOK_PATH: '/services/T0/B0/abc',
    PLAYWRIGHT_PASS_ADMIN: 'x',
    BASH_ENV: import.meta.filename,
    GNUPGHOME: import.meta.dirname,
    GRADLE_OPTS: '-Dhttp.proxyPassword=x',
    HTTPS_PROXY: 'http://user:x@proxy.example.test:8080',
    GIT_DIR: '/elsewhere',
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: 'http.extraHeader',
    GIT_CONFIG_VALUE_0: 'Authorization: Basic eDp4',
  });
  const env = selectCommandVariables();
  expect(env).toMatchObject(allowed);
  expect(withheld.filter((name) => name in env)).toEqual([]);
  expect(Object.keys(selectUserProgramVariables())).toEqual(expect.arrayContaining(['SSH_AUTH_SOCK', 'HTTPS_PROXY']));
  const ownNames = Object.keys(childEnvironment());
  expect(ownNames).toEqual(
    expect.arrayContaining(['SSH_AUTH_SOCK', 'HTTPS_PROXY', 'GIT_CONFIG_VALUE_0', 'GIT_CONFIG_KEY_0']),
  );
  expect(ownNames).not.toContain('OPENAI_KEY');
});

test('G11: a registry URL is passed without its login, and is listed as withheld', ({ onTestFinished }) => {
  onTestFinished(() => vi.unstubAllEnvs());
  stubVariables({ PIP_INDEX_URL: 'https://user:x@index.example.test/simple' });
  const env = selectCommandVariables();
  expect(env.PIP_INDEX_URL).toBe('https://index.example.test/simple');
  expect(describeWithheldVariables(env, 'PIP_INDEX_URL')).toContain(': PIP_INDEX_URL');
  expect(selectCommandVariables((name) => name === 'PIP_INDEX_URL').PIP_INDEX_URL).toContain('user:x@');
});

test('the note on withheld variables lists mentioned names first, and omits provider and session variables', ({
  onTestFinished,
}) => {
  onTestFinished(() => vi.unstubAllEnvs());
  const inherited = { ...process.env };
  const names = stubVariables({ A_UNUSED: 'x', STRIPE_KEY: SECRET, OPENAI_API_KEY: SECRET, DISPLAY: ':0', SHLVL: '2' });
  for (const name of names) delete inherited[name];
  expect(describeWithheldVariables(inherited, 'STRIPE_KEY is not set')).toMatch(
    /: STRIPE_KEY, A_UNUSED\. .*--pass-env/,
  );
  expect(describeWithheldVariables(process.env, '')).toBe('');
});

test('a hook gets the variables that it names, and a credential only if it lists it or is a notification', ({
  onTestFinished,
}) => {
  onTestFinished(() => vi.unstubAllEnvs());
  stubVariables({ PROTECTED: 'db', STRIPE_KEY: SECRET, OPENAI_API_KEY: SECRET });
  const listNames = (hook) =>
    Object.keys(selectHookVariables({ command: 'x $PROTECTED $STRIPE_KEY $OPENAI_API_KEY', ...hook })).sort();
  expect(listNames({ event: 'PreToolUse' })).toEqual(['PROTECTED']);
  expect(listNames({ event: 'Notification' })).toEqual(['PROTECTED', 'STRIPE_KEY']);
  expect(listNames({ event: 'Stop', command: 'script.sh', allowedEnvVars: ['STRIPE_KEY'] })).toEqual(['STRIPE_KEY']);
});

test.each([
  ['STRIPE_KEY', SECRET],
  ['GITHUB_TOKEN_WORK', SECRET],
  ['DB_PWD', 'correcthorsebattery'],
  ['AWS_BEARER_TOKEN_BEDROCK', SECRET],
  ['ALERTS_WEBHOOK_URL', 'https://chat.example.test/T0/B0/abc'],
  ['ALERTS', 'https://hooks.example.test/services/T0/B0/abc'],
  ['UNFORESEEN', RANDOM_TOKEN],
  ['UNFORESEEN', `ghp_${'0'.repeat(36)}`],
  ['REMOTE', `https://${SECRET}@git.example.test/repo`, SECRET],
  ['ENDPOINT', `https://api.example.test/v1?api_key=${SECRET}&page=1`, SECRET],
  ['ANTHROPIC_CUSTOM_HEADERS', `x-team: platform\nx-gateway-key: ${SECRET}`, SECRET],
  ['SQL', `Server=db;Password=${SECRET};Pooling=true`, SECRET],
  ['DEPLOY', `-----BEGIN PRIVATE KEY-----\n${RANDOM_TOKEN}\n-----END PRIVATE KEY-----`, RANDOM_TOKEN],
])('G11: the secret in %s=%j is recognised', (name, value, secret = value) => {
  expect(findSecrets(name, value)).toContain(secret);
});

test.each([
  ['SSH_KEY', '/home/user/.ssh/id_ed25519'],
  ['TOKEN_FILE', 'secrets/token.txt'],
  ['AUTH_SERVER', 'login.example.test'],
  ['AUTH_URL', 'https://login.example.test/authorize'],
  ['AUTH_STRATEGY', 'passwordless'],
  ['JWT_ISSUER', 'example-platform'],
  ['CORS_HEADERS', 'Content-Type,Accept'],
  ['CACHE_KEY', 'user-profile-cache'],
  ['GITHUB_SHA', '3f786850e387550fdab836ed7e6dc881de23001b'],
  ['SESSION', '123e4567-e89b-12d3-a456-426614174000'],
  ['BRANCH', 'feature/AddOAuth2LoginToSettingsPage'],
  ['TMPDIR', `/var/folders/${RANDOM_TOKEN}/T/`],
])('the ordinary value in %s=%s is not masked', (name, value) => {
  expect(findSecrets(name, value)).toEqual([]);
});

test('masking is idempotent, and covers a URL password in decoded form', () => {
  keepSecret({ EXAMPLE_API_KEY: 'EXAMPLE_API_KEY', CACHE_URL: 'redis://:dummy%40password@cache.example.test' });
  const masked = mask('EXAMPLE_API_KEY dummy@password');
  expect(masked).toBe('[ropeteam-masked:EXAMPLE_API_KEY] [ropeteam-masked:CACHE_URL_2]');
  expect(mask(masked)).toBe(masked);
});

test('a patch adds a placeholder only if that stands for a secret, and the patch has more of them than it removes', () => {
  keepSecret({ SOME_TOKEN: SECRET });
  const placeholder = mask(SECRET);
  const rejected = [`+a ${placeholder}`, `+a ${placeholder.slice(0, -3)}`];
  const accepted = [`-a ${placeholder}\n+b ${placeholder}`, '+[ropeteam-masked:SOME]', '+[hidden] { top: 0 }'];
  expect([...rejected, ...accepted].filter(addsPlaceholder)).toEqual(rejected);
});

test('G11: a lease probe with a secret is rejected, since it would be stored masked', async () => {
  const env = await world({ env: { APP_KEY: SECRET } });
  const { stderr } = await exits(2, env.cli('lease', 'set', 'db', '--probe', `test ${SECRET}`));
  expect(stderr).toContain('--probe contains the secret [ropeteam-masked:APP_KEY]');
});

test('G11: a --pass-env wildcard passes matching variables, but never a provider key', async () => {
  const env = await world({
    script: solo(bash('env | cut -d= -f1')),
    env: { APP_KEY: SECRET, UNFORESEEN: 'x' },
  });
  await exits(0, env.run('--allow', 'Bash', '--pass-env', '*_KEY'));
  const names = env.results()[0].text.split('\n');
  expect(['APP_KEY', 'UNFORESEEN', 'ANTHROPIC_API_KEY'].filter((name) => names.includes(name))).toEqual(['APP_KEY']);
});

test('a submission is rejected for a placeholder that a shell wrote, and a failing check names withheld variables', async () => {
  const env = await world({
    script: solo(bash(`printf '[ropeteam-%s:APP_KEY]' masked > a.txt`), 'Done.', bash('echo x > a.txt'), 'Done.'),
    env: { APP_KEY: SECRET, A_UNUSED: 'x' },
  });
  await env.run('--allow', 'Bash', '--check', 'test ! -e a.txt || test -n "$APP_KEY"');
  expect(env.told('team-lead')).toMatch(/placeholder, in a\.txt.*withheld from it: APP_KEY, A_UNUSED\./s);
  expect(env.landedFiles()).toEqual(['README.md']);
});
