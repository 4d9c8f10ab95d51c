import { dirname, resolve } from "node:path";
import { errorAt, type Problem } from "../base/problem.ts";
import { GRAMMARS, readWrap } from "../kinds/grammars.ts";
import { hasSteps } from "../kinds/policies.ts";
import type { Guard } from "../model/guard.ts";
import { isProfile, type Profile } from "../model/profile.ts";
import type { Tool } from "../model/tool.ts";
import { readAgent } from "./agent/agent.ts";
import { presetNodes } from "./agent/presets.ts";
import { withCallerRules } from "./caller-rules.ts";
import { Catalog } from "./catalog.ts";
import { hideOf, hidingOf } from "./hiding.ts";
import { type Layered, layer, prefixOf } from "./inherit.ts";
import { DISK, Loader, type Sources } from "./loader.ts";
import type { Node } from "./node.ts";
import type { ProfileFilter } from "./profile/filter.ts";
import { located } from "./report.ts";
import { applyRestrictions, readRestrictions } from "./restrict.ts";
import { Sets } from "./sets.ts";
import { SourceFile } from "./source-file.ts";
import { readAbout } from "./top-level/content.ts";
import { readHide } from "./top-level/limits.ts";
import { credentialsOf, Values } from "./values.ts";
import type { Compiled, LockDraft, Shared } from "./wrap.ts";

export type CompileOptions = {
  readonly files: readonly string[];
  readonly profile: Profile;
  /** Absolute paths to hide from every tool: the state folder. */
  readonly secret?: readonly string[];
  readonly sources?: Sources;
  readonly locks?: "use" | "ignore";
  /** The files are a pack's. Whether nobody need watch is for the operator to say, so their `unattended` has no force. */
  readonly foreign?: boolean;
  /** The guard is served to a coding agent's client, whose own settings no tool may then write. */
  readonly forClient?: boolean;
};

/** There is a guard only if no problem is an error. */
export type Compilation = Readonly<{ guard?: Guard; problems: readonly Problem[]; drafts: readonly LockDraft[] }>;

/** A file with a filter is untrusted. */
async function openFile(loader: Loader, name: string, filter: ProfileFilter | undefined): Promise<SourceFile[]> {
  const opened = await loader.open(name, filter === undefined);
  if (opened === undefined) return [];
  const layers: Layered[] = [];
  for (const wrap of opened.children("wrap", "mcp-upstream"))
    layers.push(wrap.name === "wrap" ? await layer(loader, wrap) : { wrap, beside: [] });
  // No profile admits an `agent` block, so no preset is read for an untrusted file.
  const added = filter ? [] : await presetNodes(loader, [...opened.nodes, ...layers.flatMap(({ beside }) => beside)]);
  layers.push(...added.filter(({ name }) => name === "wrap").map((wrap) => ({ wrap, beside: [] })));
  const document = added.length === 0 ? opened : opened.with({ nodes: [...opened.nodes, ...added] });
  const accepted = filter?.nodes(document, layers) ?? { document, layers };
  return [new SourceFile(accepted.document, accepted.layers)];
}

/** Adds the tools of some files to the catalog: all trusted ones, or with a filter all untrusted ones. */
async function compileFiles(
  names: readonly string[],
  shared: Shared,
  catalog: Catalog,
  filter?: ProfileFilter,
): Promise<SourceFile[]> {
  const files: SourceFile[] = [];
  for (const name of names) files.push(...(await openFile(shared.loader, name, filter)));
  for (const file of files) {
    shared.hide.push(...file.anywhere("hide").flatMap(readHide));
    for (const node of file.anywhere("options")) shared.sets.declare(node);
    for (const node of file.anywhere("provider")) shared.values.declare(node, shared.loader);
  }
  for (const node of files.flatMap((file) => file.anywhere("oauth2-client"))) shared.values.declareClient(node);
  for (const file of files) {
    for (const node of file.wraps) {
      const compiled = await compileWrap(shared, file, node);
      catalog.add(filter?.tools(compiled, (name) => catalog.isTrusted(name)) ?? compiled, file.trusted);
    }
  }
  for (const { topLevel } of Object.values(GRAMMARS)) {
    const { tools = [], denials } = topLevel?.(files, catalog, shared) ?? {};
    catalog.add({ tools: tools.filter(({ name }) => !filter || !catalog.isTrusted(name)), denials }, !filter);
  }
  return files;
}

