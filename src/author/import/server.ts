import { entries, isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { freeName } from "../../review/free-name.ts";
import { block, plainWord } from "../../review/kdl.ts";
import type { Config } from "./config.ts";
import { httpLines } from "./http.ts";
import { barsLogin, OAUTH_KEYS, oauthNode } from "./oauth.ts";
import { Unfit } from "./references.ts";
import { type Rules, TOOL_LISTS, textsOf } from "./rules.ts";
import { stdioLines } from "./stdio.ts";
import { Variables } from "./variables.ts";

/** What reading one server needs. `folder` is the guardfile's. */
export type Reading = Readonly<{ config: Config; folder: string; variables: Variables; server: string }>;

/** One server of a configuration, in a guardfile's words. */
export type Server = {
  /** As the client calls it. */
  readonly name: string;
  /** The name of its wrap. */
  readonly word: string;
  /** Its `mcp` node, where it can have one. */
  readonly lines?: readonly string[];
  /** The same with `auth oauth`, for a remote server that has no credential and may turn out to want a login. */
  readonly withLogin?: readonly string[];
  /** It shows its tools only after a login, and there is none yet. */
  readonly waits?: boolean;
  /** Why it is not served. */
  readonly fault?: string;
  /** Its settings that have no effect behind remit. */
  readonly ignored: readonly string[];
  readonly timeoutMs: number;
  readonly tools?: ReadonlyMap<string, JsonObject>;
};

const CARRIED = new Set(
  `type transport command args cwd env environment env_vars envFile url httpUrl serverUrl headers http_headers env_http_headers
  bearer_token bearer_token_env_var enabled disabled tools enabled_tools disabled_tools includeTools excludeTools disabledTools
  default_tools_approval_mode timeout tool_timeout_sec startup_timeout_sec startup_timeout_ms description gallery version`.split(
    /\s+/,
  ),
);

function isRemit({ command, args }: JsonObject): boolean {
  const words = [...(typeof command === "string" ? [command] : textsOf(command)), ...textsOf(args)];
  const at = words.findIndex((word) => /(^|[\\/])remit(-guard(@.*)?|\.js|\.cmd)?$/.test(word));
  return at >= 0 && words.slice(at).includes("serve");
}

/** The URL in `npx mcp-remote URL`, a bridge that remit has no need of. With any setting, it stays a program. */
function bridgedUrl({ command, args, env, environment, envFile }: JsonObject): string | undefined {
  const words = [...(typeof command === "string" ? [command] : textsOf(command)), ...textsOf(args)];
  if (entries(env ?? environment).length > 0 || envFile !== undefined) return undefined;
  return /^(?:npx|bunx) (?:(?:-y|--yes) )?mcp-remote(?:@\S+)? (https?:\/\/\S+)$/.exec(words.join(" "))?.[1];
}

type Read = Pick<Server, "lines" | "withLogin" | "ignored">;

const ignoredIn = (entry: JsonObject): string[] => Object.keys(entry).filter((key) => !CARRIED.has(key));

function readRemote(url: string, entry: JsonObject, reading: Reading): Read {
  const [inner, ignored] = [httpLines(url, entry, reading), ignoredIn(entry)];
  const having = (auth: readonly string[]): string[] => block("mcp http", [...inner, ...auth]);
  if (barsLogin(entry) || inner.some((line) => /^(auth|header "authorization") /i.test(line)))
    return { lines: having([]), ignored };
  const own = oauthNode(entry, reading);
  const others = ignored.filter((key) => !OAUTH_KEYS.includes(key));
  if (own !== undefined) return { lines: having(own.lines), ignored: [...others, ...own.ignored] };
  const hasSecret = inner.some((line) => /^(secret-path|header "[^"]*") \{/.test(line));
  return { lines: having([]), withLogin: hasSecret ? undefined : having(["auth oauth"]), ignored };
}

function readServer(entry: Json, reading: Reading): Read {
  if (!isObject(entry)) throw new Unfit("its entry is not an object");
  if (isRemit(entry)) throw new Unfit("it is remit itself");
  const notList = TOOL_LISTS.find((key) => !isList(entry[key] ?? []));
  if (notList !== undefined) throw new Unfit(`its ${notList} is not a list`);
  if (entry.sandboxEnabled === true)
    throw new Unfit("it would lose the client's sandbox; give it one of remit's by hand");
  const [type, url] = [String(entry.type ?? entry.transport ?? ""), entry.httpUrl ?? entry.url ?? entry.serverUrl];
  if (/^ws$/i.test(type))
    throw new Unfit("remit speaks stdio and HTTP, not WebSocket; see if the server has an /mcp address");
  const bridged = bridgedUrl(entry);
  if (bridged !== undefined) return readRemote(bridged, entry, reading);
  if (entry.command !== undefined)
    return { lines: block("mcp stdio", stdioLines(entry, reading)), ignored: ignoredIn(entry) };
  if (typeof url !== "string") throw new Unfit("it has neither a command nor a url");
  return readRemote(url, entry, reading);
}

function readAll(config: Config, rules: Rules, folder: string, variables: Variables): Server[] {
  const words = new Set<string>();
  return [...config.servers].map(([name, entry]) => {
    const word = freeName(plainWord(name, "server"), (tried) => words.has(tried), "-");
    words.add(word);
    const settings = isObject(entry) ? entry : {};
    const timeoutMs = Number(settings.tool_timeout_sec) * 1000 || Number(settings.timeout) || 0;
    try {
      const read = readServer(entry, { config, folder, variables, server: name });
      return { name, word, timeoutMs, ...read, fault: rules.isOff(name) ? "it is turned off" : undefined };
    } catch (error) {
      if (!(error instanceof Unfit)) throw error;
      return { name, word, ignored: [], timeoutMs, fault: error.message };
    }
  });
}

/** Reads twice, so that a secret which one server names as such is also kept out where another does not. */
export function readServers(config: Config, rules: Rules, folder: string): { servers: Server[]; variables: Variables } {
  const first = new Variables();
  readAll(config, rules, folder, first);
  const variables = new Variables(first);
  return { servers: readAll(config, rules, folder, variables), variables };
}
