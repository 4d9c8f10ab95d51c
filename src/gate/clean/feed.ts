import { XMLParser } from "fast-xml-parser";
import { failed, type Refusal } from "../../base/failure.ts";
import { isList, isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import type { Reply } from "../../model/outcome.ts";

const FEED_BYTES = 8 * 1024 * 1024;
const NAMED: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

// Entities that a feed declares itself are never expanded: that is how a small document becomes a huge one.
const parser = new XMLParser({
  ignoreAttributes: false,
  attributeNamePrefix: "@",
  removeNSPrefix: true,
  parseTagValue: false,
  processEntities: false,
  cdataPropName: "#cdata",
});

function unescaped(text: string): string {
  return text.replace(
    /&(?:(amp|lt|gt|quot|apos)|#(\d{1,7})|#x([\da-fA-F]{1,6}));/g,
    (whole, name?: string, decimal?: string, hex?: string) => {
      const code = decimal === undefined ? Number.parseInt(hex ?? "", 16) : Number(decimal);
      return NAMED[name ?? ""] ?? (code <= 0x10ffff ? String.fromCodePoint(code).toWellFormed() : whole);
    },
  );
}

const all = (value: Json | undefined): readonly Json[] => (value === undefined ? [] : isList(value) ? value : [value]);

/** The text of the first of `elements` that has any. */
function textOf(...elements: (Json | undefined)[]): string | undefined {
  const texts = elements.flatMap(all).map((element) => {
    const plain = isObject(element) ? element["#text"] : element;
    return ((typeof plain === "string" ? unescaped(plain) : "") + all(own(element, "#cdata")).join("")).trim();
  });
  return texts.find(Boolean);
}

function entryOf(entry: Json): JsonObject {
  const member = (name: string): Json | undefined => own(entry, name);
  const alternates = all(member("link")).filter((link) => (own(link, "@rel") ?? "alternate") === "alternate");
  const categories = all(member("category")).flatMap((category) => textOf(own(category, "@term"), category) ?? []);
  const fields: JsonObject = {
    title: textOf(member("title")),
    link: textOf(...alternates.map((link) => own(link, "@href")), member("link")),
    author: textOf(...all(member("author")).map((author) => own(author, "name")), member("author"), member("creator")),
    id: textOf(member("id"), member("guid")),
    published: textOf(member("published"), member("pubDate"), member("date")),
    updated: textOf(member("updated")),
    categories: categories.length === 0 ? undefined : categories,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

function parse(text: string): Json | undefined {
  try {
    return parser.parse(text, true);
  } catch {
    return undefined;
  }
}

/** `extract … as="feed-entries"`: the first `most` entries of an RSS or Atom feed. */
export function extractFeed({ body, coverage }: Reply, most: number): Reply | Refusal {
  const text = body.form === "bytes" ? Buffer.from(body.bytes).toString() : body.value;
  if (typeof text === "string" && Buffer.byteLength(text) > FEED_BYTES)
    return failed("feed.too-large", "the feed is larger than 8 MiB", "ask the upstream for fewer entries");
  const document = typeof text === "string" ? parse(text.trimStart()) : undefined;
  const rdf = own(document, "RDF");
  const feed = own(document, "feed") ?? own(own(document, "rss") ?? rdf, "channel");
  if (feed === undefined) {
    const hint = "check the grant's path; a login or error page is a common cause";
    return failed("feed.invalid", "the reply is not a well-formed RSS or Atom feed", hint);
  }
  const found = all(own(feed, "entry") ?? own(rdf ?? feed, "item"));
  const entries = found.slice(0, most).map(entryOf);
  const value = { title: textOf(own(feed, "title")), entries };
  const truncated = entries.length < found.length;
  const said = { ...coverage, truncated, entries: { shown: entries.length, total: found.length } };
  return { ok: true, body: { form: "json", value, empty: entries.length === 0 }, coverage: said };
}
