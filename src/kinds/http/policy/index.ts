import { blocked, isRefusal, type Refusal } from "../../../base/failure.ts";
import type { JsonObject } from "../../../base/json.ts";
import { originFor } from "../../../decide/ceiling.ts";
import { checkRestrictedNames } from "../../../decide/restricted-names.ts";
import type { Kind, Planning } from "../../../model/kind.ts";
import type { Reach } from "../../../model/reach.ts";
import { showTemplate, showValue, valuesOf } from "../../../model/value.ts";
import type { Scope } from "../../file/types.ts";
import type { Auth, Base, HttpEffect, HttpRequest } from "../types.ts";
import { contentsOf, fillBody, showBody } from "./body.ts";
import { fillHeaders, fillPath, fillQuery } from "./parameters.ts";

/** The credential of an untrusted file's request is the profile's, for this very origin, method and path. */
function authOf(effect: HttpEffect, base: Base, path: string, { guard, tool }: Planning): Auth {
  if (tool.trusted || "value" in base) return effect;
  const auth = originFor(guard.profile, base.origin, effect.method, base.path + path)?.auth;
  return { headers: [...effect.headers, ...(auth?.headers ?? [])], query: [...effect.query, ...(auth?.query ?? [])] };
}

function plan(effect: HttpEffect, args: JsonObject, planning: Planning): HttpRequest | Refusal {
  const { method, base, raw, proxy, restricted } = effect;
  const path = fillPath(effect, args);
  if (isRefusal(path)) return path;
  const unchecked = restricted && checkRestrictedNames(restricted, planning.tool, args);
  if (unchecked !== undefined) return unchecked;
  if (base === undefined)
    return blocked("http.no-base-url", "the tool's wrap has no base-url", "add `base-url` to the wrap");
  const auth = authOf(effect, base, path, planning);
  const search = fillQuery(effect, args, auth);
  if (isRefusal(search)) return search;
  const headers = fillHeaders(effect, args, auth);
  if (isRefusal(headers)) return headers;
  const body = effect.body && fillBody(effect.body, args, planning.guard);
  if (isRefusal(body)) return body;
  return { kind: "http", method, base, path, search, headers, query: auth.query, body, raw, proxy };
}

function folderOf({ root, globs }: Scope): Reach {
  return { kind: "folder", root, globs: globs.map(({ text }) => text), writes: false };
}

function hostOf(
  subject: Auth & {
    readonly base: Base | undefined;
    readonly method: string;
    readonly path: string;
    readonly rooted?: boolean;
  },
): Reach[] {
  const { base, method, path, rooted, headers, query } = subject;
  if (base === undefined) return [];
  const values = [...headers.flatMap(([, template]) => valuesOf(template)), ...query.map(([, value]) => value)];
  if ("value" in base) return [{ kind: "host", origin: showValue(base.value), method, path, values }];
  return [{ kind: "host", origin: base.origin, method, path: rooted ? path : base.path + path, values }];
}

function address({
  base,
  path,
  rooted,
}: {
  readonly base: Base | undefined;
  readonly path: string;
  readonly rooted?: boolean;
}): string {
  if (base === undefined) return path;
  return "value" in base ? showValue(base.value) + path : base.origin + (rooted ? "" : base.path) + path;
}

export const httpKind: Kind<HttpEffect, HttpRequest> = {
  plan,
  reaches: (effect) => [...hostOf(effect), ...(effect.body?.files ? [folderOf(effect.body.files)] : [])],
  touches: (request) => [
    ...hostOf(request),
    ...contentsOf(request.body).flatMap((content) => ("file" in content ? [folderOf(content.file.scope)] : [])),
  ],
  target: (request) => `${request.method} ${address(request)}`,
  words: (effect) => `${effect.method} ${address(effect)}`,
  show(request) {
    const { method, search, query, headers, body } = request;
    const whole = [search, ...query.map(([name, value]) => `${name}=${showValue(value)}`)].filter(Boolean).join("&");
    const shown = Object.fromEntries(headers.map(([name, template]) => [name, showTemplate(template)]));
    return {
      method,
      url: address(request) + (whole === "" ? "" : `?${whole}`),
      headers: body === undefined ? shown : { ...shown, "Content-Type": body.type },
      body: body && showBody(body),
    };
  },
};
