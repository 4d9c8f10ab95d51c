import { resolve } from "node:path";
import { quoted } from "../../../base/text.ts";
import { readAuth } from "../../../compile/auth.ts";
import type { Node } from "../../../compile/node.ts";
import { readSandbox } from "../../../compile/sandbox.ts";
import type { Wrap } from "../../../compile/wrap.ts";
import type { Value } from "../../../model/value.ts";
import { NO_AUTH } from "../../http/types.ts";
import type { HttpServer, StdioServer } from "../types.ts";

function checkVariable(node: Node, name: string): boolean {
  if (/^[A-Za-z_]\w*$/.test(name)) return true;
  node.reject("env.name", `${quoted(name)} cannot name a variable`, "use letters, digits and `_`");
  return false;
}

/** `env NAME { value … }`, or `env NAME "text"`. */
function readEnv({ values }: Wrap, holder: Node): [string, Value][] {
  const firsts = new Map<string, Node>();
  return holder.children("env").flatMap((node): [string, Value][] => {
    const count = node.nodes.length > 0 ? 1 : 2;
    const [name, text] = node.texts(count, count) ?? [];
    if (name === undefined || !checkVariable(node, name)) return [];
    const first = firsts.get(name);
    if (first !== undefined)
      return node.reject("node.repeated", `env ${name} is given twice`, "keep one of them", first.at) ?? [];
    firsts.set(name, node);
    const value = text === undefined ? values.of(node, false) : values.from(node, "literal", text, false);
    return value === undefined ? [] : [[name, value]];
  });
}

function readStdio(wrap: Wrap, node: Node): StdioServer | undefined {
  const { folder } = node.file;
  const command = node.need("command", 'command "program"')?.text();
  const argv = node.children("argv").flatMap((words) => words.texts(1, undefined, true) ?? []);
  const passEnv = node
    .children("pass-env")
    .flatMap((one) => (one.texts(1) ?? []).filter((name) => checkVariable(one, name)));
  const cwd = resolve(folder, node.child("cwd")?.text() ?? ".");
  const sandbox = readSandbox(wrap, node, readSandbox(wrap, wrap.node));
  const env = readEnv(wrap, node);
  if (command === undefined) return undefined;
  const program = command.includes("/") ? resolve(folder, command) : command;
  return { transport: "stdio", argv: [program, ...argv], cwd, env, passEnv, sandbox };
}

function parseUrl(text: string): URL | undefined {
  const url = /^https?:\/\/[^\s\\]+$/.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  return url?.username === "" && url.password === "" && url.hash === "" ? url : undefined;
}

function readHttp({ values }: Wrap, node: Node): HttpServer | undefined {
  const url = node
    .need("url", 'url "https://example.com/mcp"')
    ?.parsed(parseUrl, "an absolute http(s) URL, with no user name, password or fragment");
  // The profile vouches for an origin and a path. A query could name another user or method behind its back.
  if (url?.search && !node.file.trusted)
    return node.reject("upstream.query", "an untrusted file's url may have no query", "remove it");
  node.child("transport")?.choice(["streamable-http"]);
  const given = node.child("auth");
  const auth = given === undefined ? NO_AUTH : readAuth(given, values);
  return url && { ...auth, transport: "http", origin: url.origin, path: url.pathname, search: url.search.slice(1) };
}

/** It only informs a reader, but it must not contradict itself. */
function checkAnnotationCoverage(node: Node | undefined): void {
  if (node === undefined) return;
  const kind = node.choice(["declared", "undeclared", "partial"]);
  const [annotated = -1, silent = -1] = ["annotated", "silent"].map((name) => node.integer(0, 1e9, name));
  const fitting = annotated === 0 ? "undeclared" : silent === 0 ? "declared" : "partial";
  if (!node.props.has("annotated") || !node.props.has("silent"))
    node.error("node.missing", "annotation-coverage needs both counts", "add annotated=N silent=N");
  else if (kind !== undefined && annotated >= 0 && silent >= 0 && kind !== fitting)
    node.error(
      "upstream.annotation-coverage",
      `these counts do not mean ${kind}`,
      `write ${fitting}, or correct the counts`,
    );
}

/** `mcp stdio { … }`, `mcp http { … }`, or the `url` of an `mcp-upstream`. */
export function readServer(wrap: Wrap): StdioServer | HttpServer | undefined {
  checkAnnotationCoverage(wrap.node.child("annotation-coverage"));
  const block = wrap.node.child("mcp");
  if (block === undefined) return readHttp(wrap, wrap.node);
  const transport = block.choice(["stdio", "http"]);
  if (transport === undefined) return void block.markRead();
  return transport === "stdio" ? readStdio(wrap, block) : readHttp(wrap, block);
}
