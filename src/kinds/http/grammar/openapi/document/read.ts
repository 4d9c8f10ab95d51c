import { dirname, join, relative, resolve } from "node:path";
import type { Code } from "../../../../../base/codes.ts";
import { isObject, type Json, type JsonObject, own } from "../../../../../base/json.ts";
import { pointerKeys, valueUnder } from "../../../../../base/json-pointer.ts";
import { DOCUMENT_BYTES, showSize } from "../../../../../base/limits.ts";
import { isWithin } from "../../../../../base/paths.ts";
import { decodeText, quoted } from "../../../../../base/text.ts";
import { decode } from "../../../../../base/url.ts";
import { affordsData, type Budget, OVER_BUDGET, OVER_BUDGET_HINT, PRICE } from "../../../../../compile/budget.ts";
import { readYaml, type YamlFault } from "../../../../../system/yaml.ts";
import { Anchors } from "./anchors.ts";

const BOUNDS = { bytes: DOCUMENT_BYTES, nodes: 8_000_000, aliases: 100_000, depth: 128, nativeJson: true };
const MAX_FILES = 4096;
const MAX_HOPS = 32;

type DocumentFault = {
  readonly ok: false;
  readonly code: Code;
  readonly says: string;
  readonly hint: string;
  readonly line: number;
  readonly column: number;
};

/** A value, and the file that it lies in: relative to the document's folder, and `""` for the document itself. */
export type Located = { readonly value: Json; readonly file: string };
/** What a `$ref` names. */
export type Target = { readonly file: string; readonly tokens: readonly string[] };

/** How a document reads the files beside it. Paths are absolute. */
export type Files = { read(path: string): Promise<Uint8Array | string>; real(path: string): string; budget: Budget };

const faultOf = (code: Code, says: string, hint: string, { line = 1, column = 1 } = {}): DocumentFault => ({
  ok: false,
  code,
  says,
  hint,
  line,
  column,
});

