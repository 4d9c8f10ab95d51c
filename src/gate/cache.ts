import { canonicalJson } from "../base/json.ts";
import type { Success } from "../model/outcome.ts";
import type { AllowedCall, Context } from "./context.ts";

const ENTRIES_PER_TOOL = 256;
/** The results of an action's steps are not yet cut, and could be large. */
const LARGEST = 1024 * 1024;

type Cached = { readonly result: Success; readonly storedAt: number };
export type CacheSlot = { readonly hit?: Success; store(result: Success): void };

/** The slot for this very call, if its tool is cached. The digest covers the profile too. */
export function cacheOf(context: Context, { tool, args, caller, parent }: AllowedCall): CacheSlot | undefined {
  const { cacheMs } = tool.controls;
  if (cacheMs === undefined) return undefined;
  const { entries } = context.keep(`cache ${tool.name}`, () => ({
    entries: new Map<string, Cached>(),
    close: (): void => {},
  }));
  const key = canonicalJson([
    context.guard.digest,
    caller.principal.name,
    parent === undefined,
    tool.effect.kind,
    args,
  ]);
  const found = entries.get(key);
  const age = performance.now() - (found?.storedAt ?? 0);
  const store = (result: Success): void => {
    entries.delete(key);
    if (result.text.length > LARGEST) return;
    entries.set(key, { result: structuredClone(result), storedAt: performance.now() });
    if (entries.size > ENTRIES_PER_TOOL) entries.delete(entries.keys().next().value ?? "");
  };
  if (found === undefined || age >= cacheMs) return { store };
  const hit = structuredClone(found.result);
  return { hit: { ...hit, coverage: { ...hit.coverage, cached_seconds: Math.floor(age / 1000) } }, store };
}
