/** Any text as one KDL string, in either version. Only letters, digits and plain ASCII stand for themselves. */
export function kdlString(text: string): string {
  const escaped = text
    .toWellFormed()
    .replace(/["\\]|[^ -~\p{L}\p{N}]/gu, (found) =>
      found === '"' || found === "\\" ? `\\${found}` : `\\u{${found.codePointAt(0)?.toString(16)}}`,
    );
  return `"${escaped}"`;
}

/** A glob that matches this text alone. */
export const kdlGlob = (text: string): string => kdlString(text.replace(/^[!~]|[*?[{\\]/g, "\\$&"));

/** A word that KDL takes without quotes, and that can begin a tool's name. */
export function plainWord(text: string, otherwise: string): string {
  const word = text
    .toLowerCase()
    .replace(/[^a-z\d_]+/g, "-")
    .replace(/^[^a-z]+/, "")
    .slice(0, 32)
    .replace(/-$/, "");
  return /^(|true|false|null|inf|nan)$/.test(word) ? otherwise : word;
}

/** A node with its children, a line each. */
export const block = (head: string, lines: readonly string[]): string[] => [
  `${head} {`,
  ...lines.map((line) => `    ${line}`),
  "}",
];
