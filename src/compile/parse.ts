import { type Document, type Entry, getLocation, InvalidKdlError, type Node as KdlNode, parse } from "@bgotink/kdl";
import type { Code } from "../base/codes.ts";
import { MAX_DEPTH } from "../base/limits.ts";
import type { Problem, Span } from "../base/problem.ts";
import { quoted } from "../base/text.ts";
import { type File, type Literal, Node } from "./node.ts";
import { MAX_WORDS, scan } from "./scan.ts";

const NO_PROPS: ReadonlyMap<string, Literal> = new Map();
const NO_NODES: readonly Node[] = [];

/** Text to nodes: the one place where KDL is parsed. The result stands for the file, and has no name. */
export async function parseNodes(text: string, file: File): Promise<Node | undefined> {
  const report = (code: Code, at: Span, message: string, hint: string): undefined => {
    file.problems.push({ severity: "error", code, at, message, hint });
  };
  const spanAt = (offset: number): Span => {
    const lines = text.slice(0, offset).split(/\r\n|[\r\n]/);
    return { file: file.name, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  };
  const maxWords = file.trusted ? MAX_WORDS.trusted : MAX_WORDS.untrusted;
  const { tooDeep, tooLong, curly, modern } = scan(text, maxWords);
  if (tooDeep !== undefined) {
    const hint = "flatten the file";
    return report("file.too-deep", spanAt(tooDeep), `blocks nest more than ${MAX_DEPTH} levels deep`, hint);
  }
  if (tooLong !== undefined) {
    const message = `the file has more than ${maxWords} names, values and escapes`;
    return report("file.too-large", spanAt(tooLong), message, "split it into several files");
  }
  for (const offset of curly) {
    const message = `${text[offset]} is a curly quote, which KDL does not read as a quote`;
    report("file.curly-quote", spanAt(offset), message, 'use straight double quotes: "');
  }
  if (curly.length > 0) return undefined;

  let document = attempt(parse, modern);
  if (document instanceof InvalidKdlError) {
    const older = attempt((await import("@bgotink/kdl/v1-compat")).parse, text);
    if (!(older instanceof InvalidKdlError)) document = older;
  }
  if (!(document instanceof InvalidKdlError)) {
    const nodes = document.nodes.map((node) => convert(node, file));
    return new Node("", file, spanAt(0), { args: [], props: NO_PROPS, nodes });
  }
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
    if (typeof literal.value === "number" && !Number.isFinite(literal.value))
      report("value.type", literal.at, "this number is not finite", "put it in quotes if it is text");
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
