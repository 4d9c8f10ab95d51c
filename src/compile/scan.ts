import { MAX_DEPTH } from "../base/limits.ts";
import { countOf } from "./budget.ts";

const CURLY = "\u2018\u2019\u201c\u201d\u201e";
const MARK = /#*"(?:""(?=[ \t]*[\r\n]))?|#+|\/\/|\/\*|=(?=(?:true|false)(?:[\s;}]|$))/.source;
const TOKEN = `${MARK}|[^\\s;="#/{}()${CURLY}]+|[/{}(${CURLY}]`;
const FREE = ["}", "=", "//", "/*"];

/** Each escape and control character can cost the parser an error, wherever it stands, and so counts as a word. */
const FAULTY = /[\\\0-\x07\x0e-\x1f\x7f\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]/g;

type Scan = {
  /** The offset of the brace that opens one block too many. */
  readonly tooDeep?: number;
  /** The offset of the word that is one too many. */
  readonly tooLong?: number;
  /** The offsets of curly quotes that stand where straight ones were meant. KDL would take them as part of a word. */
  readonly curly: readonly number[];
  /**
   * The text with `name=true` spelt `name=#true`: existing files mix the two, which neither KDL version allows. And with
   * a space between a hexadecimal number and a `;`, which the library would take for a digit.
   */
  readonly modern: string;
  /** Its names, values and escapes. */
  readonly words: number;
};

/** What must be known before parsing. It looks only outside strings and comments. */
export function scan(text: string, maxWords = Number.POSITIVE_INFINITY): Scan {
  const token = new RegExp(TOKEN, "g");
  let words = countOf(FAULTY, text, maxWords);
  const curly: number[] = [];
  let modern = "";
  let copied = 0;
  let depth = 0;
  const stopped = { curly, modern: text, words: maxWords };
  for (let match = token.exec(text); match !== null; match = token.exec(text)) {
    const [found] = match;
    const after = token.lastIndex;
    if (!FREE.includes(found) && ++words > maxWords) return { tooLong: match.index, ...stopped };
    if (found === "{" && ++depth > MAX_DEPTH) return { tooDeep: match.index, ...stopped };
    if (found === "}") depth = Math.max(0, depth - 1);
    else if (found === "//") token.lastIndex = endOf(/[\r\n\f\v\u0085\u2028\u2029]/g, text, after);
    else if (found === "/*") token.lastIndex = endOfComment(text, after);
    else if (found.endsWith('"')) token.lastIndex = endOfString(text, after, found);
    else if (found === "=" || (text[after] === ";" && /^[+-]?0x/.test(found))) {
      modern += text.slice(copied, after) + (found === "=" ? "#" : " ");
      copied = after;
    } else if (CURLY.includes(found) && /[\s=]/.test(text[match.index - 1] ?? " ") && curly.length < 20)
      curly.push(match.index);
  }
  if (words > maxWords) return { tooLong: 0, ...stopped };
  return { curly, modern: modern + text.slice(copied), words };
}

function endOf(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : text.length;
}

export function endOfComment(text: string, from: number): number {
  let at = from;
  for (let open = 1; open > 0 && at < text.length; ) {
    at = endOf(/\/\*|\*\//g, text, at);
    open += text[at - 1] === "*" ? 1 : -1;
  }
  return at;
}

export function endOfString(text: string, from: number, opening: string): number {
  const closing = opening.length === 1 ? opening : [...opening].reverse().join("");
  const raw = opening.startsWith("#");
  for (let at = from; at < text.length; at++) {
    if (text[at] === "\\" && !raw) at++;
    else if (text[at] === '"' && text.startsWith(closing, at)) return at + closing.length;
  }
  return text.length;
}
