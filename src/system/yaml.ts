import type { Event, Schema } from "js-yaml";
import { deeperThan, type Json } from "../base/json.ts";
import { decodeStrictly } from "../base/text.ts";
import { attempt } from "./attempt.ts";

type YamlOptions = {
  readonly bytes: number;
  /** Counted with every alias expanded. */
  readonly nodes: number;
  readonly aliases: number;
  /** Of all the keys and scalars, with every alias expanded. */
  readonly characters?: number;
  readonly depth: number;
  /**
   * Reads YAML 1.1, in which `yes` is true and `y` is text, and refuses merge keys. A date has no JSON form, and is
   * read as a fraction of its own, which is neither text nor a whole number. Without this: YAML 1.2.
   */
  readonly yaml11?: boolean;
  /** Refuses merge keys in YAML 1.2 too. */
  readonly noMerges?: boolean;
  /** Gives JSON to the native parser: many times faster, but it counts no nodes and keeps the last of two equal keys. */
  readonly nativeJson?: boolean;
  /** Asked before each parser runs. If it says no, the text is too large. */
  readonly affords?: (form: "json" | "yaml", text: string) => boolean;
};

export type YamlFault = {
  readonly ok: false;
  readonly fault: "too-large" | "encoding" | "duplicate-key" | "invalid" | "expansion";
  /** The parser's words, which may quote the text. */
  readonly reason: string;
  readonly line: number;
  readonly column: number;
};

/** An empty document is `null`. `nodes` and `aliases` are counted as written, and are 0 for native JSON. */
type YamlRead = { readonly ok: true; readonly value: Json; readonly nodes: number; readonly aliases: number };

type Library = typeof import("js-yaml");