async function compileWrap(shared: Shared, file: SourceFile, node: Node): Promise<Compiled> {
  const words = node.texts(1) ?? [];
  node.prop("prefix");
  for (const link of node.children("doc-link")) link.markRead();
  const restrictions = readRestrictions(node, shared.sets);
  const [prefix, { limits, rate }] = [prefixOf(node), file];
  const compiled = await readWrap({ ...shared, node, words, prefix, limits, restrictions });
  const all = [...compiled.tools, ...(compiled.inner ?? [])];
  // An action spends the bucket by its steps.
  const limited = (tool: Tool): Tool =>
    rate === undefined || hasSteps(tool) ? tool : { ...tool, controls: { ...tool.controls, rate } };
  const tools = (compiled.restricted ? all : applyRestrictions(restrictions, all)).map(limited);
  return { ...compiled, tools: tools.slice(0, compiled.tools.length), inner: tools.slice(compiled.tools.length) };
}

const FLOW_NODES = ["label", "after", "remember", "require", "budget", "keep-to-one"];

// Each name is asked for, so that a misspelt node gets it as a hint.
function hasFlow(files: readonly SourceFile[]): boolean {
  const ofAgent = files.flatMap((file) => file.all("agent")).flatMap((block) => block.children("label"));
  return ofAgent.length + files.flatMap((file) => FLOW_NODES.flatMap((name) => file.all(name))).length > 0;
}

/** Guardfiles and a profile to a Guard. It reads no secret, opens no connection and starts no program. */
export async function compile(options: CompileOptions): Promise<Compilation> {
  const { profile, sources = DISK, locks = "use", secret = [] } = options;
  if (!isProfile(profile)) throw new TypeError("a profile made by remit is required");
  const folders = [...new Set(options.files.map((file) => sources.real(dirname(resolve(file)))))];
  const named = [...new Set(options.files)].filter((file) => !profile.trust.includes(sources.real(file)));
  const loader = new Loader(sources, [...folders, ...profile.readRoots]);
  const filter =
    profile.kind === "local" ? undefined : new (await import("./profile/filter.ts")).ProfileFilter(profile, folders);
  const [sets, values] = [new Sets(), new Values(profile)];
  const shared: Shared = { profile, loader, sets, values, hide: hideOf(profile), locks, laterChecks: [] };
  const catalog = new Catalog(shared, filter);

  // The trusted files come first, so that nothing that they hide is read for an untrusted one.
  const files = await compileFiles([...profile.trust, ...(filter ? [] : named)], shared, catalog);
  const agent = readAgent(
    shared,
    files.flatMap((file) => file.all("agent")),
  );
  if (filter !== undefined) {
    const unseen = [...secret, ...profile.trust, ...(profile.file === undefined ? [] : [profile.file])];
    loader.hiding = hidingOf(shared, catalog, { folders, agent, secret: unseen });
    files.push(...(await compileFiles(named, shared, catalog, filter)));
  }
  catalog.finish(files);

  const flow = hasFlow(files) ? (await import("./flow/flow.ts")).readFlow(shared, catalog, files, agent) : undefined;
  const about = readAbout(files);
  const filtered = filter?.report() ?? { ignored: [], dropped: [] };
  const foreign = options.foreign ? options.files : [];
  const tools = [...catalog.tools.values()].map((tool) => withCallerRules(catalog, tool, foreign));
  const guard: Guard = {
    ...about,
    // An example of a grant that the profile dropped says nothing of this guard.
    examples: about.examples.filter(({ tool }) => !filtered.dropped.some(({ grant }) => grant === tool)),
    name: (files[profile.trust.length] ?? files[0])?.name ?? "remit",
    digest: loader.digest(JSON.stringify(profile)),
    profile,
    folders,
    sources: loader.texts,
    tools: new Map(tools.sort((a, b) => (a.name < b.name ? -1 : 1)).map((tool) => [tool.name, tool])),
    inner: catalog.inner,
    discovery: catalog.discovery,
    denials: catalog.denials,
    sets: sets.finish(filter?.droppedAny ?? false),
    hiding: hidingOf(shared, catalog, { folders, agent, secret, forClient: options.forClient }),
    agent,
    flow,
    values: [...credentialsOf(profile), ...values.all],
    upstreams: catalog.upstreams,
    filtered,
  };

  for (const file of files) file.reportUnread();
  const failed = (): boolean => loader.problems.some(({ severity }) => severity === "error");
  if (files.every(({ wraps }) => wraps.length === 0) && !agent && !failed() && !filter?.droppedAny) {
    const at = { file: options.files[0] ?? "", line: 1, column: 1 };
    const hint = "add one, or start with `remit init`";
    loader.problems.push(errorAt("wrap.missing", at, "there is no wrap, so nothing is granted", hint));
  }
  const problems = located(loader.problems, loader.texts);
  return { guard: failed() ? undefined : Object.freeze(guard), problems, drafts: catalog.drafts };
}
