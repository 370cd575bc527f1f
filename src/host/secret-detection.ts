/** Heuristics that recognise credentials in environment variables, by name and by value. */

const compileAlternatives = (patterns: string) => `(?:${patterns.trim().split(/\s+/).join('|')})`;

/** A name that ends in one of these holds a credential, whatever its value looks like. */
const CERTAIN_SUFFIX = new RegExp(
  `(^|_)${compileAlternatives(`
    API_?KEY (ACCESS|PRIVATE|SECRET|MASTER|SIGNING|ENCRYPTION)_KEY (AUTH)?TOKEN SECRET PAT PASS(WORD|WD|PHRASE)?
    SECRET_KEY_BASE PGPASSWORD MYSQL_PWD SSHPASS ROPETEAM_DATABASE_URL OTEL_\\w+_HEADERS`)}$`,
  'i',
);

/** A name that contains one of these words probably holds a credential. */
const CREDENTIAL_WORD = new RegExp(
  `(^|[^a-z])${compileAlternatives(`
    (API|APP|ACCESS|PRIVATE|SECRET)?KEYS? [a-z]*(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE)S? (?<=_)PASS PWD PW PAT AUTH(ORIZATION)?
    CRED(ENTIAL)?S? BEARER JWT COOKIES? SALT OTP MNEMONIC CONN(ECTION)?_?STR(ING)? HEADERS`)}($|[^a-z])`,
  'i',
);

/** Names in which a credential word describes something else, such as the location or the type of a credential. */
const DESCRIPTIVE_NAME = new RegExp(
  compileAlternatives(`
    _(FILE|PATH|DIR|SOCK|URL|URI|HOST|DOMAIN|ENDPOINT|ID|NAME|USER(NAME)?|TYPE|MODE|METHOD|PROVIDER|HELPER|BACKEND|STORE)$
    _(PREFIX|ISSUER|AUDIENCE|SCOPES?|REALM|ALG(ORITHM)?|STRATEGY|SCHEME|FORMAT|REGION|BUCKET|TABLE|VAULT|EMAIL|REDIRECT)$
    (^|_)(CORS|ALLOW(ED)?|EXPOSED?)_HEADERS$
    (^|_)(CACHE|SORT|PRIMARY|FOREIGN|PARTITION|PROJECT|ISSUE|PUBLIC|PUBLISHABLE)_KEY$ ^GIT_CONFIG_KEY_`),
  'i',
);

/** The URL in such a variable is a capability: whoever knows it can use it. */
const CAPABILITY_URL_NAME = /WEB_?HOOK|(^|_)(HOOK|DSN)(_|$)/i;
const WEBHOOK_URL = /^https:\/\/(hooks\.[^/]+\/.|[^/]+\/(\S*\/)?(incoming)?webhook\w*\/\S{20})/i;

/** Formats that issuers give their tokens so that scanners can find them. */
const TOKEN_FORMAT =
  /(?<![\w/.-])(?:(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|npm_|pypi-|hf_|whsec_|AIza)(?=[\w-]*\d)[\w-]{20,}|A[KS]IA[A-Z\d]{16}\b|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)/g;

/** Group 1 is the secret: a URL's password, a token as an HTTP URL's user, an assigned value, or a header's value. */
const EMBEDDED_SECRETS = [
  /:\/\/[^\s/:@]*:([^\s/]+)@/g,
  /\bhttps?:\/\/([^\s/:@]{20,})(?::(?:x-oauth-basic)?)?@/g,
  /(?:password|passwd|pwd|secret|token|(?:api|access|account)[-_]?key|[?&](?:key|sig|signature))["']?(?:=|": ?)["']?([^\s"'&;,]+)/gi,
  /\b(?:Bearer|Authorization[:=] ?(?:Basic|Token)) ([\w+/=.~-]+)/gi,
];

const PRIVATE_KEY_HEADER = /-----BEGIN [A-Z ]*PRIVATE KEY/;
const MIN_RANDOM_LENGTH = 20;
/** In random base-62 text, 62% of adjacent characters differ in class. In a camelCase identifier, about 30% do. */
const MIN_CLASS_CHANGE_RATIO = 0.45;

/** Whether `text` has a long run of random letters in both cases and digits. Commit ids and UUIDs have one case. */
function hasRandomRun(text: string): boolean {
  return text.split(/[^A-Za-z\d+/]/).some((run) => {
    if (run.length < MIN_RANDOM_LENGTH || ![/[a-z]/, /[A-Z]/, /\d/].every((pattern) => pattern.test(run))) return false;
    const classCount = run.match(/[a-z]+|[A-Z]+|\d+/g)?.length ?? 0;
    return classCount / run.length >= MIN_CLASS_CHANGE_RATIO;
  });
}

/** Whether `value` is a path, a host name, a number or a boolean. */
const isOrdinaryValue = (value: string) =>
  /^(~|\.{1,2})?\/[^+=\n]*$|^([a-z\d-]+\.)+[a-z]{2,12}(:\d+)?$|^\d{1,9}$|^(true|false)$/.test(value);

/** Whether the variable `name` is a credential as a whole, judging by its name. */
export function isCredentialVariable(name: string, value: string): boolean {
  if (CERTAIN_SUFFIX.test(name)) return true;
  if (CAPABILITY_URL_NAME.test(name) && /^https?:\/\/[^/]+\/./.test(value)) return true;
  return CREDENTIAL_WORD.test(name) && !DESCRIPTIVE_NAME.test(name) && !isOrdinaryValue(value);
}

/** The credentials inside `value` that their format or their position gives away, such as a URL's password. */
function findEmbeddedSecrets(value: string): string[] {
  if (WEBHOOK_URL.test(value) || PRIVATE_KEY_HEADER.test(value)) return [value];
  const assigned = EMBEDDED_SECRETS.flatMap((pattern) => [...value.matchAll(pattern)].map(([, secret = '']) => secret));
  // "changeit" is the published password of every JDK's trust store.
  return [...assigned.filter((secret) => !/^~?\/|^changeit$/.test(secret)), ...(value.match(TOKEN_FORMAT) ?? [])];
}

const isRandomToken = (value: string) => /^[\w+/=.:-]+$/.test(value) && !isOrdinaryValue(value) && hasRandomRun(value);

/** Whether the name or the value of a variable suggests that it contains a credential. */
export const containsCredential = (name: string, value: string) =>
  isCredentialVariable(name, value) || isRandomToken(value) || findEmbeddedSecrets(value).length > 0;

/** The strings to mask for a variable. A plain word is masked only under a name that certainly means a credential. */
export function findSecrets(name: string, value: string): string[] {
  const isPlainWord = /^[A-Za-z][a-z]*$/.test(value) && !CERTAIN_SUFFIX.test(name) && !/PASS|PWD|SECRET/i.test(name);
  const isSecret = (isCredentialVariable(name, value) && !isPlainWord) || isRandomToken(value);
  // Read and Grep prefix each line, so a value with several lines never appears whole.
  const lines = value.includes('\n') ? value.split(/\r?\n/).filter((line) => /^[\w+/=-]{20,}$/.test(line)) : [];
  const headers = /_HEADERS$/i.test(name) ? [...value.matchAll(/([\w-]+)[:=] *([^\n,]+)/g)] : [];
  const embedded = [
    ...findEmbeddedSecrets(value),
    ...headers.flatMap(([, header = '', headerValue = '']) => findSecrets(header.replaceAll('-', '_'), headerValue)),
  ];
  return isSecret || embedded.includes(value) ? [value, ...lines, ...embedded] : embedded;
}
