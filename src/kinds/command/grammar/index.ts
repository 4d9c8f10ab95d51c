import { basename } from "node:path";
import { listedUpTo, quoted } from "../../../base/text.ts";
import type { Node } from "../../../compile/node.ts";
import { readFolder } from "../../../compile/paths.ts";
import { readBin, readProgram } from "../../../compile/program.ts";
import type { Compiled, Wrap } from "../../../compile/wrap.ts";
import { confinesFiles } from "../../../model/sandbox.ts";
import type { Tool } from "../../../model/tool.ts";
import type { Grammar } from "../../grammars.ts";
import { isPass, readWrapPolicy } from "./flags.ts";
import { type Adapter, type CommandTool, readCommand, type WrapSettings } from "./grant.ts";
import { readDenial, readWords, withRoutes } from "./routes.ts";

type Line = { readonly node: Node; readonly words: readonly string[] };

/** A node that needs a reason, and says nothing else. */
function readWaiver(wrap: Node, name: string): Node | undefined {
  const node = wrap.child(name);
  node?.need("reason", 'reason "why this is safe"')?.text();
  return node;
}

/** One line for each command. Within a file a second is an error; across files a denial wins, then the child. */
function readLines(wrap: Node): Line[] {
  const lines = new Map<string, Line>();
  for (const node of wrap.children("can", "never", "cannot", "withhold").filter((one) => !isPass(one))) {
    const words = readWords(node);
    if (words === undefined) continue;
    const key = words.join(" ");
    const first = lines.get(key)?.node;
    if (first?.file === node.file) {
      node.reject("grant.duplicate", `${quoted(key || "*")} is named twice`, "keep one of them", first.at);
      continue;
    }
    const overruled = first !== undefined && first.name !== "can" && node.name === "can";
    if (overruled)
      node.reject("grant.denied", `an inherited file rules out ${quoted(key)}`, "remove this grant", first.at);
    else {
      first?.markRead();
      lines.set(key, { node, words });
    }
  }
  return [...lines.values()];
}

function checkBreadth(wrap: Node, lines: readonly Line[], defaultAllow: Node | undefined): void {
  const everything = lines.find(({ words }) => words.length === 0)?.node;
  const other = lines.find(({ node }) => node !== everything && ["can", "withhold"].includes(node.name))?.node;
  const beside = other ?? defaultAllow;
  if (everything !== undefined && beside !== undefined) {
    const hint = "use default-allow beside others";
    everything.error("grant.conflict", 'can run "*" must be the only grant', hint, beside.at);
  }
  if (defaultAllow !== undefined && lines.length === 0)
    defaultAllow.error("grant.conflict", "default-allow has no command to set apart", 'write: can run "*"');
  if (defaultAllow === undefined && !wrap.has("can") && wrap.has("exec"))
    wrap.error("wrap.empty", "this wrap grants nothing", "add a grant: can run status");
}

function readShimName(wrap: Node, bin: string): string {
  const node = wrap.child("replace");
  const name = node?.texts(0, 1)?.[0] ?? basename(bin);
  if (node?.args.length && !/^\w[\w.+-]*$/.test(name))
    node.error("shim.name", `${quoted(name)} cannot name a program`, "give a bare name, without `/`");
  return name;
}

function warnIfUncovered({ node, hide }: Wrap, tools: readonly CommandTool[]): void {
  const open = tools.filter(({ effect }) => !confinesFiles(effect.program.sandbox));
  if (hide[0] === undefined || open.length === 0) return;
  const some = listedUpTo(4, open, "and", ({ name }) => name);
  const hint = open.every(({ effect }) => basename(effect.program.bin) === "git")
    ? "use remit:git-read and remit:git-write, which honour it"
    : "run it in a `sandbox` that confines files, or use the file tools or remit:git-read";
  node.warn("hide.not-covered", `hide cannot cover ${some}: a program reads whatever it likes`, hint, hide[0].at);
}

/** Grants of commands, with typed inputs or free-form arguments. */
export async function execDialect(wrap: Wrap, adapterFor?: (grant: Node) => Adapter | undefined): Promise<Compiled> {
  const { node } = wrap;
  for (const action of node.children("action")) {
    const hint = "grant a script that takes the steps";
    action.reject("node.unsupported", "actions are not supported in an exec wrap", hint);
  }
  const exec = node.child("exec");
  // A child that inherits `exec` can still add to the environment, beside it.
  const program = readProgram(wrap, readBin(exec), [...(exec ? [exec] : []), node]);
  const setting: WrapSettings = {
    wrap,
    program,
    prefix: exec?.children("argv-prefix").flatMap((one) => one.texts(1, undefined, true) ?? []) ?? [],
    shim: readShimName(node, program.bin),
    policy: readWrapPolicy(node),
    root: readFolder(wrap, node.child("root")),
    gated: readWaiver(node, "allow-metacharacters") === undefined,
  };
  const lines = readLines(node);
  const defaultAllow = readWaiver(node, "default-allow");
  checkBreadth(node, lines, defaultAllow);

  const tools: CommandTool[] = [];
  const adapters = new Map<CommandTool, Adapter | undefined>();
  for (const line of lines.filter((one) => one.node.name === "can")) {
    const adapter = adapterFor?.(line.node);
    const tool = await readCommand(setting, line.node, line.words, adapter !== undefined);
    tools.push(tool);
    adapters.set(tool, adapter);
  }
  if (defaultAllow !== undefined && tools.every(({ words }) => words.length > 0))
    tools.push(await readCommand(setting, defaultAllow, [], false));
  const denials = lines
    .filter((one) => one.node.name !== "can")
    .map((one) => readDenial(wrap, one.node, one.words, tools));
  const plain = tools.filter((tool) => !adapters.get(tool));
  wrap.laterChecks.push(() => warnIfUncovered(wrap, plain));
  const finish = (tool: CommandTool): Tool => {
    const routed = withRoutes(tool, tools, denials, setting.prefix);
    return adapters.get(tool)?.(routed) ?? routed;
  };
  return { tools: tools.map(finish), denials };
}

export const commandGrammar: Grammar<"command"> = {
  wrap: { claims: (wrap) => wrap.has("exec") || wrap.has("passthrough") || wrap.has("allow"), read: execDialect },
  grants: null,
  inWrap: null,
  topLevel: null,
  pin: null,
  isRaw: () => false,
  profileFault: () => undefined,
};
