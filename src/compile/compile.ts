import { dirname, resolve } from "node:path";
import type { Problem } from "../base/problem.ts";
import { DIALECTS, dialectOf } from "../kinds/grammars.ts";
import type { Guard } from "../model/guard.ts";
import { credentialsOf, isProfile, type Profile } from "../model/profile.ts";
import type { Tool } from "../model/tool.ts";
import { Catalog } from "./catalog.ts";
import { hideOf, keptFromUntrusted, valueFiles } from "./hiding.ts";
import { type Layered, layer, prefixOf } from "./inherit.ts";
import { DISK, Loader, type Sources } from "./loader.ts";
import type { Node } from "./node.ts";
import type { ProfileFilter } from "./profile/filter.ts";
import { located } from "./report.ts";
import { applyRestrictions, readRestrictions } from "./restrict.ts";
import { Sets } from "./sets.ts";
import { SourceFile } from "./source-file.ts";
import { readAbout } from "./top-level/about.ts";
import { readHide, readRate } from "./top-level/limits.ts";
import { Values } from "./values.ts";
import type { Compiled, LockDraft, Shared } from "./wrap.ts";

export type CompileOptions = {
  readonly files: readonly string[];
  readonly profile: Profile;
  /** Absolute paths to hide from every tool: the state folder. */
  readonly secret?: readonly string[];
  readonly sources?: Sources;
  readonly locks?: "use" | "ignore";
};

/** There is a guard only if no problem is an error. */
export type Compilation = {
  readonly guard?: Guard;
  readonly problems: readonly Problem[];
  readonly drafts: readonly LockDraft[];
};

/** A file with a filter is untrusted. */
async function openUnit(loader: Loader, file: string, filter: ProfileFilter | undefined): Promise<SourceFile[]> {
  const document = await loader.open(file, filter === undefined);
  if (document === undefined) return [];
  const layers: Layered[] = [];
  for (const wrap of document.children("wrap", "mcp-upstream")) {
    layers.push(wrap.name === "wrap" ? await layer(loader, wrap) : { wrap, beside: [] });
  }
  const heard = filter?.nodes(document, layers) ?? { document, layers };
  return [new SourceFile(heard.document, heard.layers)];
}

async function compileWrap(shared: Shared, unit: SourceFile, node: Node): Promise<Compiled> {
  const words = node.texts(1) ?? [];
  node.prop("prefix");
  for (const link of node.children("doc-link")) link.markRead();
  const restrictions = readRestrictions(node, shared.sets);
  const dialect = await DIALECTS[dialectOf(node)]();
  const compiled = await dialect({ ...shared, node, words, prefix: prefixOf(node), limits: unit.limits, restrictions });
  const all = [...compiled.tools, ...(compiled.inner ?? [])];
  const rate = readRate(unit.one("rate-limit"), unit.name);
  // An action spends the bucket by its steps.
  const limited = (tool: Tool): Tool =>
    rate === undefined || tool.effect.kind === "action" ? tool : { ...tool, controls: { ...tool.controls, rate } };
  const tools = (compiled.restricted ? all : applyRestrictions(restrictions, all)).map(limited);
  return { ...compiled, tools: tools.slice(0, compiled.tools.length), inner: tools.slice(compiled.tools.length) };
}

/** The trusted units come first, so that their names are taken before an untrusted one is heard. */
async function compileTools(
  shared: Shared,
  units: readonly SourceFile[],
  filter: ProfileFilter | undefined,
): Promise<{ catalog: Catalog; wraps: Compiled[] }> {
  const catalog = new Catalog(shared, filter);
  const wraps: Compiled[] = [];
  for (const unit of units) {
    for (const node of unit.anywhere("options")) shared.sets.declare(node);
    for (const node of unit.anywhere("provider")) shared.values.declare(node);
  }
  for (const unit of units) {
    for (const node of unit.wraps) {
      const whole = await compileWrap(shared, unit, node);
      const compiled =
        unit.trusted || filter === undefined ? whole : filter.tools(whole, (name) => catalog.isTrusted(name));
      catalog.add(compiled, unit.trusted);
      wraps.push(compiled);
    }
    if (unit.wraps.length === 0) readRate(unit.one("rate-limit"), unit.name);
    catalog.addInfo(unit);
  }
  for (const unit of units) catalog.control(unit);
  for (const unit of units) catalog.withhold(unit);
  catalog.finish();
  return { catalog, wraps };
}

/** Guardfiles and a profile to a Guard. It reads no secret, opens no connection and starts no program. */
export async function compile(options: CompileOptions): Promise<Compilation> {
  const { files, profile, sources = DISK, locks = "use" } = options;
  if (!isProfile(profile)) throw new TypeError("a profile made by remit is required");
  const secret = [...(options.secret ?? []), ...valueFiles(credentialsOf(profile), sources)];
  const folders = [...new Set(files.map((file) => sources.real(dirname(resolve(file)))))];
  const roots = [...folders, ...profile.readRoots];
  const loader = new Loader(sources, roots, keptFromUntrusted(profile, roots, secret));
  const filter =
    profile.kind === "local" ? undefined : new (await import("./profile/filter.ts")).ProfileFilter(profile, folders);

  const units: SourceFile[] = [];
  for (const file of profile.trust) units.push(...(await openUnit(loader, file, undefined)));
  for (const file of new Set(files)) {
    if (!profile.trust.includes(sources.real(file))) units.push(...(await openUnit(loader, file, filter)));
  }
  const hide = [...hideOf(profile), ...units.flatMap((unit) => unit.anywhere("hide")).flatMap(readHide)];
  const shared: Shared = { profile, loader, sets: new Sets(), values: new Values(profile), hide, locks };
  const { catalog, wraps } = await compileTools(shared, units, filter);

  const about = readAbout(units);
  const filtered = filter?.report() ?? { ignored: [], dropped: [] };

  const guard: Guard = {
    ...about,
    // An example of a grant that the profile dropped says nothing of this guard.
    examples: about.examples.filter(({ tool }) => !filtered.dropped.some(({ grant }) => grant === tool)),
    name: (units[profile.trust.length] ?? units[0])?.name ?? "remit",
    digest: loader.digest(JSON.stringify(profile)),
    profile,
    folders,
    sources: loader.texts,
    tools: new Map([...catalog.tools].sort(([a], [b]) => (a < b ? -1 : 1))),
    inner: catalog.inner,
    denials: catalog.denials,
    sets: shared.sets.finish(filter?.droppedAny ?? false),
    hiding: {
      globs: hide,
      secret: [...secret, ...valueFiles(shared.values.all, sources)],
      unwritable: [...loader.paths, ...(profile.file === undefined ? [] : [profile.file])],
    },
    values: [...credentialsOf(profile), ...shared.values.all],
    upstreams: wraps.flatMap(({ upstreams = [] }) => upstreams),
    filtered,
  };
  for (const unit of units) unit.reportUnread();
  const failed = (): boolean => loader.problems.some(({ severity }) => severity === "error");
  if (wraps.length === 0 && !failed() && !filter?.droppedAny) {
    const at = { file: files[0] ?? "", line: 1, column: 1 };
    loader.problems.push({
      severity: "error",
      code: "wrap.missing",
      at,
      message: "there is no wrap, so nothing is granted",
      hint: "add one, or start with `remit init`",
    });
  }
  const drafts = wraps.flatMap((wrap) => wrap.drafts ?? []);
  return {
    guard: failed() ? undefined : Object.freeze(guard),
    problems: located(loader.problems, loader.texts),
    drafts,
  };
}
