import { entries, isList, isObject, type Json, type JsonObject } from "../../../../../base/json.ts";
import { pointerKeys, valueUnder } from "../../../../../base/json-pointer.ts";
import { stringOf } from "../schema/keywords.ts";

// JSON Schema's other ways to name a place in the same file: an `$id`, an anchor, or a pointer that starts from the
// schema around the reference and not from the top of the file.

export const REFERENCES = ["$ref", "$dynamicRef", "$recursiveRef"];
const BEGINS_SCOPE = ["$id", "$schema", "$defs", "definitions", "$recursiveAnchor"];
const MAX_NAMESAKES = 64;

/** A schema that references may start from, inside the one that is `outer`. */
type Scope = { readonly tokens: readonly string[]; readonly value: JsonObject; readonly outer?: Scope };
type Anchor = { readonly tokens: readonly string[]; readonly scope?: Scope };

const outwards = (scope: Scope | undefined): Scope[] => (scope === undefined ? [] : [scope, ...outwards(scope.outer)]);

export class Anchors {
  readonly #ids = new Map<string, Scope>();
  readonly #anchors = new Map<string, Anchor[]>();
  readonly #scopes = new Map<JsonObject, Scope>();

  constructor(root: Json) {
    this.#walk(root, [], undefined);
  }

  #walk(value: Json, path: string[], outer: Scope | undefined): void {
    let scope = outer;
    if (isObject(value)) {
      if (BEGINS_SCOPE.some((keyword) => value[keyword] !== undefined)) scope = { tokens: [...path], value, outer };
      // Before 2019 an anchor was an id that begins with "#".
      const [address, fragment] = (stringOf(value.$id) ?? stringOf(value.id) ?? "").split("#");
      if (address && scope && value.$id !== undefined) this.#ids.set(address, scope);
      for (const name of new Set([fragment, stringOf(value.$anchor), stringOf(value.$dynamicAnchor)])) {
        const namesakes = name ? (this.#anchors.get(name) ?? this.#anchors.set(name, []).get(name)) : undefined;
        if (namesakes && namesakes.length < MAX_NAMESAKES) namesakes.push({ tokens: [...path], scope });
      }
      if (scope && REFERENCES.some((keyword) => value[keyword] !== undefined)) this.#scopes.set(value, scope);
    }
    for (const [key, inner] of isList(value) ? value.entries() : entries(value)) {
      if (typeof inner !== "object") continue;
      path.push(String(key));
      this.#walk(inner, path, scope);
      path.pop();
    }
  }

  #named(address: string, around: readonly Scope[]): Scope[] {
    const base = around.map(({ value }) => stringOf(value.$id)).find(Boolean);
    const whole = URL.canParse(address, base) ? new URL(address, base).href : address;
    const found = this.#ids.get(whole) ?? this.#ids.get(address);
    return found === undefined ? [] : [found];
  }

  /** The way to what a reference in `holder` names, if that is in this file. */
  find(holder: JsonObject, address: string, fragment: string): readonly string[] | undefined {
    const around = outwards(this.#scopes.get(holder));
    const starts = address === "" ? around : this.#named(address, around);
    if (fragment === "" || fragment.startsWith("/")) {
      const tokens = pointerKeys(fragment);
      const start = starts.find(({ value }) => valueUnder(value, tokens) !== undefined);
      return start && [...start.tokens, ...tokens];
    }
    const anchors = this.#anchors.get(fragment) ?? [];
    const [near] = starts.flatMap((start) => anchors.filter(({ scope }) => scope === start));
    return (near ?? (address === "" && anchors.length === 1 ? anchors[0] : undefined))?.tokens;
  }

  /** Whether several schemas have this anchor, so that what a `$dynamicRef` means depends on who uses it. */
  isShared(name: string): boolean {
    return (this.#anchors.get(name)?.length ?? 0) > 1;
  }
}
