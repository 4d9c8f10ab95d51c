import { entries, type JsonObject, own } from "../../base/json.ts";
import { kdlString } from "../../base/kdl.ts";
import { parseBase } from "../../base/url.ts";
import { isSettableHeader } from "../../compile/auth.ts";
import { listOf, objectOf, shortText, stringOf, stringsOf } from "../../kinds/http/grammar/openapi/schema/keywords.ts";

// `base-url` and `auth`, worked out from a document. `stem` begins the names of environment variables.

function serverOf(root: JsonObject): string {
  const [server] = listOf(root.servers);
  const variable = (_whole: string, name: string): string =>
    stringOf(own(own(own(server, "variables"), name), "default")) ?? "{}";
  const url = stringOf(own(server, "url"))?.replace(/\{([^{}]*)\}/g, variable);
  if (url !== undefined) return url;
  const schemes = stringsOf(root.schemes);
  const scheme = schemes.includes("http") && !schemes.includes("https") ? "http" : "https";
  return (typeof root.host === "string" ? `${scheme}://${root.host}` : "") + (stringOf(root.basePath) ?? "");
}

export function baseLines(root: JsonObject, stem: string): string[] {
  const server = serverOf(root).replace(/^\/\//, "https://");
  if (server.includes("://") && !server.includes("{") && typeof parseBase(server) !== "string")
    return [
      "// The document names this address. Check it: your credential is sent there.",
      `base-url ${kdlString(server)}`,
    ];
  const example = `https://HOST${server.startsWith("/") ? server : ""}`;
  return [
    `// The document names no host. Set this variable, or write: base-url ${kdlString(example)}`,
    `base-url { value env "${stem}_URL" }`,
  ];
}

/** Lower is better; a scheme that remit cannot use has no rank. */
function rankOf({ type, scheme, name, in: place }: JsonObject): number | undefined {
  if (type === "http" && /^bearer$/i.test(stringOf(scheme) ?? "")) return 0;
  if (type === "oauth2" || type === "openIdConnect") return 3;
  if (type === "basic" || (type === "http" && /^basic$/i.test(stringOf(scheme) ?? ""))) return 5;
  if (type !== "apiKey" || typeof name !== "string" || name === "") return undefined;
  if (place === "header" && isSettableHeader(name))
    return /^authorization$/i.test(name) ? 1 : /sudo|otp/i.test(name) ? undefined : 2;
  return place === "query" ? 4 : place === "cookie" ? 6 : undefined;
}

export function authLines(root: JsonObject, operations: readonly JsonObject[], stem: string): string[] {
  const object = root.securityDefinitions ?? own(root.components, "securitySchemes");
  const schemes = new Map(entries(object).map(([name, one]) => [name, objectOf(one)]));
  const demands = [root, ...operations]
    .flatMap(({ security }) => listOf(security))
    .map((demand) => Object.keys(objectOf(demand)));
  const used = [...schemes].filter(([name]) => demands.length === 0 || demands.some((names) => names.includes(name)));
  const [best] = used
    .filter(([, one]) => rankOf(one) !== undefined)
    .sort(([, a], [, b]) => (rankOf(a) ?? 0) - (rankOf(b) ?? 0));
  if (best === undefined)
    return [
      '// The document names no scheme that remit can use. For a token: auth bearer { value env "TOKEN" }',
      "auth none",
    ];

  const [key, scheme] = best;
  const value = `value env "${stem}_TOKEN"`;
  const note = "// remit holds the credential. The agent never sees it.";
  const header = (name: string, prefix: string): string =>
    `auth header-token { header ${kdlString(name)}; ${prefix === "" ? "" : `prefix ${kdlString(prefix)}; `}${value} }`;
  const name = stringOf(scheme.name) ?? "";
  if (rankOf(scheme) === 5)
    return [`${note} Its value is "user:password" in base64.`, header("Authorization", "Basic ")];
  if (scheme.type !== "apiKey") return [note, `auth bearer { ${value} }`];
  if (scheme.in === "cookie") return [note, header("Cookie", `${name}=`)];
  if (scheme.in === "header") {
    // Only the prose says which word comes before the token.
    const word = /["'`](token|bearer|basic|key)\b/i.exec(shortText(scheme.description, 500) ?? "")?.[1];
    return [note, header(name, word !== undefined && rankOf(scheme) === 1 ? `${word} ` : "")];
  }
  const together = (demands.find((names) => names.includes(key)) ?? [key]).map((one) => schemes.get(one));
  const params = together.flatMap((one) => (one?.in === "query" && typeof one.name === "string" ? [one.name] : []));
  const variable = (param: string): string => `${stem}_${param.toUpperCase().replace(/[^A-Z\d]+/g, "_")}`;
  return [
    note,
    "auth query-param {",
    ...params.map((param) => `    param ${kdlString(param)} { value env "${variable(param)}" }`),
    "}",
  ];
}
