import { isAbsolute } from "node:path";
import { freeName } from "../../review/free-name.ts";
import { kdlString } from "../../review/kdl.ts";
import { inodeOf, readTextFile } from "../../system/files.ts";
import { isReference, literalOf, type Parts, type Reference, Unfit } from "./references.ts";
import { isKeyFile, isPlain, isSecretName, isSwitch, secretsIn } from "./secrets.ts";

/** Where a text stands in a configuration. */
type Place = {
  readonly server: string;
  /** For the user, such as `env.TOKEN`. */
  readonly where: string;
  /** The name of the variable, header, parameter or flag that it is given as. */
  readonly name: string;
  /** A variable's or a header's value is a secret unless it is plainly none. An argument is one only if it looks so. */
  readonly isDoubted?: boolean;
  /** The short flag that it is joined to, as in `-pSECRET`. */
  readonly after?: string;
};

/** A variable that the user must set. `value` is what the configuration held, which only the first start sees. */
type Needed = { readonly server: string; readonly where: string; readonly value?: string };

/** With one of these in its environment, a client would change its own account, or remit its own state. */
const OF_CLIENTS = /^(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|REMIT|NODE)_|^(PATH|HOME|https?_proxy)$/i;
/** A shorter secret, such as the password `postgres`, turns up in other text by chance. */
export const TELLING_LENGTH = 10;
/** What goes before a secret, and is none. */
const LEAD = /^(--?[\w-]+=)?([A-Za-z_]\w*=(?=[^=])|[A-Za-z][\w-]*: +)?((?:Bearer|Basic|Token) +)?/i;

const variableName = (text: string): string =>
  text
    .toUpperCase()
    .replace(/[^A-Z\d]+/g, "_")
    .replace(/^_|_$/g, "")
    .replace(/^(?![A-Z])/, "MCP_");

/** Takes the secrets out of a configuration's texts, and puts variables in their place. */
export class Variables {
  readonly needed = new Map<string, Needed>();
  /** Every secret seen, and the telling pieces of each. */
  readonly secrets: Set<string>;
  /** The variables that the configuration refers to. */
  readonly referred: Set<string>;

  /** A second reading knows from its start what `first` met only later. */
  constructor(first?: Variables) {
    [this.secrets, this.referred] = [new Set(first?.secrets), new Set(first?.referred)];
  }

  isSecret(text: string, { name, isDoubted }: Pick<Place, "name" | "isDoubted">): boolean {
    // What a server fills in for itself is no secret.
    const own = text.replace(/\$\{\w+\}|\$[A-Z_]{3,}\b/g, "");
    const rest = own.replace(/^(Bearer|Basic|Token)\b\s*/i, "");
    if (!/[\p{L}\p{N}]/u.test(rest) || isSwitch(rest)) return false;
    // A folder's name can be as random as a token.
    if (isAbsolute(text) && inodeOf(text) !== undefined) return false;
    const isKnown = [...this.secrets].some((one) => one.length >= TELLING_LENGTH && text.includes(one));
    if (isKnown || secretsIn(own).length > 0) return true;
    if (/^--?(u|user|login)$/.test(name) && /^(?!\d*:)[^:]*:./.test(rest)) return true;
    return !isKeyFile(rest) && (isSecretName(name) || (isDoubted === true && !isPlain(rest)));
  }

  /** `parts`, with no secret left in them, and with a variable for each input. */
  clean(parts: Parts, place: Place): Parts {
    if (!this.isSecret(literalOf(parts), place))
      return parts.map((part) => (isReference(part) ? this.refer(part, place) : part));
    const [first = "", ...rest] = parts;
    const [found = "", flag = "", named = ""] = isReference(first) ? [] : (LEAD.exec(first) ?? []);
    // In a value, `name=` may be part of the secret.
    const isPart = (place.isDoubted || isSecretName(place.name)) && flag + named !== "";
    const lead = isPart || secretsIn(found).length > 0 ? "" : found;
    const value = [isReference(first) ? first : first.slice(lead.length), ...rest].map(filled).join("");
    const before = (place.after ?? "") + lead;
    const where = before === "" ? place.where : `${place.where}, after ${JSON.stringify(before)}`;
    const name = (lead === "" ? "" : named || flag) || place.name;
    return [lead, this.hold(value, { ...place, where, name })].filter((part) => part !== "");
  }

  /** A variable for a secret: under its own name where that is free. */
  hold(value: string | undefined, { server, where, name }: Place): Reference {
    for (const secret of value === undefined ? [] : [value, ...secretsIn(value)]) this.secrets.add(secret);
    const isFree = (one: string): boolean => {
      const taken = this.needed.get(one);
      if (taken !== undefined) return taken.value === value && (value !== undefined || taken.where === where);
      const isSet = this.referred.has(one) || process.env[one] !== undefined;
      return value === undefined || !isSet || process.env[one] === value;
    };
    const keepsName = /^[A-Z][A-Z\d]*_[A-Z\d_]+$/.test(name) && secretsIn(name).length === 0;
    const stem = variableName(`${server} ${secretsIn(name).length === 0 && name.length > 2 ? name : "secret"}`);
    const longer = OF_CLIENTS.test(stem) ? `MCP_${stem}` : stem;
    const isKept = keepsName && !OF_CLIENTS.test(name) && isFree(name);
    const chosen = isKept ? name : freeName(longer, (tried) => !isFree(tried));
    if (!this.needed.has(chosen)) this.needed.set(chosen, { server, where, value });
    return { from: "env", name: chosen };
  }

  /** A reference of the client's own, less a default that is a secret. */
  refer(reference: Reference, place: Place): Reference {
    const { from, name, fallback = "" } = reference;
    if (from === "file") return reference;
    if (from === "input") return this.hold(undefined, { ...place, name, where: `what VS Code asked for as ${name}` });
    this.referred.add(name);
    if (!this.isSecret(fallback, place) && !this.isSecret(fallback, { name })) return reference;
    this.secrets.add(fallback);
    const value = process.env[name] || fallback;
    this.needed.set(name, { server: place.server, where: `the default in ${place.where}`, value });
    return { from, name };
  }
}

/** A part as the client would fill it in now. */
export function filled(part: string | Reference): string {
  if (!isReference(part)) return part;
  const inFile = part.from === "file" ? readTextFile(part.name, 65_536)?.trim() : undefined;
  const text = part.from === "env" ? process.env[part.name] || part.fallback : inFile;
  if (text === undefined) throw new Unfit(`it needs ${part.name}, which has no value here`);
  return text;
}

/** A reference as a `value` node. */
export function valueNode({ from, name, fallback }: Reference): string {
  const source = `${from} ${kdlString(name)}`;
  return fallback ? `value { ${source}; literal ${kdlString(fallback)} }` : `value ${source}`;
}
