const PLAIN = /^[A-Za-z0-9_-]+$/;
const LONGEST = 512;

/** Everything but printable ASCII as `\uXXXX`, so that a name can neither break a line nor pass for another. */
export function asciiOnly(text: string): string {
  return text.replace(/[^ -~]/g, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** One step down a path: `a.b`, `a[0]`, or `a["b.c"]` for a key that is not a plain word. Keys are untrusted text. */
export function keyPath(parent: string, key: string | number): string {
  if (parent.length > LONGEST) return parent;
  if (typeof key === "number") return `${parent}[${key}]`;
  const name = key.slice(0, LONGEST);
  if (!PLAIN.test(name)) return `${parent}[${asciiOnly(JSON.stringify(name))}]`;
  return parent === "" ? name : `${parent}.${name}`;
}
