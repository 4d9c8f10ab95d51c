import { objectSchema, type Schema } from "../../base/schema/schema.ts";
import { quoted } from "../../base/text.ts";
import { isSettableHeader } from "../../compile/auth.ts";
import type { Node } from "../../compile/node.ts";
import { knownWords, plainTool, type Wrap } from "../../compile/wrap.ts";
import type { Tool } from "../../model/tool.ts";
import type { Grammar } from "../grammars.ts";
import { passesLogin, readEndpoint } from "../http/grammar/connection.ts";
import { methodOf, traitOf } from "../http/grammar/grant.ts";
import { readProxiedPath } from "../http/grammar/path.ts";
import { ROUTE_METHODS } from "../http/types.ts";
import { INPUTS, type RouteEffect } from "./types.ts";

const PLAIN_HEADERS = "accept accept-language cache-control content-encoding content-type if-* range user-agent".split(
  " ",
);
const MODEL_HEADERS = ["anthropic-beta", "anthropic-version", "openai-beta"];
/** These carry a credential, or change a request's method, address or user. */
const NEVER_PASSED = [
  ...["authorization", "cookie", "x-api-key", "x-goog-api-key", "private-token", "sudo", "forwarded", "host"],
  ...["api-key", "job-token", "x-auth-token", "x-forwarded-user", "x-webauth-user", "remote-user"],
  ...["x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url"],
  ...["x-forwarded-host", "x-forwarded-for", "x-real-ip", "proxy-authorization", "connection", "transfer-encoding"],
  ...["content-length", "upgrade", "expect", "te", "trailer", "keep-alive"],
];

function readPassHeaders(node: Node): string[] {
  return (node.texts(1) ?? []).map((text) => {
    const name = text.toLowerCase();
    // Behind CGI and its heirs, `_` and `-` are one character.
    const stem = name.replace(/\*$/, "").replaceAll("_", "-");
    const covered = NEVER_PASSED.find((never) => (name.endsWith("*") ? never.startsWith(stem) : never === stem));
    if (covered !== undefined || stem.includes("*") || !isSettableHeader(stem)) {
      const hint = 'name a header, or a longer prefix such as "x-stainless-*"; `auth from-agent` passes a login';
      node.error("header.reserved", `${quoted(text)} cannot be passed on`, hint);
    }
    return name;
  });
}

function readPaths(route: Node): { paths: string[]; names: readonly string[] } {
  if (!route.has("path")) route.error("node.missing", "route has no path", 'add: path "/{+rest}"');
  const templates = route
    .children("path")
    .flatMap((node) =>
      (node.texts(1) ?? []).flatMap((text) => readProxiedPath(node, text, Object.values(INPUTS)) ?? []),
    );
  // Otherwise a restriction would hold on some of them only.
  if (new Set(templates.map(({ names }) => names.toSorted().join())).size > 1)
    route.error(
      "route.form",
      "the paths of a route must have the same {names}",
      "give the others a route of their own",
    );
  return { paths: templates.map(({ path }) => path), names: templates[0]?.names ?? [] };
}

/** A denial names an operation, which a route knows nothing of. So a route may not have a method that it could mean. */
function checkDenials({ node: wrap }: Wrap, route: Node, methods: readonly string[]): void {
  const reads = (method: string | undefined): boolean => ["GET", "HEAD", "OPTIONS"].includes(method ?? "");
  const denial = wrap.nodes.find((one) => {
    const meant = one.has("op") ? undefined : methodOf(one.args[0]?.text ?? "");
    return (
      ["never", "cannot"].includes(one.name) &&
      methods.some((method) => meant === undefined || reads(method) === reads(meant))
    );
  });
  const hint = "grant the operations one by one; or, if its paths are others, give the route a wrap of its own";
  if (denial)
    route.error("route.form", "this route could go around a denial, which holds for grants only", hint, denial.at);
}

function readRoute(wrap: Wrap, node: Node): Tool[] {
  const [word, endpoint] = [node.text(), readEndpoint(wrap, node)];
  if (word === undefined || endpoint === undefined) return [];
  if (!node.has("method")) node.error("node.missing", "route has no method", "add: method GET");
  const methods = node.children("method").flatMap((one) =>
    knownWords(
      one,
      (one.texts(1) ?? []).map((text) => text.toUpperCase()),
      ROUTE_METHODS,
    ),
  );
  checkDenials(wrap, node, methods);
  const { paths, names } = readPaths(node);
  const isModel = node.child("model") !== undefined || word === "model";
  const providerTools = node.child("provider-tools");
  if (!isModel)
    providerTools?.error("route.form", "provider-tools belongs to a model's route", "add `model`, or remove it");
  const effect: RouteEffect = {
    kind: "route",
    endpoint,
    methods: [...new Set(methods)],
    paths,
    passHeaders: [
      ...PLAIN_HEADERS,
      ...(isModel ? MODEL_HEADERS : []),
      ...node.children("pass-header").flatMap(readPassHeaders),
    ],
    passesLogin: passesLogin(wrap),
    trusted: node.child("trusted") !== undefined || isModel,
    refusesProviderTools: isModel && providerTools === undefined,
    allowsProviderTools: providerTools !== undefined,
  };
  const text: Schema = { type: "string" };
  const inputs = [...names, INPUTS.method, INPUTS.path, INPUTS.query].map((name) => [name, text] as const);
  const traits = methods.map((method) => (method === "OPTIONS" ? "reads" : traitOf("", method)));
  const description = node.child("describe")?.text() ?? (isModel ? "A model's API." : "Requests that are streamed.");
  return [
    {
      ...plainTool(node, wrap.prefix + word, description, wrap.limits),
      schema: objectSchema([...inputs, [INPUTS.providerTools, { type: "array", items: text }]], names),
      trait: traits.includes("destroys") ? "destroys" : traits.includes("changes") ? "changes" : "reads",
      controls: isModel ? { unattended: { reason: "an agent cannot work without its model", at: node.at } } : {},
      wrap: wrap.words.join(" "),
      proxyOnly: true,
      // Even a GET carries data out. What goes to the model is the session itself.
      sender: isModel ? effect.allowsProviderTools : !effect.trusted || undefined,
      effect,
    },
  ];
}

export const routeGrammar: Grammar<"route"> = {
  wrap: null,
  grants: null,
  inWrap: (wrap) => wrap.node.children("route").flatMap((node) => readRoute(wrap, node)),
  topLevel: null,
  pin: null,
  isRaw: () => false,
  profileFault: () => "a route is not admitted",
};
