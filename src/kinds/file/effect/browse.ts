import { type JsonObject, stringifyJson } from "../../../base/json.ts";
import type { Limits } from "../../../base/limits.ts";
import type { Outcome } from "../../../model/outcome.ts";
import type { Redactor } from "../../../secrets/redactor.ts";
import { finderOf } from "../policy/query.ts";
import type { Query } from "../types.ts";
import { lineEndOf, textOfFile } from "./read.ts";
import type { Walk, WalkEntry } from "./walk.ts";

const MAX_ENTRIES = 1000;
const MAX_MATCHES = 200;
/** How much of a matching line is shown. */
const EXCERPT = 240;
/** One line is matched without a pause, so a regex sees only this much of it. */
const MAX_FOR_REGEX = 16_384;

/** The items of one reply: those from `offset` on, as many as fit. */
class Page {
  readonly #items: JsonObject[] = [];
  readonly #offset: number;
  readonly #most: number;
  #seen = 0;
  #room: number;
  #more = false;

  constructor(offset: number, most: number, bytes: number) {
    this.#offset = offset;
    this.#most = most;
    this.#room = bytes - 2;
  }

  /** Gives false once the page is full. */
  add(make: () => JsonObject): boolean {
    if (this.#seen++ < this.#offset) return true;
    const item = make();
    this.#room -= Buffer.byteLength(stringifyJson(item)) + 1;
    this.#more = this.#items.length === this.#most || (this.#room < 0 && this.#items.length > 0);
    if (!this.#more) this.#items.push(item);
    return !this.#more;
  }

  reply(coverage: JsonObject): Outcome {
    const more = this.#more && { truncated: true, next: { offset: this.#offset + this.#items.length } };
    return { ok: true, body: { form: "json", value: this.#items }, coverage: { ...coverage, ...more } };
  }
}

type Start = { readonly path: string; readonly offset: number };

export async function list(
  walk: Walk,
  request: Start & { readonly recursive: boolean },
  limits: Limits,
): Promise<Outcome> {
  const page = new Page(request.offset, MAX_ENTRIES, limits.resultBytes);
  const describe = ({ path, isFolder, stat }: WalkEntry): JsonObject => {
    if (isFolder) return { path, type: "folder" };
    const stats = stat();
    return { path, type: "file", bytes: typeof stats === "string" ? null : stats.size };
  };
  const refusal = await walk.from(request.path, request.recursive, (found) => page.add(() => describe(found)));
  return refusal ?? page.reply(walk.coverage);
}

function excerpt(line: string, column: number): string {
  if (line.length <= EXCERPT) return line;
  const from = Math.max(0, column - EXCERPT / 3);
  const end = from + EXCERPT;
  return `${from > 0 ? "…" : ""}${line.slice(from, end).toWellFormed()}${end < line.length ? "…" : ""}`;
}

export async function search(
  walk: Walk,
  request: Start & { readonly query: Query },
  limits: Limits,
  redactor: Redactor,
): Promise<Outcome> {
  const { query } = request;
  const page = new Page(request.offset, MAX_MATCHES, limits.resultBytes);
  const find = finderOf(query);
  let files = 0;
  const searchFile = async ({ path, isFolder, read }: WalkEntry): Promise<boolean> => {
    if (isFolder) return true;
    const content = read(limits.bodyBytes);
    const file = typeof content === "string" ? undefined : textOfFile(content.bytes);
    if (file === undefined) {
      walk.skip(typeof content !== "string" ? "binary" : content === "too-large" ? "too_large" : "unreadable");
      return true;
    }
    files++;
    if (file.lossy?.not_utf8 !== undefined) walk.skip("bytes_not_utf8");
    if (!query.regex && find(file.text) < 0) return true;
    // Masked first, or a search could spell out a secret by its hits and misses.
    const text = redactor.text(file.text);
    const lineEnd = lineEndOf(text);
    for (let [from, number] = [0, 1]; from < text.length; number++) {
      if (walk.isDue && !(await walk.mayGoOn())) return false;
      const end = text.indexOf(lineEnd, from);
      const line = text.slice(from, end < 0 ? undefined : end).replace(/\r$/, "");
      from = end < 0 ? text.length : end + 1;
      const tooLong = query.regex && line.length > MAX_FOR_REGEX;
      if (tooLong) walk.skip("end_of_long_line");
      const column = find(tooLong ? line.slice(0, MAX_FOR_REGEX) : line);
      // The copy lets go of the file's whole text, which a slice of it would keep in memory.
      const match = (): JsonObject => ({ path, line: number, text: Buffer.from(excerpt(line, column)).toString() });
      if (column >= 0 && !page.add(match)) return false;
    }
    return true;
  };
  const refusal = await walk.from(request.path, true, searchFile);
  return refusal ?? page.reply({ files_searched: files, ...walk.coverage });
}
