import { resolve } from "node:path";
import { alike } from "../base/alike.ts";
import { didYouMean, quoted } from "../base/text.ts";
import type { Profile } from "../model/profile.ts";
import type { FixedProgram } from "../model/program.ts";
import type { TokenSource } from "../model/token.ts";
import type { Source, Value } from "../model/value.ts";
import { valuesIn } from "../model/value.ts";
import { readProxy } from "./auth.ts";
import type { Loader } from "./loader.ts";
import type { Node } from "./node.ts";
import { readOAuth2Client } from "./oauth.ts";
import { readBin, readProgram } from "./program.ts";

const BUILT_IN_PROVIDERS: readonly string[] = ["env", "file", "literal", "vault"];

/** Reads `value` nodes, and keeps each, so that credentials can be masked and their files hidden. */
export class Values {
  readonly all: Value[] = [];
  readonly #providers = new Map<string, { readonly exec: FixedProgram; readonly node: Node }>();
  readonly #registered: readonly string[];
  /** By `oauth2 NAME` and `oauth NAME`. */
  readonly #tokens = new Map<string, TokenSource>();

  constructor(profile: Pick<Profile, "providers">) {
    this.#registered = Object.keys(profile.providers);
  }

  /** A `provider` serves every file that is compiled with it. */
  declare(node: Node, loader: Loader): void {
    const name = node.text();
    const lines = node.children("exec");
    const [bin = "", ...argv] = lines.flatMap((exec) => exec.texts(1) ?? []);
    if (lines.length === 0) node.error("node.missing", "provider has no exec", "add: exec PROGRAM ARGUMENT…");
    const program = readProgram({ loader, values: this }, readBin(lines[0], bin), [node]);
    if (name === undefined) return;
    const first = this.#providers.get(name);
    if (first === undefined)
      this.#providers.set(name, {
        exec: { program: { ...program, cwd: program.cwd ?? node.file.folder }, argv },
        node,
      });
    else if (!alike({ program: { ...program, cwd: program.cwd ?? first.exec.program.cwd }, argv }, first.exec))
      node.error("provider.duplicate", `there are two providers named ${quoted(name)}`, "rename one", first.node.at);
  }

  /** An `oauth2-client` serves every file that is compiled with it, as `value oauth2 "NAME"`. */
  declareClient(node: Node): void {
    this.#named(node, "oauth2", readOAuth2Client(node, this, readProxy(node, this)));
  }

  /** The token of a wrap's own `auth`. */
  token(node: Node, provider: string, source: TokenSource, basicUser?: string): Value {
    if (!node.file.trusted)
      node.error(
        "value.untrusted",
        "an untrusted file can have no token fetched",
        "let the profile attach credentials",
      );
    const token = source.kind === "login" ? this.#named(node, provider, source) : source;
    return this.#keep({
      sources: [{ provider, address: source.name, token }],
      credential: true,
      basicUser,
      at: node.at,
    });
  }

  /** A name is all that `value oauth2` and `remit login` have to go by. */
  #named(node: Node, provider: string, source: TokenSource): TokenSource {
    const first = this.#tokens.get(`${provider} ${source.name}`) ?? source;
    this.#tokens.set(`${provider} ${source.name}`, first);
    if (!alike(first, source)) {
      const what = source.kind === "login" ? "wraps with different logins" : "different oauth2-clients";
      node.error("auth.form", `two ${what} are named ${quoted(source.name)}`, "rename one", first.at);
    }
    return first;
  }

  /** One source, whose provider and address `node` gave in some way of its own. */
  from(node: Node, provider: string, address: string, credential: boolean, fromQuery?: string): Value {
    return this.#keep({ sources: [this.#source(node, provider, address)], credential, fromQuery, at: node.at });
  }

  /** `http-proxy from-env` */
  proxyVariables(node: Node): Value {
    const names = ["https_proxy", "http_proxy", "all_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()]);
    const sources = names.map((name) => this.#source(node, "env", name));
    return this.#keep({ sources, credential: false, proxyVariables: true, at: node.at });
  }

  /** The `value` child of `holder`: `value env "NAME"`, or a block of sources to try in order. */
  of(holder: Node, credential: boolean, basicUser?: string): Value | undefined {
    const node = holder.need("value", 'value env "NAME"');
    const sources = node && this.#sourcesOf(node);
    return node && sources && this.#keep({ sources, credential, basicUser, at: node.at });
  }

  #sourcesOf(node: Node): Source[] | undefined {
    if (node.nodes.length === 0) {
      const [provider, address] = node.texts(2, 2) ?? [];
      return provider === undefined || address === undefined ? undefined : [this.#source(node, provider, address)];
    }
    if (node.args.length > 0)
      return node.reject("value.both-forms", "value has both arguments and a block", "move the source into the block");
    return node.everyChild().flatMap((entry) => {
      const address = entry.text();
      return address === undefined ? [] : [this.#source(entry, entry.name, address)];
    });
  }

  #keep(value: Value): Value {
    this.all.push(value);
    return value;
  }

  #source(node: Node, provider: string, address: string): Source {
    if (!node.file.trusted) {
      if (provider !== "literal") {
        const hint = "let the profile attach credentials";
        node.error("value.untrusted", "an untrusted file may use only literal values", hint);
      }
      return { provider: "literal", address };
    }
    const exec = this.#providers.get(provider)?.exec;
    if (provider === "oauth2" && this.#tokens.has(`oauth2 ${address}`) && (exec || this.#registered.includes(provider)))
      node.error(
        "provider.duplicate",
        "oauth2 names both a provider and an oauth2-client's token",
        "rename the provider",
      );
    if (exec !== undefined) return { provider, address, exec };
    const known = [...BUILT_IN_PROVIDERS, ...this.#registered, ...this.#providers.keys()];
    if (provider === "oauth2" && !known.includes(provider)) {
      const token = this.#tokens.get(`oauth2 ${address}`);
      const hint = `declare it: oauth2-client ${quoted(address)} { token-url …; client-id …; client-secret … }`;
      if (token === undefined)
        node.warn(
          "provider.undeclared",
          `no oauth2-client is named ${quoted(address)}, so calls that need it are blocked`,
          hint,
        );
      return token === undefined ? { provider, address } : { provider, address, token };
    }
    if (!known.includes(provider)) {
      const hint = didYouMean(
        provider,
        known,
        `declare it: provider ${provider} { exec PROGRAM ARGUMENT… }, above any provider that uses it`,
      );
      const message = `the provider ${quoted(provider)} is not declared, so calls that need it are blocked`;
      node.warn("provider.undeclared", message, hint);
    }
    return { provider, address: provider === "file" ? resolve(node.file.folder, address) : address };
  }
}

/** The `child` nodes of a `pin`. `taken` are the names that the tool sends already. */
export function readPins(node: Node, child: string, values: Values, taken: readonly string[]): [string, Value][] {
  const names = new Set(taken);
  if (!node.has(child)) node.error("node.missing", `pin has no ${child}`, `add: ${child} "name" env "VARIABLE"`);
  return node.children(child).map((pinned) => {
    const [name = "", provider = "literal", address = ""] = pinned.texts(3, 3) ?? [];
    const from = pinned.parsed((text) => /^query:(.+)$/.exec(text)?.[1], '"query:NAME"', "from");
    if (names.has(name))
      pinned.error("pin.clash", `${quoted(name)} is already an input, or pinned`, "remove one of the two");
    names.add(name);
    return [name, values.from(pinned, provider, address, false, from)];
  });
}

/** The credentials that a profile attaches. */
export const credentialsOf = ({ origins }: Profile): Value[] => origins.flatMap(({ auth }) => valuesIn(auth));
