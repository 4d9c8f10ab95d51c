import { re2 } from "./lazy.ts";
import { mayClimb } from "./paths.ts";
import { decode, decoded, PLACEHOLDER } from "./url.ts";

// A template is an encoded path in which `{name}` stands for one segment or a part of it, and `{+name}` for several.

export const namesIn = (template: string): string[] =>
  [...template.matchAll(PLACEHOLDER)].map(([, , name = ""]) => name);

export const fixedLength = (template: string): number => template.replace(PLACEHOLDER, "").length;

const MAX_PATTERNS = 10_000;
type Compiled = { readonly pattern: import("re2js").RE2JS; readonly names: readonly string[] };
const patterns = new Map<string, Compiled>();

function compiled(template: string): Compiled {
  const known = patterns.get(template);
  if (known !== undefined) return known;
  const { RE2JS } = re2();
  const pieces = template
    .split(PLACEHOLDER)
    .map((piece, at) => (at % 3 === 0 ? RE2JS.quote(piece) : at % 3 === 2 ? "" : piece === "+" ? "(.+)" : "([^/]+)"));
  const made = { pattern: RE2JS.compile(pieces.join(""), RE2JS.DOTALL), names: namesIn(template) };
  if (patterns.size >= MAX_PATTERNS) patterns.clear();
  patterns.set(template, made);
  return made;
}

/** The decoded value of each name, if `path` fits. A name that stands twice must have one value. */
export function matchPath(template: string, path: string): Map<string, string> | undefined {
  const open = template.indexOf("{");
  if (open < 0) return template === path ? new Map() : undefined;
  if (!path.startsWith(template.slice(0, open)) || !path.endsWith(template.slice(template.lastIndexOf("}") + 1)))
    return undefined;
  const { pattern, names } = compiled(template);
  const matcher = pattern.matcher(path);
  if (!matcher.matches()) return undefined;
  const values = new Map<string, string>();
  for (const [index, name] of names.entries()) {
    const value = decode(matcher.group(index + 1) ?? "");
    if (value === undefined || (values.get(name) ?? value) !== value) return undefined;
    values.set(name, value);
  }
  return values;
}

/** Servers differ in how often they undo escapes, and in whether `%2F` then parts segments. */
const DECODINGS: readonly ((path: string) => string)[] = [
  (path) => decoded(path.replace(/%2f/gi, "%252f")),
  decoded,
  (path) => decoded(decoded(path)),
];

// What servers commonly ignore in a path: case, doubled slashes and the last one.
const folded = (text: string): string =>
  text
    .normalize("NFKC")
    .toUpperCase()
    .replaceAll("%", "%25")
    .replace(/[/\\]+/g, "/")
    .replace(/\/$/, "");

// What some cut off: a query that was encoded, a segment's parameters, its last dots and spaces, and a format.
const trimmed = (text: string): string =>
  text
    .replace(/[?#].*/s, "")
    .replace(/;[^/]*/g, "")
    .replace(/(?<![. ])[. ]+(?=\/|$)/g, "")
    .replace(/\.(json|xml)\/?$/i, "");

/** Whether some server could take `path` for one that fits. */
export function nearlyMatches(template: string, path: string): boolean {
  const decodings = (template + path).includes("%") ? DECODINGS : [decoded];
  return decodings.some((undo) => {
    const [loose, text] = [folded(undo(template)), undo(path)];
    return [...new Set([text, trimmed(text)])].some((reading) => matchPath(loose, folded(reading)));
  });
}

/** Why servers could disagree on what an encoded path names, if they could. */
export function pathFault(path: string): string | undefined {
  if (!path.startsWith("/")) return "does not begin with /";
  if (/[^\w!$&'()*+,./:=@~%^|[\]-]/.test(path)) return "holds a character that must be percent-encoded";
  const text = decode(path);
  if (text === undefined || /[\\\p{Cc}]/u.test(text)) return "holds a bad escape, a backslash or a control character";
  const climbs = mayClimb(path) || mayClimb(text.replaceAll(" ", "").replace(/[?#]/g, "/"));
  return climbs || path.includes("//") ? 'has an empty segment, "." or ".."' : undefined;
}
