import { hash } from "node:crypto";
import { canonicalJson, isList, isObject, type Json } from "../../../../../base/json.ts";
import { type Outlined, routeText } from "./outline.ts";
import type { ApiDocument, Located } from "./read.ts";

const PROSE = ["description", "summary", "title", "example", "examples"];

/** A copy without prose and examples. A property may have any name, so there nothing is taken for prose. */
function bare(value: Json, found: (reference: string) => void, named = false): Json {
  if (isList(value)) return value.map((item) => bare(item, found));
  if (!isObject(value)) return value;
  if (typeof value.$ref === "string") found(value.$ref);
  const kept = Object.entries(value).filter(([key]) => named || !(PROSE.includes(key) || key.startsWith("x-")));
  return Object.fromEntries(
    kept.map(([key, item]) => [key, bare(item ?? null, found, !named && key === "properties")]),
  );
}

/**
 * A short digest of what each operation answers, and of each component that an answer uses. No tool depends on a
 * reply's schema, so a lock keeps only enough to tell that one has changed.
 */
export async function replyDigests(
  document: ApiDocument,
  operations: Iterable<Outlined>,
): Promise<Record<string, string>> {
  const queue = new Map<string, () => Promise<Located | string>>();
  for (const one of operations) {
    const responses = one.keys.get("responses");
    if (responses !== undefined) queue.set(routeText(one), async () => responses);
  }
  const digests: Record<string, string> = {};
  for (const [name, load] of queue) {
    const found = await load();
    if (typeof found === "string") continue;
    const shape = bare(found.value, (reference) => {
      const target = document.target(reference, found.file);
      if (typeof target !== "string")
        queue.set(`${target.file}#/${target.tokens.join("/")}`, () => document.at(target));
    });
    digests[name] = hash("sha256", canonicalJson(shape)).slice(0, 12);
  }
  return digests;
}