function faultAt(fault: YamlFault["fault"], reason: string, text = "", position = 0): YamlFault {
  const lines = text.slice(0, Math.max(position, 0)).split("\n");
  return { ok: false, fault, reason, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
}

/** The one reader of JSON and YAML. Bytes must be UTF-8; a BOM is accepted. */
export async function readYaml(source: Uint8Array | string, options: YamlOptions): Promise<YamlRead | YamlFault> {
  if (Buffer.byteLength(source) > options.bytes) return faultAt("too-large", `more than ${options.bytes} bytes`);
  const text = typeof source === "string" ? source : decodeStrictly(source);
  if (text === undefined) return faultAt("encoding", "not UTF-8");
  if (options.nativeJson && options.affords?.("json", text) === false) return faultAt("too-large", "too many values");
  const native = options.nativeJson ? nativeJson(text) : undefined;
  if (native !== undefined && !deeperThan(native, options.depth))
    return { ok: true, value: native, nodes: 0, aliases: 0 };
  const comment = options.nativeJson && native === undefined ? commentInJson(text) : undefined;
  if (comment !== undefined) return faultAt("invalid", "JSON cannot hold a comment", text, comment);
  if (options.affords?.("yaml", text) === false) return faultAt("too-large", "too many values");

  const yaml = await import("js-yaml");
  try {
    // The parser's own count of levels is not quite ours, so it only protects the stack.
    const events = yaml.parseEvents(text, { maxDepth: options.depth + 8 });
    const counts = measure(yaml, text, events, options);
    if (!counts.ok) return counts;
    const merges = options.noMerges ? refusedMerges(yaml) : yaml.mergeTag;
    const schema = options.yaml11 ? yaml11(yaml) : yaml.CORE_SCHEMA.withTags(merges);
    const [value = null] = yaml.constructFromEvents(events, { source: text, schema, maxTotalMergeKeys: options.nodes });
    return { ...counts, value: value as Json };
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    const { reason, mark } = error;
    if (reason.startsWith("nesting exceeded")) return tooDeep(options, text, mark?.position);
    return faultAt(reason === "duplicated mapping key" ? "duplicate-key" : "invalid", reason, text, mark?.position);
  }
}

// What the native parser refuses goes to the YAML parser, which can say where the fault is.
const nativeJson = (text: string): Json | undefined => attempt(() => JSON.parse(text));

// As YAML, a comment would become part of the key after it, and that key would be lost without a word.
function commentInJson(text: string): number | undefined {
  if (!/^\s*(\{\s*)?\/[/*]|^\s*\{\s*"/.test(text)) return undefined;
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"?|\/[/*]/gs))
    if (token.startsWith("/")) return index;
  return undefined;
}

function tooDeep({ depth }: YamlOptions, text: string, position?: number): YamlFault {
  return faultAt("expansion", `nested more than ${depth} levels deep`, text, position);
}

/** What an alias of a node stands for. */
type Extent = { nodes: number; characters: number; depth: number; open: boolean };

/** Applies the bounds to the document as it would be with every alias expanded, before anything is built. */
function measure(
  yaml: Library,
  text: string,
  events: readonly Event[],
  options: YamlOptions,
): Omit<YamlRead, "value"> | YamlFault {
  const { DOCUMENT, POP, ALIAS, SCALAR } = yaml.EVENT_ID;
  const anchors = new Map<string, Extent>();
  const stack: Extent[] = [];
  const count = { documents: 0, nodes: 0, aliases: 0, expanded: 0, characters: 0 };
  const addToParent = ({ nodes, characters, depth }: Extent): void => {
    const parent = stack.at(-1);
    if (parent === undefined) return;
    parent.nodes += nodes;
    parent.characters += characters;
    parent.depth = Math.max(parent.depth, depth + 1);
  };
  for (const event of events) {
    if (event.type === DOCUMENT) count.documents++;
    else if (event.type === POP) {
      const closed = stack.pop();
      if (closed !== undefined) addToParent(Object.assign(closed, { open: false }));
    } else {
      const at = event.type === ALIAS ? event.anchorStart : event.type === SCALAR ? event.valueStart : event.start;
      if (count.documents > 1) return faultAt("invalid", "more than one document", text, at);
      const anchor = event.anchorStart < 0 ? undefined : text.slice(event.anchorStart, event.anchorEnd);
      const characters = event.type === SCALAR ? event.valueEnd - event.valueStart : 0;
      const fresh = { nodes: 1, characters, depth: event.type === SCALAR ? 0 : 1, open: event.type !== SCALAR };
      const extent = event.type === ALIAS ? anchors.get(anchor ?? "") : fresh;
      if (extent === undefined) return faultAt("invalid", "an alias has no anchor", text, at);
      if (event.type === ALIAS && extent.open) return faultAt("expansion", "an alias holds itself", text, at);
      if (event.type === ALIAS) count.aliases++;
      else count.nodes++;
      if (event.type !== ALIAS && anchor !== undefined) anchors.set(anchor, extent);
      count.expanded += extent.nodes;
      count.characters += extent.characters;
      if (count.characters > (options.characters ?? Number.POSITIVE_INFINITY))
        return faultAt("expansion", `more than ${options.characters} characters`, text, at);
      if (count.aliases > options.aliases)
        return faultAt("expansion", `more than ${options.aliases} aliases`, text, at);
      if (count.expanded > options.nodes) return faultAt("expansion", `more than ${options.nodes} values`, text, at);
      if (stack.length + extent.depth > options.depth) return tooDeep(options, text, at);
      if (extent.open) stack.push(extent);
      else addToParent(extent);
    }
  }
  if (count.documents > 1) return faultAt("invalid", "more than one document", text, text.length);
  return { ok: true, nodes: count.nodes, aliases: count.aliases };
}

function refusedMerges(yaml: Library): Library["mergeTag"] {
  return {
    ...yaml.mergeTag,
    resolve(text: string): Library["NOT_RESOLVED"] {
      if (text === "<<") throw new yaml.YAMLException("merge keys are not allowed");
      return yaml.NOT_RESOLVED;
    },
  };
}

function yaml11(yaml: Library): Schema {
  const { boolYaml11Tag: bool, timestampTag: date, NOT_RESOLVED, YAMLException } = yaml;
  const letters = {
    ...bool,
    resolve: (text: string) => (text.length === 1 ? NOT_RESOLVED : bool.resolve(text, false, "")),
  };
  const dates = {
    ...date,
    resolve(text: string) {
      if (!date.checkPattern(text)) return NOT_RESOLVED;
      const time = date.resolve(text, false, "");
      if (time === NOT_RESOLVED) throw new YAMLException("a date that does not exist");
      return Number(time) + 0.5;
    },
  };
  return yaml.FAILSAFE_SCHEMA.withTags(
    yaml.nullYaml11Tag,
    letters,
    yaml.intYaml11Tag,
    yaml.floatYaml11Tag,
    dates,
    refusedMerges(yaml),
  );
}
