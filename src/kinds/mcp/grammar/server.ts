import { readAuth, readHeader, readProxy } from "../../../compile/auth.ts";
import type { Node } from "../../../compile/node.ts";
import { plainUrl } from "../../../compile/oauth.ts";
import { readBin, readProgram } from "../../../compile/program.ts";
import { readSandbox } from "../../../compile/sandbox.ts";
import type { Values } from "../../../compile/values.ts";
import type { Wrap } from "../../../compile/wrap.ts";
import { type Auth, NO_AUTH } from "../../../model/value.ts";
import { isProtocolHeader } from "../protocol.ts";
import type { HttpServer, StdioServer } from "../types.ts";

function readStdio(wrap: Wrap, node: Node): StdioServer | undefined {
  const command = node.need("command", 'command "program"');
  const argv = node.children("argv").flatMap((words) => words.texts(1, undefined, true) ?? []);
  const outer = readSandbox(wrap, wrap.node);
  const program = readProgram(wrap, readBin(command), [node], { outer, credential: false });
  return command && { transport: "stdio", program: { ...program, cwd: program.cwd ?? node.file.folder }, argv };
}

/** `header NAME "text"`, or `header NAME { value … }` with an optional `prefix`, after those of `auth`. */
function readHeaders(values: Values, holder: Node, auth: Auth): Auth["headers"] {
  const headers = [...auth.headers];
  for (const node of holder.children("header")) {
    const [name, template] = readHeader(node, values) ?? [];
    if (name === undefined || template === undefined) continue;
    if (isProtocolHeader(name)) node.error("header.reserved", `remit sets the header ${name} itself`, "remove it");
    else if (headers.some(([other]) => other.toLowerCase() === name.toLowerCase()))
      node.error("node.repeated", `the header ${name} is given twice`, "keep one of them");
    headers.push([name, template]);
  }
  return headers;
}

function readHttp(wrap: Wrap, node: Node): HttpServer | undefined {
  const { values } = wrap;
  const url = node
    .need("url", 'url "https://example.com/mcp"')
    ?.parsed(plainUrl, "an absolute http(s) URL, with no user name, password or fragment");
  // The profile vouches for an origin and a path. A query could name another user or method behind its back.
  if (url?.search && !node.file.trusted)
    return node.reject("upstream.query", "an untrusted file's url may have no query", "remove it");
  // HTTP+SSE sends to a path that the server names, which no profile has vouched for.
  const mayUseSse = node.child("transport")?.choice(["streamable-http"]) === undefined && node.file.trusted;
  const proxy = readProxy(node, values);
  const given = node.child("auth");
  const place = { wrap: wrap.node, url: url?.href, isMcp: true, proxy, restrictions: wrap.restrictions };
  const auth = given === undefined ? NO_AUTH : readAuth(given, values, place);
  // An untrusted file's headers are the profile's.
  const headers = node.file.trusted ? readHeaders(values, node, auth) : auth.headers;
  const rest = node.child("secret-path");
  const secretPath = rest && values.of(rest, true);
  const address = url && { origin: url.origin, path: url.pathname, search: url.search.slice(1) };
  return address && { ...auth, ...address, transport: "http", headers, secretPath, proxy, mayUseSse };
}

/** It only informs a reader, but it must not contradict itself. */
function checkAnnotationCoverage(node: Node | undefined): void {
  if (node === undefined) return;
  const kind = node.choice(["declared", "undeclared", "partial"]);
  const [annotated = -1, silent = -1] = ["annotated", "silent"].map((name) => node.integer(0, 1e9, name));
  const fitting = annotated === 0 ? "undeclared" : silent === 0 ? "declared" : "partial";
  if (!node.props.has("annotated") || !node.props.has("silent"))
    node.error("node.missing", "annotation-coverage needs both counts", "add annotated=N silent=N");
  else if (kind !== undefined && annotated >= 0 && silent >= 0 && kind !== fitting) {
    const hint = `write ${fitting}, or correct the counts`;
    node.error("upstream.annotation-coverage", `these counts do not mean ${kind}`, hint);
  }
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
