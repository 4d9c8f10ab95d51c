import { quoted } from "../../base/text.ts";
import type { AcceptedRisk, Icon, Prompt, Resource } from "../../model/guard.ts";
import type { Node } from "../node.ts";

const INSTRUCTION_BYTES = 500;

/** The `text` children, a line each. */
function readText(node: Node): string {
  const text = node
    .children("text")
    .flatMap((line) => line.texts(1, 1, true) ?? [])
    .join("\n");
  if (text.trim() === "") node.error("node.missing", `${node.name} has no text`, 'add: text "…"');
  return text;
}

export function readInstructions(node: Node): string {
  const text = readText(node).trim();
  if (Buffer.byteLength(text) > INSTRUCTION_BYTES) {
    const hint = "move the rest to a `resource`";
    node.error("instructions.too-long", `instructions are longer than ${INSTRUCTION_BYTES} bytes`, hint);
  }
  return text;
}

/** Reads each node, and reports one whose `key` an earlier one has. */
export function readDistinct<T>(nodes: readonly Node[], read: (node: Node) => T, key: (item: T) => string): T[] {
  const firsts = new Map<string, Node>();
  return nodes.map((node) => {
    const item = read(node);
    const first = firsts.get(key(item));
    if (first !== undefined)
      node.error("node.repeated", `${node.name} ${quoted(key(item))} is given twice`, "keep one of them", first.at);
    firsts.set(key(item), first ?? node);
    return item;
  });
}

export function readResource(node: Node): Resource {
  const uri = node.prop("uri") ?? "";
  if (!URL.canParse(uri)) node.error("resource.uri", "resource needs an absolute uri=", 'add uri="docs://name"');
  const priority = node.number("priority");
  if (priority !== undefined && (priority < 0 || priority > 1))
    node.error("value.type", "priority must be from 0 to 1", "write a number such as 0.5");
  const audience = node.children("audience").flatMap((one) => one.texts(1) ?? []);
  if (audience.some((who, at) => !["assistant", "user"].includes(who) || audience.indexOf(who) < at))
    node.error("resource.audience", "audience takes assistant and user, each once", 'write: audience "assistant"');
  return {
    name: node.text() ?? "",
    uri,
    text: readText(node),
    mimeType: node.prop("mime") ?? "text/plain",
    title: node.prop("title"),
    description: node.child("description")?.text(),
    priority,
    audience: audience.length === 0 ? undefined : audience,
  };
}

export function readPrompt(node: Node): Prompt {
  const readArgument = (one: Node): Prompt["arguments"][number] => ({
    name: one.text() ?? "",
    title: one.prop("title"),
    description: one.prop("description"),
    required: one.flag("required"),
  });
  return {
    name: node.text() ?? "",
    text: readText(node),
    title: node.prop("title"),
    description: node.child("description")?.text(),
    arguments: readDistinct(node.children("argument"), readArgument, ({ name }) => name),
  };
}

export function readIcon(node: Node): Icon {
  const src = node.text() ?? "";
  if (!/^(https?:\/\/|data:)/.test(src))
    node.error("icon.source", "an icon must be an http(s) or data: URL", "give its address");
  return {
    src,
    mimeType: node.prop("mime") ?? /^data:([^;,]+)/.exec(src)?.[1],
    sizes: node.prop("sizes")?.split(/[\s,]+/),
  };
}

export function readAcceptedRisk(node: Node): AcceptedRisk {
  const pattern = node.need("pattern", 'pattern "what is accepted"')?.text() ?? "";
  return { id: node.text() ?? "", pattern, why: node.need("why", 'why "the reason"')?.text() ?? "" };
}
