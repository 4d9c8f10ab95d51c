import { messageOf } from "../../base/text.ts";
import { isTlsFault } from "../../system/client/faults.ts";
import { type Explanation, StoreFault, type StoreReason, storeUnavailable } from "../blocked.ts";

/** By SQLSTATE. Any other code is the network's or the library's. */
const REASONS: readonly (readonly [RegExp, StoreReason])[] = [
  [/^53100$/, "full"],
  [/^(25006|42501|3F000)$/, "read-only"],
  [/^(28...|3D000)$/, "rejected"],
  [/^(55P03|57014)$/, "busy"],
  [/^(XX...|42...|23...)$/, "corrupt"],
  [/^(08...|57P..|53300|\D.*)$/, "unreachable"],
];

/** PgBouncer gives this one code to all its errors, so only its words tell a refusal from an outage. */
export const POOLER_ERROR = "08P01";
const POOLER_REFUSAL = /authentication failed|no such (user|database)|not allowed|login rejected/i;

const NEEDS_TLS: Explanation = [
  "the state's database takes no connection from this user and host without TLS",
  "check sslmode in --state, and the server's pg_hba.conf",
];
const NO_TLS: Explanation = [
  "the state's database does not offer the TLS that sslmode asks for",
  "turn TLS on at the server, or change sslmode in --state",
];
const BAD_TLS: Explanation = [
  "TLS with the state's database failed",
  "check the server's certificate, and sslmode and sslrootcert in --state",
];
const NO_SCHEMA: Explanation = [
  "the state's schema does not exist, or this user may not use it",
  "create the one that schema or search_path names in --state, and grant the user USAGE and CREATE on it",
];
const unmet = (parameter: string): Explanation => [
  `the state's database does not sign remit in as ${parameter} demands`,
  `change ${parameter} in --state, or how the server authenticates`,
];

export function codeOf(error: unknown): string {
  const { code } = error as { code?: unknown };
  return typeof code === "string" ? code : "";
}

function explain(code: string, message: string): readonly [StoreReason, Explanation?] {
  if (code === "3F000") return ["read-only", NO_SCHEMA];
  if (code === "CHANNEL_BINDING_REQUIRED") return ["rejected", unmet("channel_binding")];
  if (code === "AUTH_METHOD_REFUSED") return ["rejected", unmet("require_auth")];
  if (code === "SSL_NOT_SUPPORTED") return ["unreachable", NO_TLS];
  if (/^(SASL|AUTH)/.test(code)) return ["rejected"];
  if (isTlsFault(code)) return ["unreachable", BAD_TLS];
  if (["28000", POOLER_ERROR].includes(code) && /no encryption|SSL off|SSL required/.test(message))
    return ["rejected", NEEDS_TLS];
  if (code === POOLER_ERROR && POOLER_REFUSAL.test(message)) return ["rejected"];
  return [REASONS.find(([pattern]) => pattern.test(code))?.[1] ?? "failing"];
}

export function faultOf(error: unknown): StoreFault {
  if (error instanceof StoreFault) return error;
  const code = codeOf(error);
  const [reason, explanation] = explain(code, messageOf(error));
  return new StoreFault(storeUnavailable(reason, code || "unknown", explanation));
}

export const badUrl = (): StoreFault => new StoreFault(storeUnavailable("bad-url", "none"));

/** Names the parameter and never its value, which may be a secret. */
export function badParameter(name: string, problem: string, cause = "none"): StoreFault {
  const which = /^[\w.-]{1,63}$/.test(name) ? `the parameter ${name}` : "a parameter";
  const hint = "correct it or remove it; docs/state.md lists the parameters";
  return new StoreFault(storeUnavailable("bad-url", cause, [`${which} in --state ${problem}`, hint]));
}

/** The fault of a login or statement that did nothing but apply the settings with these names. */
export function settingFault(error: unknown, names: readonly string[]): StoreFault {
  const code = codeOf(error);
  if (!/^(22...|42...|55P02|0A000)$/.test(code)) return faultOf(error);
  const words = messageOf(error)
    .toLowerCase()
    .split(/[^\w.-]+/);
  const name = names.find((one) => words.includes(one.toLowerCase()));
  // This one also means that the user may not connect to the database.
  if (name === undefined && code === "42501") return new StoreFault(storeUnavailable("rejected", code));
  const problem = code === "42704" ? "is known to neither remit nor the database" : "was refused by the database";
  return badParameter(name ?? (names.includes("options") ? "options" : ""), problem, code);
}
