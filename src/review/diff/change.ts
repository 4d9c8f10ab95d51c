import { alike, keysOf } from "../../base/alike.ts";
import type { JsonObject } from "../../base/json.ts";
import { listedUpTo, printable, quoted } from "../../base/text.ts";

/** Marks a field that allows nothing, or that is compared as part of another. */
export const SKIP = (): Finding[] => [];

export function skip<K extends string>(...fields: K[]): Record<K, typeof SKIP> {
  return Object.fromEntries(fields.map((field) => [field, SKIP])) as Record<K, typeof SKIP>;
}

export type Comparers<T> = { readonly [K in keyof T]?: (before: T[K], after: T[K]) => readonly Finding[] };

/** Compares each field that differs. One that has no comparer is unknown, so a field added later is never the same. */
export function byField<T extends object>(subject: string, before: T, after: T, comparers: Comparers<T>): Finding[] {
  return [...keysOf(before, after)].flatMap((name) => {
    const key = name as keyof T;
    const compare = comparers[key];
    if (compare === SKIP || alike({ [key]: before[key] }, { [key]: after[key] })) return [];
    const words = name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
    return compare?.(before[key], after[key]) ?? [unknown("scope", `differs in ${subject} (${words})`)];
  });
}

export type Direction = "wider" | "unknown" | "narrower";

/** How much a change can give away, most first. */
export const WEIGHTS = ["destination", "tool", "scope", "oversight", "member", "input", "limit"] as const;
type Weight = (typeof WEIGHTS)[number];

/** One difference. For a tool, `text` goes on from its name. */
export type Finding = {
  readonly direction: Direction;
  readonly weight: Weight;
  readonly text: string;
  /** Arguments that `decide` allowed under the new guard and refused under the old. */
  readonly args?: JsonObject;
};

const finding =
  (direction: Direction) =>
  (weight: Weight, text: string): Finding => ({ direction, weight, text });
export const wider = finding("wider");
export const narrower = finding("narrower");
export const unknown = finding("unknown");

/**
 * Calls that one tool may allow and another refuses, where no proof says otherwise. It reads as "`verb` `what`".
 * If `decide` confirms one of the candidates the gap is real, and if not it is unknown.
 */
export type Gap = {
  readonly weight: Weight;
  readonly verb: "reach" | "take" | "run" | "show";
  readonly what: string;
  /** The rule that the calls break, in words. */
  readonly rule?: string;
  /** Parts of calls. */
  readonly candidates: readonly JsonObject[];
  /** It is real even if no call shows it, as when a call that both sides allow comes to show more. */
  readonly certain?: boolean;
};

/** A value in a sentence: bare where that cannot mislead. */
export const shown = (text: string): string => (/^\.?[\w@+-][\w@+./:=-]{0,79}$/.test(text) ? text : quoted(text));

export const brief = (text: string): string => printable(text.length > 200 ? `${text.slice(0, 200)}…` : text);

/** "a, b, c, d, e and 12 others" */
export const some = (texts: readonly string[]): string => listedUpTo(5, texts, "and", shown);
