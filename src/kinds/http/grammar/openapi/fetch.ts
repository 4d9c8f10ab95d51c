import { objectSchema } from "../../../../base/schema/schema.ts";
import { didYouMean, quoted } from "../../../../base/text.ts";
import { parseBase } from "../../../../base/url.ts";
import { checkHeaderName } from "../../../../compile/auth.ts";
import type { Node } from "../../../../compile/node.ts";
import { readGlobs } from "../../../../compile/restrict.ts";
import { readGrant, sentence, type Wrap } from "../../../../compile/wrap.ts";
import { wireNamesOf } from "../../../../decide/restricted-names.ts";
import type { GlobRule } from "../../../../model/rules.ts";
import type { Tool } from "../../../../model/tool.ts";
import type { Template, Value } from "../../../../model/value.ts";
import type { Connection, HttpEffect } from "../../types.ts";
import { readMethod, traitOf } from "../grant.ts";
import { readPathTemplate } from "../path.ts";
import { checkFixed } from "../restricted.ts";

/** `header "Name" "text ${NAME}"`, with each name declared by an `env`. */
function readHeaders({ values }: Wrap, fetch: Node): [string, Template][] {
  const declared = new Map<string, Value | undefined>();
  for (const node of fetch.children("env")) {
    const name = node.text() ?? "";
    if (declared.has(name)) node.error("node.repeated", `env declares ${quoted(name)} twice`, "keep one of them");
    declared.set(name, values.of(node, true));
  }
  return fetch.children("header").flatMap((node): [string, Template][] => {
    const [name, text] = node.texts(2, 2) ?? [];
    if (name === undefined || text === undefined || !checkHeaderName(node, name)) return [];
    const template = text.split(/\$\{([^}]*)\}/).map((piece, at) => {
      if (at % 2 === 0 && piece.includes("${"))
        node.error("header.value", "a reference in this header is not closed", "end it with }");
      if (at % 2 === 1 && !declared.has(piece)) {
        const hint = didYouMean(piece, declared.keys(), 'add: env NAME { value env "NAME" }');
        node.error("header.value", `no env declares ${quoted(piece)}`, hint);
      }
      return at % 2 === 0 ? piece : (declared.get(piece) ?? "");
    });
    return [[name, template]];
  });
}

/** `when argN matches GLOB…`: path globs, with case ignored on both sides. */
function readWhen(node: Node, names: readonly string[]): GlobRule[] {
  const words = node.texts(3) ?? [];
  const [selector = "", mode, ...texts] =
    words[0] === "first" && words[1] === "input" ? ["arg0", ...words.slice(2)] : words;
  const input = /^arg\d+$/.test(selector) ? names[Number(selector.slice(3))] : undefined;
  if (input === undefined || mode !== "matches" || texts.length === 0) {
    const hint = 'write: when arg0 matches "acme-*"';
    return node.error("when.form", "when must name one of the path's values, and its globs", hint) ?? [];
  }
  const globs = readGlobs(
    node,
    texts.map((text) => text.toLowerCase()),
    "path",
  );
  return [{ kind: "glob", input: [input], globs: globs.map((glob) => ({ ...glob, language: "argv" })), at: node.at }];
}

/** A `path` may be a whole URL, which then stands in for the base. */
function readAddress(
  node: Node | undefined,
  connection: Connection,
): { readonly base: Connection["base"]; readonly path: string } {
  const text = node?.text() ?? "/";
  const [, origin, path] = /^([a-z]+:\/\/[^/?]*)(.*)$/is.exec(text) ?? [];
  if (origin === undefined) return { base: connection.base, path: text };
  const base = origin.includes("{") ? "must not have a {name} in its host" : parseBase(origin);
  if (typeof base === "string")
    return { base: node?.error("http.bad-path", `the URL ${base}`, "correct it"), path: "/" };
  // Denials know a path by its part below base-url.
  const own = connection.base;
  if (own && "origin" in own && own.origin === base.origin && path?.startsWith(`${own.path}/`))
    return { base: own, path: path.slice(own.path.length) };
  const hasCredential = connection.query.length > 0 || connection.headers.some(([, template]) => template.length > 1);
  if (hasCredential && own && "origin" in own && own.origin !== base.origin)
    node?.warn(
      "fetch.credential-moves",
      "the wrap's credential is sent to another host than base-url names",
      "give this fetch a wrap of its own",
    );
  return { base, path: path?.startsWith("/") ? path : `/${path}` };
}

/** `fetch "name" { … }`: a request that the document does not have. */
export function readFetch(wrap: Wrap, connection: Connection, node: Node): Tool<"http"> {
  const slug = (node.text() ?? "")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
  if (slug === "") node.error("node.empty", "this fetch has no letter or digit in its name", "give it a name");
  const defaults = { name: `fetch_${slug}`, description: sentence("fetch", slug), words: ["fetch", slug] };
  const grant = readGrant(wrap, node, defaults);
  const method = readMethod(node.need("method", 'method "GET"')) ?? "GET";
  node.need("output", 'output "raw"')?.choice(["raw"]);
  node.child("select")?.error("grant.conflict", "select needs a parsed reply, and a fetch's is raw", "remove it");
  const pathNode = node.need("path", 'path "/things/{id}"');
  const { base, path: text } = readAddress(pathNode, connection);
  const { path = "/", fixedQuery = "", names = [] } = readPathTemplate(pathNode ?? node, text) ?? {};
  const effect: HttpEffect = {
    ...connection,
    kind: "http",
    base,
    method,
    path,
    fixedQuery,
    parameters: names.map((name) => ({ input: name, in: "path", name })),
    headers: [...connection.headers, ...readHeaders(wrap, node)],
    raw: true,
  };
  checkFixed(node, effect, wrap.restrictions);
  return {
    ...grant,
    positionals: names,
    schema: objectSchema(
      names.map((name) => [name, { type: "string" }]),
      names,
    ),
    rules: node.children("when").flatMap((when) => readWhen(when, names)),
    trait: traitOf("fetch", method),
    effect,
    wireNames: wireNamesOf(
      effect.parameters,
      wrap.restrictions.binding.flatMap(({ names }) => names),
    ),
  };
}
