import type { RE2JS } from "re2js";
import { re2 } from "./lazy.ts";

const MAX_KEPT = 1024;
const compiled = new Map<string, RE2JS>();

function compile(pattern: string): RE2JS {
  let found = compiled.get(pattern);
  if (found === undefined) {
    found = re2().RE2JS.compile(pattern);
    if (compiled.size === MAX_KEPT) compiled.clear();
    compiled.set(pattern, found);
  }
  return found;
}

/** What is wrong with an RE2 pattern, if anything. */
export function patternFault(pattern: string): string | undefined {
  try {
    compile(pattern);
    return undefined;
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}

/** Searches, unanchored, in time linear in the text. The pattern must have no fault. */
export const patternFinds = (pattern: string, text: string): boolean => compile(pattern).matcher(text).find();
