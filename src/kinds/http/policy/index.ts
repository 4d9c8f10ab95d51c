import { blocked, isRefusal, type Refusal } from "../../../base/failure.ts";
import { originFor } from "../../../decide/ceiling.ts";
import type { HostReach, Reach } from "../../../model/reach.ts";
import type { Scope } from "../../../model/rules.ts";
import { type Auth, NO_AUTH, showTemplates, showUrl, showValue, valuesIn } from "../../../model/value.ts";
import type { Planning, Policy } from "../../policies.ts";
import type { Base, HttpRequest } from "../types.ts";
import { contentsOf, fillBody, showBody } from "./body.ts";
import { graphqlDocument, graphqlRefusal, graphqlRules, planGraphql } from "./graphql/index.ts";
import { nextPage } from "./next-page.ts";
import { fillHeaders, fillPath, fillQuery } from "./parameters.ts";
import { checkPatch } from "./patch.ts";
import { claim, readBack } from "./read-back.ts";
import { planRedirect } from "./redirect.ts";

type Addressed = Pick<HttpRequest, "method" | "path" | "rooted" | "proxy"> &
  Auth & { readonly base: Base | undefined; readonly search?: string };

/** The credential of an untrusted file's request is the profile's, for this very origin, method and path. */
function authOf(base: Base, path: string, { guard, tool: { trusted, effect } }: Planning<"http">): Auth {
  if (trusted || "value" in base) return effect;
  const auth = originFor(guard.profile, base.origin, effect.method, base.path + path)?.auth ?? NO_AUTH;
  return { headers: [...effect.headers, ...auth.headers], query: [...effect.query, ...auth.query] };
}

function plan(call: Planning<"http">): HttpRequest | Refusal {
  const { args } = call;
  const { effect } = call.tool;
  const { method, base, raw, proxy } = effect;
  const path = fillPath(effect, args);
  if (isRefusal(path)) return path;
  if (base === undefined)
    return blocked("http.no-base-url", "the tool's wrap has no base-url", "add `base-url` to the wrap");
  const auth = authOf(base, path, call);
  const search = fillQuery(effect, args, auth);
  if (isRefusal(search)) return search;
  const headers = fillHeaders(effect, args, auth);
  if (isRefusal(headers)) return headers;
  const body = effect.body && (checkPatch(effect.body, call) ?? fillBody(effect.body, args));
  if (isRefusal(body)) return body;
  const document = effect.graphql && planGraphql(call);
  if (isRefusal(document)) return document;
  // Anything else is taken too, so that a document which is wrong about its replies brings no 406.
  const accept = effect.accept ?? (raw ? "*/*" : "application/json, */*;q=0.1");
  return {
    kind: "http",
    method,
    base,
    path,
    search,
    headers,
    query: auth.query,
    body,
    accept,
    raw,
    proxy,
    ...document,
  };
}

const folderOf = (scope: Scope | undefined): Reach[] => (scope === undefined ? [] : [{ ...scope, kind: "folder" }]);

export function hostOf({ base, method, path, rooted, search, headers, query, proxy }: Addressed): HostReach[] {
  if (base === undefined) return [];
  const auth = { headers, query };
  const kind = "host";
  const values = valuesIn(auth);
  if ("origin" in base)
    return [{ kind, origin: base.origin, path: rooted ? path : base.path + path, method, search, auth, proxy, values }];
  const { value } = base;
  return [{ kind, origin: showValue(value), base: { value, rooted }, path, method, search, auth, proxy, values }];
}

function address({ base, path, rooted }: Addressed): string {
  if (base === undefined) return path;
  return "value" in base ? showValue(base.value) + path : base.origin + (rooted ? "" : base.path) + path;
}

export const httpPolicy: Policy<"http"> = {
  plan,
  rules: graphqlRules,
  document: graphqlDocument,
  redirect: planRedirect,
  nextPage,
  define: null,
  proxy: { claim, read: readBack, refuse: graphqlRefusal },
  reaches: (effect) => [...hostOf(effect), ...folderOf(effect.body?.files)],
  touches(request) {
    if (request.body === undefined) return hostOf(request);
    const files = contentsOf(request.body).flatMap((one) => ("file" in one ? folderOf(one.file.scope) : []));
    return [...hostOf(request), ...files];
  },
  steps: () => [],
  conform: null,
  relaysResult: false,
  parameters: ({ parameters }) => parameters,
  listed: ({ trait, effect }) => ({
    annotations: { idempotentHint: (trait !== "reads" && ["PUT", "DELETE"].includes(effect.method)) || undefined },
  }),
  target: (request) => `${request.method} ${address(request)}${request.graphql ? ` ${request.graphql.operation}` : ""}`,
  words: (effect) => `${effect.method} ${address(effect)}`,
  show(request) {
    const { method, search, query, headers, body } = request;
    const shown = { ...showTemplates(headers), ...(body && { "Content-Type": body.type }) };
    return { method, url: showUrl(address(request), search, query), headers: shown, body: body && showBody(body) };
  },
};