/** Files that people often save by mistake for an API document, recognised by their first bytes. */
const MISTAKES: readonly (readonly [start: RegExp, says: string, hint: string])[] = [
  [/^\s*$/, "is empty", "save the document again"],
  [/^\s*```/, "begins with a Markdown fence", "remove the first and the last line"],
  [/^\s*<(!doctype|html|\?xml)/i, "is a web page or XML", "save the JSON or YAML that it describes"],
  [/^version https:\/\/git-lfs/, "is a Git LFS pointer", "run `git lfs pull`"],
];

function mistakeIn(text: string): DocumentFault | undefined {
  const start = text.slice(0, 4096);
  const found = MISTAKES.find(([pattern]) => pattern.test(start));
  return found && faultOf("document.syntax", found[1], found[2]);
}

function explain(found: YamlFault, text: string): DocumentFault {
  const { fault, reason, line } = found;
  if (fault === "too-large")
    return faultOf("document.too-large", `is larger than ${showSize(DOCUMENT_BYTES)}`, "make it smaller");

  if (fault === "expansion")
    return faultOf("document.expansion", `expands too far: ${reason}`, "flatten it, or use $ref for aliases", found);
  const near = text.split("\n", line).slice(-2);
  const hasOddSpace = near.some((one) => /^ *\u00a0|:\u00a0/.test(one));
  const hint = hasOddSpace ? "replace the no-break space on this line or the one before" : "mend it at this place";
  return faultOf("document.syntax", `is not valid JSON or YAML: ${quoted(reason)}`, hint, found);
}

/** JSON or YAML, gzipped or not. `size` is what it took unpacked. */
async function parse(
  bytes: Uint8Array,
  room: number,
  budget: Budget,
): Promise<{ readonly ok: true; readonly value: Json; readonly size: number } | DocumentFault> {
  const spent = faultOf("document.too-large", OVER_BUDGET, OVER_BUDGET_HINT);
  const most = Math.min(room, Math.floor(budget.left / PRICE.byte));
  let plain = bytes;
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) {
    try {
      plain = (await import("node:zlib")).gunzipSync(bytes, { maxOutputLength: Math.max(most, 1) });
      budget.charge(plain.length * PRICE.byte);
    } catch (error) {
      if (!(error instanceof RangeError))
        return faultOf("document.syntax", "is damaged gzip", "fetch or pack it again");
      if (!budget.charge((most + 1) * PRICE.byte)) return spent;
      return faultOf("document.too-large", `unpacks to more than ${showSize(DOCUMENT_BYTES)}`, "make it smaller");
    }
  }
  const text = decodeText(plain);
  if (text === undefined) return faultOf("document.encoding", "is not UTF-8 or UTF-16 text", "save it as UTF-8");
  const mistake = mistakeIn(text);
  if (mistake !== undefined) return mistake;
  const read = await readYaml(text, {
    ...BOUNDS,
    bytes: room,
    affords: (form) => affordsData(budget, form, text),
  });
  if (budget.left < 0) return spent;
  return read.ok ? { ok: true, value: read.value, size: plain.length } : explain(read, text);
}

/** An API document, and the files in its folder that it refers to. Those are read only when they are needed. */
export class ApiDocument {
  readonly ok = true;
  readonly root: JsonObject;
  /** Swagger 2.0, and not OpenAPI 3. */
  readonly swagger: boolean;
  readonly #path: string;
  readonly #files: Files;
  readonly #others = new Map<string, Located | string>();
  readonly #anchors = new Map<string, Anchors>();
  #room: number;

  private constructor(root: JsonObject, path: string, files: Files, room: number) {
    this.root = root;
    this.swagger = root.openapi === undefined;
    this.#path = path;
    this.#files = files;
    this.#room = room;
  }

  static async open(bytes: Uint8Array, path: string, files: Files): Promise<ApiDocument | DocumentFault> {
    const read = await parse(bytes, DOCUMENT_BYTES, files.budget);
    if (!read.ok) return read;
    const { value, size } = read;
    const version = own(value, "openapi") ?? own(value, "swagger");
    if (!isObject(value) || typeof version === "object" || !/^(2(\.0)?|3(\.[012](\..*)?)?)$/.test(String(version)))
      return faultOf(
        "document.version",
        "is not Swagger 2.0, or OpenAPI 3.0 to 3.2",
        typeof version === "string"
          ? `it says ${quoted(version)}; convert it`
          : "its top level needs `swagger: 2.0` or `openapi: 3.x`",
      );
    return new ApiDocument(value, path, files, DOCUMENT_BYTES - size);
  }

  /** Pays for work that references can multiply far beyond the size of the document. */
  affords(units: number): boolean {
    return this.#files.budget.charge(units);
  }

  #rootOf(file: string): Json {
    const found = file === "" ? { value: this.root } : this.#others.get(file);
    return typeof found === "object" ? found.value : null;
  }

  /** The ids and anchors of a file that has been read. Most documents never need them. */
  anchorsIn(file: string): Anchors {
    const anchors = this.#anchors.get(file) ?? new Anchors(this.#rootOf(file));
    this.#anchors.set(file, anchors);
    return anchors;
  }

  /** Reads a `$ref` that stands in `file`, or says why it may not be followed. `schema` is the one that holds it. */
  target(reference: string, file: string, schema?: JsonObject): Target | string {
    const refuse = (why: string): string => `the reference ${quoted(reference)} ${why}`;
    const [address = "", ...fragment] = reference.split("#");
    const [name, pointer] = [decode(address) ?? address, decode(fragment.join("#")) ?? fragment.join("#")];
    const tokens = pointerKeys(pointer);
    const isPlain = address === "" && pointer.startsWith("/") && valueUnder(this.#rootOf(file), tokens) !== undefined;
    const near = schema && !isPlain ? this.anchorsIn(file).find(schema, address, pointer) : undefined;
    if (near !== undefined) return { file, tokens: near };
    if (/^([a-z][a-z\d+.-]*:|[/\\])/i.test(address))
      return refuse("is a URL or an absolute path, which remit never follows");
    if (pointer !== "" && !pointer.startsWith("/")) return refuse("is no JSON pointer, and no anchor of its own file");
    if (name === "") return { file, tokens };
    const folder = dirname(this.#path);
    const path = resolve(folder, dirname(file), name);
    if (name.includes("\0") || !isWithin(folder, path) || !isWithin(this.#files.real(folder), this.#files.real(path)))
      return refuse("leads outside the document's folder");
    return { file: path === this.#path ? "" : relative(folder, path).replaceAll("\\", "/"), tokens };
  }

  /** What lies at a target, or why nothing does. */
  async at({ file, tokens }: Target): Promise<Located | string> {
    const whole = file === "" ? { value: this.root } : (this.#others.get(file) ?? (await this.#load(file)));
    if (typeof whole === "string") return whole;
    const value = valueUnder(whole.value, tokens);
    return value === undefined
      ? `the reference ${quoted(`${file}#/${tokens.join("/")}`)} leads nowhere`
      : { value, file };
  }

  /** A value that may be a `$ref`, and each that it leads to in turn. */
  async chain(start: Located): Promise<Located[] | string> {
    const chain = [start];
    for (const { value, file } of chain) {
      const reference = own(value, "$ref");
      if (typeof reference !== "string") break;
      if (chain.length > MAX_HOPS) return `the reference ${quoted(reference)} goes round in a circle`;
      const target = this.target(reference, file);
      const found = typeof target === "string" ? target : await this.at(target);
      if (typeof found === "string") return found;
      chain.push(found);
    }
    return chain;
  }

  /** Follows a value that may be a `$ref`, to the end. */
  async follow(start: Located): Promise<Located | string> {
    const chain = await this.chain(start);
    return typeof chain === "string" ? chain : (chain.at(-1) ?? start);
  }

  async #load(file: string): Promise<Located | string> {
    if (this.#others.size === MAX_FILES) return `the document refers to more than ${MAX_FILES} files`;
    const bytes = await this.#files.read(join(dirname(this.#path), file));
    const read = typeof bytes === "string" ? undefined : await parse(bytes, this.#room, this.#files.budget);
    if (read?.ok) this.#room -= read.size;
    const why = read === undefined ? "cannot be read" : read.ok ? "" : `${read.says} (line ${read.line})`;
    const found = read?.ok ? { value: read.value, file } : `the file ${quoted(file)} ${why}`;
    this.#others.set(file, found);
    return found;
  }
}
