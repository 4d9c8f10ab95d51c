import { listed, quoted } from "../../../base/text.ts";
import type { Node } from "../../../compile/node.ts";
import { readFolder } from "../../../compile/paths.ts";
import { readProgram } from "../../../compile/program.ts";
import type { Compiled, Wrap } from "../../../compile/wrap.ts";
import { confinesFiles } from "../../../model/sandbox.ts";
import { isPass, readWrapPolicy } from "./flags.ts";
import { type CommandTool, readCommand, type WrapSettings } from "./grant.ts";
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
  if (everything !== undefined && beside !== undefined)
    everything.error(
      "grant.conflict",
      'can run "*" must be the only grant',
      "use default-allow beside others",
      beside.at,
    );
  if (defaultAllow !== undefined && lines.length === 0)
    defaultAllow.error("grant.conflict", "default-allow has no command to set apart", 'write: can run "*"');
  if (defaultAllow === undefined && !wrap.has("can") && wrap.has("exec"))
    wrap.error("wrap.empty", "this wrap grants nothing", "add a grant: can run status");
}

function warnIfUncovered({ node, hide }: Wrap, tools: readonly CommandTool[]): void {
  const open = tools.filter(({ effect }) => effect.git === undefined && !confinesFiles(effect.sandbox));
  if (hide[0] === undefined || open.length === 0) return;
  const names = open.map(({ name }) => name);
  const some = listed(names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names, "and");
  const hint = "run it in a `sandbox` that confines files, or use the file tools or remit:git-read";
  node.warn("hide.not-covered", `hide cannot cover ${some}: a program reads whatever it likes`, hint, hide[0].at);
}

/** Grants of commands, with typed inputs or free-form arguments. */
export async function execDialect(wrap: Wrap): Promise<Compiled> {
  const { node } = wrap;
  for (const action of node.children("action"))
    action.reject(
      "node.unsupported",
      "actions are not supported in an exec wrap",
      "grant a script that takes the steps",
    );
  const setting: WrapSettings = {
    wrap,
    program: readProgram(wrap),
    policy: readWrapPolicy(node),
    root: readFolder(wrap, node.child("root")),
    gated: readWaiver(node, "allow-metacharacters") === undefined,
  };
  const lines = readLines(node);
  const defaultAllow = readWaiver(node, "default-allow");
  checkBreadth(node, lines, defaultAllow);

  const tools: CommandTool[] = [];
  for (const line of lines.filter((one) => one.node.name === "can"))
    tools.push(await readCommand(setting, line.node, line.words));
  if (defaultAllow !== undefined && tools.every(({ words }) => words.length > 0))
    tools.push(await readCommand(setting, defaultAllow, []));
  const denials = lines
    .filter((one) => one.node.name !== "can")
    .map((one) => readDenial(wrap, one.node, one.words, tools));
  warnIfUncovered(wrap, tools);
  return { tools: tools.map((tool) => withRoutes(tool, tools, denials, setting.program.prefix)), denials };
}
