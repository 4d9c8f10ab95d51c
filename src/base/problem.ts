import type { Code } from "./codes.ts";
import { printable } from "./text.ts";

/** A place in a guardfile. `file` is spelt as the user would: as given, or relative to the file that named it. */
export type Span = { readonly file: string; readonly line: number; readonly column: number };

/** Something wrong with a file that an author wrote. What is wrong with a call is a `Failure`. */
export type Problem = {
  readonly severity: "error" | "warning";
  readonly code: Code;
  readonly at: Span;
  readonly message: string;
  readonly hint: string;
  /** The line at `at`. */
  readonly source?: string;
  /** A second place that bears on it, such as the first of two duplicates. */
  readonly related?: { readonly at: Span; readonly source?: string };
};

export const place = ({ file, line, column }: Span): string => `${file}:${line}:${column}`;

export function renderProblem({ severity, code, at, message, hint, source, related }: Problem): string {
  const lines = [`${place(at)}: ${severity}[${code}]: ${message}`, ...excerpt(at, source)];
  if (related !== undefined) lines.push(`  see also ${place(related.at)}`, ...excerpt(related.at, related.source));
  return [...lines, `  hint: ${hint}`].map(printable).join("\n");
}

function excerpt({ line, column }: Span, source: string | undefined): string[] {
  if (source === undefined) return [];
  const from = Math.max(0, column - 100);
  const shown = source.slice(from, from + 160).replaceAll("\t", " ");
  const gutter = String(line).padStart(5);
  return [`${gutter} | ${shown}`, `${" ".repeat(gutter.length)} | ${" ".repeat(Math.max(0, column - 1 - from))}^`];
}

export function warning(code: Code, at: Span, message: string, hint: string, related?: Span): Problem {
  return { severity: "warning", code, at, message, hint, related: related && { at: related } };
}

export function errorAt(code: Code, at: Span, message: string, hint: string, related?: Span): Problem {
  return { ...warning(code, at, message, hint, related), severity: "error" };
}
