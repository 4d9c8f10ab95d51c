import { type Document, type Entry, getLocation, InvalidKdlError, type Node as KdlNode, parse } from "@bgotink/kdl";
import type { Code } from "../base/codes.ts";
import { MAX_DEPTH } from "../base/limits.ts";
import type { Problem, Span } from "../base/problem.ts";
import { quoted } from "../base/text.ts";
import { countOf, OVER_BUDGET, OVER_BUDGET_HINT, PRICE } from "./budget.ts";
import { type File, type Literal, Node } from "./node.ts";
import { readPlain } from "./plain.ts";
import { scan } from "./scan.ts";

/** From this many characters on, a file is first tried as plain KDL. */
const LARGE = 16_384;
const NO_PROPS: ReadonlyMap<string, Literal> = new Map();
const NO_NODES: readonly Node[] = [];

const GRANTS = ["wrap", "mcp-upstream", "can", "override", "action", "fetch", "call"];
const grantsIn = (nodes: readonly Node[]): number =>
  nodes.reduce((sum, node) => sum + Number(GRANTS.includes(node.name)) + grantsIn(node.nodes), 0);

/** Text to nodes: the one way in for KDL. The result stands for the file, and has no name. */
export async function parseNodes(text: string, file: File): Promise<Node | undefined> {
  const report = (code: Code, at: Span, message: string, hint: string): undefined => {
    file.problems.push({ severity: "error", code, at, message, hint });
  };
  const spanAt = (offset: number): Span => {
    const lines = text.slice(0, offset).split(/\r\n|[\r\n]/);
    return { file: file.name, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  };
  const { budget } = file;
  const tooLarge = (offset: number, hint = OVER_BUDGET_HINT): undefined => {
    budget.charge(Number.POSITIVE_INFINITY);
    return report("file.too-large", spanAt(offset), `the file ${OVER_BUDGET}`, hint);
  };
  const lines = countOf(/[\n\f\v\u0085\u2028\u2029]|\r(?!\n)/g, text, budget.left / PRICE.line);
  const bulk = Math.max(text.length * PRICE.byte, lines * PRICE.line);
  if (bulk > budget.left) return tooLarge(0);
  const { tooDeep, tooLong, curly, modern, words } = scan(text, budget.left);
  if (tooDeep !== undefined) {
    const hint = "flatten the file";
    return report("file.too-deep", spanAt(tooDeep), `blocks nest more than ${MAX_DEPTH} levels deep`, hint);
  }
  if (tooLong !== undefined) return tooLarge(tooLong);
  // A file pays for whatever it has most of.
  budget.charge(Math.max(bulk, words));
  const whole = (nodes: readonly Node[]): Node | undefined =>
    file.trusted || budget.charge(Math.max(0, grantsIn(nodes) * PRICE.grant - words))
      ? new Node("", file, spanAt(0), { args: [], props: NO_PROPS, nodes })
      : tooLarge(0);
  for (const offset of curly) {
    const message = `${text[offset]} is a curly quote, which KDL does not read as a quote`;
    report("file.curly-quote", spanAt(offset), message, 'use straight double quotes: "');
  }
  if (curly.length > 0) return undefined;

  const plain = text.length > LARGE ? readPlain(modern, file, words, (token, at) => readLiteral(token, at, file)) : 0;
  if (typeof plain !== "number") return whole(plain);
  if (budget.left < 0) return tooLarge(0);
  // The library makes a token, and perhaps an error, of each of these too.
  const marks = countOf(/[;=})\][#]|\/[/*]/g, text, budget.left);
  const price = Math.max(words, marks, lines, text.length / 64) * PRICE.libraryWord;
  const hint = "look for a mistake here: at this size, only KDL 2 with no faults and no type annotations is read";
  if (!budget.charge(price - words)) return tooLarge(plain, text.length > LARGE ? hint : undefined);

  let document = attempt(parse, modern);
  if (document instanceof InvalidKdlError) {
    const older = attempt((await import("@bgotink/kdl/v1-compat")).parse, text);
    if (!(older instanceof InvalidKdlError)) document = older;
  }
  if (!(document instanceof InvalidKdlError)) return whole(document.nodes.map((node) => convert(node, file)));
  for (const { start, message } of [...document.flat()].slice(0, 20)) {
    const at = start === undefined ? spanAt(text.length) : { file: file.name, line: start.line, column: start.column };
    // The parser quotes what it met, and an untrusted file's text must not reach the output.
    const said = file.trusted ? message.replace(/ at \d+:\d+$/, "").slice(0, 200) : "this is not KDL";
    report(
      "file.syntax",
      at,
      said.charAt(0).toLowerCase() + said.slice(1),
      /^Invalid node children/.test(message)
        ? "close the block with }; after a closing brace, start a new line or put ; before the next node"
        : "check quotes and braces; text with any of ( ) { } [ ] / \\ # ; = needs quotes",
    );
  }
  return undefined;
}

function attempt(
  read: (text: string, options: { storeLocations: true }) => Document,
  text: string,
): Document | InvalidKdlError {
  // The parser makes an Error for every fault, and their stacks would be most of its time and memory.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return read(text, { storeLocations: true });
  } catch (error) {
    if (error instanceof InvalidKdlError) return error;
    if (error instanceof RangeError)
      return new InvalidKdlError("the file nests too deeply, or has an escape that names no character");
    throw error;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function numberFault({ value, text }: Literal): [message: string, hint: string] | undefined {
  if (typeof value !== "number") return undefined;
  if (!Number.isFinite(value)) return ["this number is not finite", "put it in quotes if it is text"];
  // The library takes these for hexadecimal digits, and would go on through a `;` into the next node.
  if (/[:;<=>?]/.test(text))
    return ["this number runs into what follows it", "put a space after it, or quotes around text"];
  return undefined;
}

/** One value as the library reads it, if it has no fault. */
function readLiteral(token: string, at: Span, { budget }: File): Literal | undefined {
  const document = budget.charge(PRICE.libraryWord + token.length / 8) ? attempt(parse, `a ${token}`) : undefined;
  const [node, ...others] = document instanceof InvalidKdlError ? [] : (document?.nodes ?? []);
  const entry = others.length === 0 && node?.entries.length === 1 ? node.entries[0] : undefined;
  const literal = entry && literalOf(entry, at);
  return literal && numberFault(literal) === undefined ? literal : undefined;
}

function spanOf(element: KdlNode | Entry, file: File): Span {
  const start = getLocation(element)?.start;
  return { file: file.name, line: start?.line ?? 1, column: start?.column ?? 1 };
}

function convert(source: KdlNode, file: File): Node {
  const args: Literal[] = [];
  let props: Map<string, Literal> | undefined;
  let faults: Problem[] | undefined;
  const report = (code: Code, at: Span, message: string, hint: string): void => {
    faults = [...(faults ?? []).slice(0, 20), { severity: "error", code, at, message, hint }];
  };
  const at = spanOf(source, file);
  if (source.tag !== null || source.entries.some(({ value }) => value.tag !== null)) {
    const hint = "remove the part in parentheses, or put the text in quotes";
    report("node.annotation", at, "a type annotation means nothing in a guardfile", hint);
  }
  for (const entry of source.entries) {
    const literal = literalOf(entry, spanOf(entry, file));
    const fault = numberFault(literal);
    if (fault !== undefined) report("value.type", literal.at, ...fault);
    const name = entry.name?.name;
    if (name === undefined) args.push(literal);
    // KDL would keep the last in silence.
    else if (props?.has(name))
      report("property.repeated", literal.at, `the property ${quoted(name)} is given twice`, "keep one of them");
    else props = (props ?? new Map()).set(name, literal);
  }
  const nodes = source.children?.nodes.map((child) => convert(child, file)) ?? NO_NODES;
  return new Node(source.name.name, file, at, { args, props: props ?? NO_PROPS, nodes, faults });
}

function literalOf({ value: { value, representation } }: Entry, at: Span): Literal {
  if (typeof value !== "number") return { value, text: String(value), at };
  const text = representation ?? String(value);
  const [, sign, digits] = /^([+-]?)(0[xob][\da-f]+|\d+)$/i.exec(text.replaceAll("_", "")) ?? [];
  // The parser rounds a large integer.
  if (Number.isSafeInteger(value) || digits === undefined || digits.length > 400) return { value, text, at };
  return { value: sign === "-" ? -BigInt(digits) : BigInt(digits), text, at };
}
