import { isList, isObject, type Json, type JsonObject, own, stringifyJson } from "../../../base/json.ts";
import { DATA_URL, imageData, mapStrings } from "../../../gate/clean/mcp-images.ts";
import { COVERAGE_KEY, CUT_MARK } from "../../../gate/clean/mcp-structured.ts";
import type { Result } from "../../../model/outcome.ts";

/** A result for a model, with each thing in it once. */
export type Plain = {
  /** What remit says about it: `coverage`, an `exit_code`, an `error`. */
  readonly head: JsonObject;
  readonly text: string;
  /** The content blocks that are not text. */
  readonly media: readonly Json[];
  readonly isError: boolean;
  /** Others wrote `text`, so each page of it is to be fenced. */
  readonly untrusted?: boolean;
};

/** Keys of `coverage` that tell a model nothing that the result does not. */
const UNSAID = ["bytes", "over_budget"];
const IMAGE = "(shown as an image)";

function headOf(coverage: JsonObject): JsonObject {
  const { truncated, next, items, ...rest } = coverage;
  const said = Object.entries(rest).filter(([key]) => !UNSAID.includes(key));
  if (!truncated && next === undefined && said.every(([key]) => key === "lines")) return {};
  return { coverage: { truncated, next, items: truncated ? items : undefined, ...Object.fromEntries(said) } };
}

/** A program's output as it was printed, and the rest of `value`. */
function splitOutput(value: Json): readonly [text: string, rest: JsonObject] | undefined {
  if (!isObject(value) || !Object.hasOwn(value, "exit_code")) return undefined;
  const { stdout, stderr, ...rest } = value;
  // `rest` joins remit's own remarks, which an API's reply of this shape must not be able to forge.
  if (typeof stdout !== "string" || typeof stderr !== "string" || "coverage" in rest || "error" in rest)
    return undefined;
  const gap = stdout === "" || stdout.endsWith("\n") ? "" : "\n";
  return [stderr === "" ? stdout : `${stdout}${gap}[stderr]\n${stderr}`, rest];
}

export function mediaBlock(media: Json): JsonObject {
  const [mimeType, data] = [own(media, "mimeType"), own(media, "data")];
  if (own(media, "type") === "image") return { type: "image", mimeType, data };
  return { type: "resource", resource: { uri: "remit:result", mimeType, blob: data } };
}

// An upstream's text is meant to say all that its structured content does. A shorter one is only a remark on it.
function ofUpstream({ content, structuredContent }: JsonObject, isError: boolean): Plain {
  const blocks = isList(content) ? content : [];
  const isText = (block: Json): boolean => own(block, "type") === "text";
  const text = blocks.flatMap((block) => (isText(block) ? String(own(block, "text")) : [])).join("\n");
  const media = blocks.filter((block) => !isText(block));
  // A copy of an image would be pages of base64. A text that was cut here was cut in the blocks too, a little elsewhere.
  const images = new Set(media.map(imageData));
  const shorten = (one: string): string => (images.has(one.replace(DATA_URL, "")) ? IMAGE : one);
  const told = isObject(structuredContent) ? { ...structuredContent, [COVERAGE_KEY]: undefined } : structuredContent;
  const structured = mapStrings(told ?? null, shorten);
  const isSaid = (value: Json | undefined): boolean => {
    if (typeof value === "string" && value.endsWith(CUT_MARK))
      return isSaid(value.slice(0, -CUT_MARK.length).slice(0, 1000));
    if (typeof value === "string")
      return value === IMAGE || text.includes(value) || text.includes(stringifyJson(value).slice(1, -1));
    if (isList(value) || isObject(value)) return Object.values(value).every(isSaid);
    return value === undefined || value === null || text.toLowerCase().includes(String(value));
  };
  const repeats = stringifyJson(own(structuredContent, "content") ?? null) === stringifyJson(blocks);
  const more = repeats || isSaid(structured) ? [] : [stringifyJson(structured)];
  return { head: {}, text: [text, ...more].filter(Boolean).join("\n"), media, isError };
}

export function plainOf(result: Result): Plain {
  if (!result.ok) {
    const { error } = result;
    // Otherwise the last page of a failure that was cut would pass for its end.
    const cut = error.details.truncated === true && { coverage: { truncated: true, cut: { limit: "result-bytes" } } };
    if (error.code === "upstream.tool-error") return { ...ofUpstream(error.details, true), head: { ...cut } };
    const [text = "", details = error.details] = splitOutput(error.details) ?? [];
    return { head: { error: { ...error, details }, ...cut }, text, media: [], isError: true };
  }
  const { form, coverage, result: value } = result;
  if (form === "mcp" && isObject(value)) return ofUpstream(value, false);
  const plain = { head: headOf(coverage), text: "", media: [], isError: false };
  if (form === "media") return { ...plain, media: [mediaBlock(value)] };
  const [text, rest] = splitOutput(value) ?? [typeof value === "string" ? value : result.text, {}];
  // An empty result must not look like none.
  const head = text === "" ? { coverage: { truncated: false, bytes: 0 }, ...plain.head } : plain.head;
  return { ...plain, head: { ...head, ...rest }, text };
}
