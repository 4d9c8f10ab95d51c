import type { Json, JsonObject } from "../base/json.ts";
import { valuesAt } from "../base/schema/schema.ts";
import { combine } from "./combine.ts";
import { type Diagnostic, Diagnostics } from "./diagnostics.ts";
import { Filter } from "./filter.ts";
import type { LeafTable } from "./table.ts";
import { segmentsOf, treeOf } from "./tree.ts";

export type AppliedProfile = {
  readonly ok: boolean;
  /** The effective config, frozen; `null` unless `ok`. */
  readonly config: JsonObject | null;
  readonly diagnostics: readonly Diagnostic[];
  readonly coverage: {
    readonly table: string;
    readonly version: number;
    /** The leaves that the config set. */
    readonly heard: readonly string[];
    /** How many keys were ignored, listed or not. */
    readonly ignored: number;
    /** What the config said at each leaf that the table wants shown. */
    readonly shown: { readonly [path: string]: readonly Json[] };
  };
};

export function notApplied({ name, version }: LeafTable, diagnostics: readonly Diagnostic[]): AppliedProfile {
  return { ok: false, config: null, diagnostics, coverage: { table: name, version, heard: [], ignored: 0, shown: {} } };
}

/** Filters, validates and contains an untrusted config; then combines it with the caller's settings and the defaults. */
export function applyTable(table: LeafTable, config: unknown, caller: unknown = {}): AppliedProfile {
  const tree = treeOf(table);
  const diagnostics = new Diagnostics();
  const ours = new Filter(diagnostics, true).container(tree, caller, "");
  const filter = new Filter(diagnostics, false);
  const theirs = filter.container(tree, config, "");
  if (diagnostics.failed) return notApplied(table, diagnostics.list());

  const effective = combine(tree, [theirs, ours], "", diagnostics);
  const heard = table.leaves.filter(({ path }) => filter.heard.has(path));
  const said = (path: string): Json[] =>
    valuesAt(
      theirs,
      segmentsOf(path).map(({ key }) => key),
    );
  const coverage = {
    table: table.name,
    version: table.version,
    heard: heard.map(({ path }) => path).sort(),
    ignored: filter.ignored,
    shown: Object.fromEntries(heard.filter(({ shown }) => shown).map(({ path }) => [path, said(path)])),
  };
  return { ok: true, config: effective, diagnostics: diagnostics.list(), coverage };
}
