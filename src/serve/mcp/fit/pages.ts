import { invalid, type Refusal } from "../../../base/failure.ts";
import { isObject, type Json, type JsonObject, own, stringifyJson } from "../../../base/json.ts";
import type { PageSize } from "../../../model/client.ts";
import { FENCE_ROOM } from "../../../system/fence.ts";
import { jsonPrefix } from "../../../system/json-prefix.ts";
import type { Plain } from "./text.ts";

/** What a page's own remarks may take. */
const HEAD_ROOM = { bytes: 400, lines: 4 };
/** The characters that are kept for later pages, of all results together. */
const MAX_KEPT = 16 * 1024 * 1024;

/** The part of a page that is left for text. */
export const textRoom = ({ bytes, lines }: PageSize, isFenced = false): PageSize => ({
  bytes: bytes - HEAD_ROOM.bytes - (isFenced ? FENCE_ROOM.bytes : 0),
  lines: lines - HEAD_ROOM.lines - (isFenced ? FENCE_ROOM.lines : 0),
});

/** Cuts at the ends of lines, and within a line only where it is longer than a page. */
function split(text: string, { bytes, lines }: PageSize): string[] {
  const pages: string[] = [];
  for (let from = 0; from < text.length; from += pages.at(-1)?.length ?? 0) {
    const fits = jsonPrefix(text.slice(from, from + bytes), bytes);
    const all = fits.split(/(?<=\n)/);
    const isLast = from + fits.length === text.length;
    const whole = isLast || all.length === 1 || fits.endsWith("\n") ? all : all.slice(0, -1);
    pages.push(whole.slice(0, lines).join(""));
  }
  return pages;
}

type Kept = Readonly<{
  owner: string;
  pages: readonly string[];
  coverage: JsonObject;
  length: number;
  untrusted?: boolean;
}>;

/** The later pages of results that were too long to show at once. They have passed the gate already. */
export class Pages {
  readonly #size: PageSize;
  readonly #kept = new Map<string, Kept>();
  #length = 0;

  constructor(size: PageSize) {
    this.#size = size;
  }

  /** `plain` if it fits, and else its first page. Only `owner` can get the others, by calling `tool`. */
  first(plain: Plain, owner: string, tool: string): Plain {
    const { bytes, lines } = textRoom(this.#size, plain.untrusted);
    const head = stringifyJson(plain.head);
    const size = Buffer.byteLength(stringifyJson(head));
    // Remarks that leave little room, such as an error with a long reply in it, are paged as text.
    const { head: said, text }: Pick<Plain, "head" | "text"> =
      size > bytes / 2 ? { head: {}, text: `${head}\n${plain.text}` } : plain;
    const over = said === plain.head ? Math.max(0, size - HEAD_ROOM.bytes / 2) : 0;
    const pages = split(text, { bytes: bytes - over, lines });
    if (pages.length <= 1) return { ...plain, head: said, text };
    const id = crypto.randomUUID().slice(0, 8);
    const coverage = isObject(plain.head.coverage) ? plain.head.coverage : {};
    // Of remarks that were paged as text, the last page repeats only how to go on.
    const last = said === plain.head ? coverage : { truncated: coverage.truncated ?? false, next: coverage.next };
    this.#keep(id, { owner, pages, coverage: last, length: text.length, untrusted: plain.untrusted });
    const page = this.#page(id, 1, tool);
    return { ...plain, head: { ...said, ...page.head }, text: page.text };
  }

  later(args: Json | undefined, owner: string, tool: string): Plain | Refusal {
    const [id, number] = [String(own(args, "id")), Number(own(args, "page"))];
    const kept = this.#kept.get(id);
    if (kept?.owner !== owner)
      return invalid("page.unknown", "no result is kept under that id", "make the first call again, and ask for less");
    if (kept.pages[number - 1] === undefined)
      return invalid("argument.bound", `that result has pages 1 to ${kept.pages.length}`, "ask for one of them");
    return this.#page(id, number, tool);
  }

  /** The result's own `next` is held back for the last page, so that following each `next` skips nothing. */
  #page(id: string, page: number, tool: string): Plain {
    const { pages = [], coverage = {}, untrusted } = this.#kept.get(id) ?? {};
    const more = page < pages.length && { truncated: true, next: { tool, id, page: page + 1 } };
    const head = { coverage: { truncated: false, ...(more || coverage), page, pages: pages.length } };
    return { head, text: pages[page - 1] ?? "", media: [], isError: false, untrusted };
  }

  #keep(id: string, kept: Kept): void {
    for (const [oldest, { length }] of this.#kept) {
      if (this.#length + kept.length <= MAX_KEPT) break;
      this.#kept.delete(oldest);
      this.#length -= length;
    }
    this.#kept.set(id, kept);
    this.#length += kept.length;
  }
}
