import { alike, keysOf } from "../../base/alike.ts";
import { type Finding, unknown } from "./change.ts";

/** Marks a field that allows nothing, or that is compared as part of another. */
export const SKIP = (): Finding[] => [];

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
