// Which text of a configuration may be a secret. A wrong yes costs the user a variable; a wrong no, the secret.

const SECRET_WORD =
  /token(?!s|iz)|secret|passw|passphrase|credential|authoriz|bearer|cookie|mnemonic|(api|access|private|licen[cs]e|master|signing)key|(?<!by|com|over|sur)(pass|pwd)(_|$)|(^|_)(keys?|pass|pwd?|pat|auth|creds?|sig|signature|dsn|pin|session|jwt|licen[cs]e)(_|$)/;
/** Such a name says where a secret is, or how it is used. */
const ABOUT_WORD = /_(file|path|dir|mode|type|method|timeout)$/;

export function isSecretName(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/\W+/g, "_")
    .toLowerCase();
  return SECRET_WORD.test(words) && !ABOUT_WORD.test(words) && !/^_*no_/.test(words);
}

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;
const KNOWN_PREFIX = /\b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|ntn|sbp|tvly|lin_api|figd)[-_][\w-]{8,}/g;
/** What pins a program is as random as a token. */
const DIGEST = /(sha\d+[:=-]|[@#])[\da-f]{7,}\b(?![.:-])/gi;

/** The stretches of a text that nobody would have typed. */
function tokensIn(text: string): string[] {
  const rest = text.replace(DIGEST, "");
  const isRandom = (run: string): boolean =>
    (/\d/.test(run) && /[a-z]/i.test(run)) || (run.match(/[a-z][A-Z]/g) ?? []).length > run.length / 6;
  const runs = (rest.match(/[A-Za-z\d]{16,}/g) ?? []).filter(isRandom);
  return [...runs, ...(rest.match(UUID) ?? []), ...(rest.match(KNOWN_PREFIX) ?? [])];
}

/** `name=value`, `"name": "value"` or `--name value`, anywhere in a text. */
const NAMED =
  /(?<![\w./-])(?=([\w.-]+)\\*["']?\s*[=:]\s*\\*["']?(?:(?:bearer|basic|token)\b\s*)?([^\s"'&;,]*)|(--[\w-]+)\s+["']?([^\s"'-][^\s"']*))/gi;
const USERINFO =
  /:\/\/[^/\s:@]*:(\S+|[^\n/@]+)@|(?:https?|wss?|nats):\/\/([^/\s:@]+)@|^\w+(?::(?=[^\s/]+@tcp\()|\/(?=\S+@[\w.-]+:\d+[/:]))(\S+)@/g;

/** Short flags that often take a password or a key. */
export const SHORT_FLAG = /^-[pPkKtua]$/;
/** One of those with its value in the same word. `-token=x` and `-autoApprove` are long flags with one dash. */
export const JOINED_FLAG = /^-[pPkKtua](=|(?!([a-z]{1,12}([A-Z-][a-z]{1,12})*)?(=|$)))/;
export const PACKAGE = /^[@a-z][a-z\d._-]*(\/[a-z\d._-]+)+([@:][\w.-]+)?$/;

function valuesOfShortFlags(words: readonly string[]): string[] {
  return words.slice(1).flatMap((word, before) => {
    const [joined] = JOINED_FLAG.exec(word) ?? [];
    return joined ? word.slice(joined.length) : SHORT_FLAG.test(words[before] ?? "") ? word : [];
  });
}

/** What follows such flags inside a line for a shell. Quotes may hold a password with spaces, or a line for another shell. */
function afterShortFlags(line: string): string[] {
  const quotesKept = [...line.matchAll(/"([^"]*)"|'([^']*)'|[^\s"']+/g)].map(([all, a, b]) => a ?? b ?? all);
  const values = [line.split(/[\s"']+/), quotesKept].flatMap(valuesOfShortFlags);
  return values.filter((value) => !isPlain(value) && !PACKAGE.test(value));
}

/** What a text holds by the look of it, whatever it is given as. */
export function secretsIn(text: string): string[] {
  const named = [...text.matchAll(NAMED)].flatMap(([, name, value, flag, word]) =>
    isSecretName(name ?? flag ?? "") ? (value ?? word ?? "") : [],
  );
  const logins = [...text.matchAll(USERINFO)].map(([, password, user, other]) => password ?? user ?? other ?? "");
  return [...named, ...logins, ...afterShortFlags(text), ...tokensIn(text)].filter((one) => !isSwitch(one));
}

export const isSwitch = (text: string): boolean => /^(|true|false|yes|no|on|off|none|[01])$/i.test(text);

/** A password can begin with a slash too, so only the usual endings make a path of it. */
export const isKeyFile = (text: string): boolean =>
  /^(~|\.{0,2})\/.*\.(json|pem|key|pub|crt|cer|der|p8|p12|pfx|jks|txt|ya?ml|toml|ini|conf|cfg|env|db|pickle)$/.test(
    text,
  );

/** Changes between digits, small letters and capitals more often than a name does. */
const isScrambled = (word: string): boolean =>
  /\d/.test(word) && (word.match(/\d(?=[A-Za-z])|[a-z](?=[A-Z])/g) ?? []).length > 2;

/** A path, an address, or a list of a few short words and numbers such as `eu-west-1`. */
export function isPlain(text: string): boolean {
  if (/^(~|\.{0,2}|[a-z]:)[\\/][^+=]*$/i.test(text)) return !text.split(/[\W_]/).some(isScrambled);
  if (/^[a-z][\w+]*:\/\//i.test(text)) return true;
  if (/[^,]{21}|\p{L}{13}/u.test(text)) return false;
  return text.split(/[\s.,:;/@_*-]+/).every((word) => /^(\p{Lu}?\p{Ll}*|\p{Lu}+|v?\d{1,8}[a-z]{0,2})$/u.test(word));
}
