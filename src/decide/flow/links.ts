import { entries, isList, isObject, type Json } from "../../base/json.ts";

/** A scheme, a path with no scheme, an address in numbers, and the ways in which Markdown and HTML point somewhere. */
const POINTS =
  /[a-z]:[/\\]{2}|\b(?:https?|ftp|wss?|mailto|data|javascript|file|tel|sms):\S|<[a-z][\w+.-]{1,31}:[^\s<>]*>|(?:^|[\s"'(<=])(?:\/\/\S|\\\\\w)|\bwww\.|\d\.\d{1,3}\.\d{1,3}\.\d|\]\(|\]:|\b(?:href|src|srcset|action|background|poster)\s*=|\burl\(/i;
/** What follows a dot in the name of a host, which may have accents and emoji in it. */
const AFTER_DOT = /(?<=[\p{L}\p{N}\p{M}\p{So}])(?:\\?\.(\p{L}[\p{L}\p{M}]+)|\u3002[a-z]{2})/giu;
/** Endings of files that are no top-level domain. `md`, `py`, `sh` and `zip` are, so they count as links. */
const FILE_ENDINGS =
  /^(?:txt|pdf|docx?|xlsx?|pptx?|csv|tsv|json|ya?ml|toml|xml|html?|css|[cm]?js|jsx|tsx?|png|jpe?g|gif|svg|log|lock|kdl)$/i;
/** In one that is malformed, a reader's program would find a host instead. */
const MAIL_ADDRESS = /^[("<']?[\w.+-]{1,64}@(?:[a-z\d][a-z\d-]{0,62}\.){1,8}[a-z]{2,63}[)">',;:!?.]{0,3}$/i;
const REFERENCE = /&#(?:x([\da-f]+)|(\d+));?|&(period|colon|sol);/gi;
const NAMED: Readonly<Record<string, string>> = { period: ".", colon: ":", sol: "/" };

/** The text as a reader's program may take it: character references read, look-alikes folded, and nothing invisible. */
function asRead(text: string): string {
  const character = (whole: string, hex?: string, decimal?: string, name?: string): string => {
    const point = hex === undefined ? Number(decimal) : Number.parseInt(hex, 16);
    return point <= 0x10ffff ? String.fromCodePoint(point) : (NAMED[name?.toLowerCase() ?? ""] ?? whole);
  };
  // A long run of marks is cut, as normalizing it takes time in its square.
  return text
    .replace(REFERENCE, character)
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+/gu, "$1")
    .normalize("NFKC");
}

const namesHost = (word: string): boolean =>
  !MAIL_ADDRESS.test(word) && [...word.matchAll(AFTER_DOT)].some(([, ending = ""]) => !FILE_ENDINGS.test(ending));

function hasLink(given: string): boolean {
  const text = /[&\x80-\uffff]/.test(given) ? asRead(given) : given;
  return POINTS.test(text) || (/[.\u3002]\S/.test(text) && text.split(/\s+/).some(namesHost));
}

/** Whether nothing in a value, its keys included, is something that a reader's program might turn into a link. */
export function isLinkFree(value: Json): boolean {
  if (isList(value)) return value.every(isLinkFree);
  if (isObject(value)) return entries(value).every(([key, item]) => !hasLink(key) && isLinkFree(item));
  return typeof value !== "string" || !hasLink(value);
}
