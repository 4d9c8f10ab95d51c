import { isAbsolute, relative, resolve } from "node:path";
import { parseEnv } from "node:util";
import { entries, isList, isObject, type JsonObject, own } from "../../base/json.ts";
import { isWithin } from "../../base/paths.ts";
import { quoted } from "../../base/text.ts";
import { isVariableName } from "../../compile/program.ts";
import { kdlString } from "../../review/kdl.ts";
import { fromHome, readTextFile } from "../../system/files.ts";
import { shellQuoted } from "../../system/shell.ts";
import { isReference, literalOf, type Parts, type Reference, splitReferences, Unfit } from "./references.ts";
import { textsOf } from "./rules.ts";
import { isSecretName, JOINED_FLAG, PACKAGE, SHORT_FLAG } from "./secrets.ts";
import type { Reading } from "./server.ts";
import { filled, valueNode } from "./variables.ts";

/** Variables that hold a setting. As values they would be masked wherever a result has the same text. */
const SETTING =
  /^(USER(NAME)?|LOGNAME|PATH|TMPDIR|DISPLAY|(LOCAL)?APPDATA|XDG_\w+)$|_(DIR|PATH|HOME|ROOT|FILE|FOLDER|REGION|PROFILE|LEVEL|ENV|PORT|HOST)$/;

function inEnvFile(entry: JsonObject, { config }: Reading): [string, string, Parts][] {
  if (typeof entry.envFile !== "string") return [];
  const path = resolve(config.folder, fromHome(splitReferences(entry.envFile, config).map(filled).join("")));
  const text = readTextFile(path, 1 << 20);
  if (text === undefined) throw new Unfit(`its envFile ${quoted(path)} cannot be read`);
  // Node's parser takes neither a lone CR for a line end, nor a line of spaces or an indented comment for nothing.
  const tidy = text.replace(/\r\n?/g, "\n").replace(/^[ \t]+(?=#|$)/gm, "");
  return Object.entries(parseEnv(tidy)).map(([name, value]) => [name, `${name} in its envFile`, value ? [value] : []]);
}

function readEnv(entry: JsonObject, reading: Reading): Map<string, Parts> {
  const { config, variables, server } = reading;
  if (!isObject(entry.env ?? entry.environment ?? {})) throw new Unfit("its env is not a map of names to values");
  const given = entries(entry.env ?? entry.environment)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, `env.${name}`, splitReferences(String(value), config)] as const);
  const env = new Map<string, Parts>();
  for (const [name, where, parts] of [...inEnvFile(entry, reading), ...given]) {
    if (!isVariableName(name)) throw new Unfit("its env has a name that cannot be a variable's");
    env.set(name, variables.clean(parts, { server, where, name, isDoubted: true }));
  }
  return env;
}

/** The flag that gives the next word its name. `-pPass1` may be such a flag, or hold a secret, which must name nothing. */
function flagIn(word: string): string {
  if (!/^--?[\w-]+$/.test(word)) return "";
  return !JOINED_FLAG.test(word) ? word : isSecretName(word) ? "--secret" : "";
}

function readWords(words: readonly string[], given: JsonObject, reading: Reading): Parts[] {
  const { config, variables, server } = reading;
  // A client leaves alone what it has no value for, and a server such as mcp-remote then reads its own variable.
  const isLeft = (name: string): boolean =>
    !process.env[name] && Object.hasOwn(given, name) && !String(given[name]).includes(name);
  return words.map((word, at) => {
    const before = flagIn(words[at - 1] ?? "");
    // A token can begin with a dash, and is then longer than any short flag.
    const isValue = !word.startsWith("-") || (isSecretName(before) && /^-[^-]{4}/.test(word));
    const [after = ""] = isValue ? [] : (JOINED_FLAG.exec(word) ?? []);
    const [flag, value] = [isValue ? before : after.slice(0, 2), word.slice(after.length)];
    const isDoubted = SHORT_FLAG.test(flag) && !PACKAGE.test(value);
    const where = at === 0 ? "its command" : `argument ${at}`;
    const place = { server, where, name: flag, isDoubted, after };
    return [...(after === "" ? [] : [after]), ...variables.clean(splitReferences(value, config, isLeft), place)];
  });
}

/** The variables that Codex passes on by name, and those that `docker -e NAME` takes from its own. */
function passedNames(entry: JsonObject, words: readonly string[]): string[] {
  const listed = isList(entry.env_vars) ? entry.env_vars.map((one) => String(own(one, "name") ?? one)) : [];
  const isContainer = /(docker|podman)(\.exe)?$/.test(words[0] ?? "");
  const taken = words.filter((_word, at) => isContainer && /^(-e|--env)$/.test(words[at - 1] ?? ""));
  return [...listed, ...taken].filter((name) => isVariableName(name));
}

/** Some clients take a whole line as the command. */
function commandOf({ command }: JsonObject): string[] {
  if (isList(command)) return textsOf(command);
  const line = String(command);
  return /^[\w.-]+ [^"']*$/.test(line) ? line.trim().split(/ +/) : [line];
}

/** The lines of `mcp stdio`. */
export function stdioLines(entry: JsonObject, reading: Reading): string[] {
  const { config, folder, variables } = reading;
  if (isObject(entry.command) || (entry.args !== undefined && !isList(entry.args)))
    throw new Unfit("its command is not a word, or its args not a list");
  const given = [...commandOf(entry), ...textsOf(entry.args)];
  const env = readEnv(entry, reading);
  const words = readWords(given, isObject(entry.env) ? entry.env : {}, reading);
  const cwd = resolve(
    config.folder,
    fromHome(
      splitReferences(String(entry.cwd ?? "."), config)
        .map(filled)
        .join(""),
    ),
  );
  const fromFile = (path: string): string => (isWithin(config.folder, path) ? `./${relative(folder, path)}` : path);

  const [lines, passed, exported] = [new Map<string, string>(), new Set<string>(), [] as string[]];
  const bring = (name: string, reference: Reference): void => {
    const isOptional = reference.fallback !== undefined && !isSecretName(name) && !isSecretName(reference.name);
    const isOwn = reference.from === "env" && reference.name === name && !variables.needed.has(name);
    if (isOwn && (SETTING.test(name) || isOptional)) passed.add(name);
    else lines.set(name, `env ${kdlString(name)} { ${valueNode(reference)} }`);
  };
  // `argv` takes no value, so a shell puts each in, from a variable. It sees fixed text only.
  const forShell = (parts: Parts): string => {
    const piece = (part: string | Reference): string => {
      if (!isReference(part)) return shellQuoted(part);
      const isNamed = part.from === "env" && (!env.has(part.name) || SETTING.test(part.name));
      const name = isNamed ? part.name : `REMIT_VALUE_${lines.size + 1}`;
      bring(name, part);
      const fallback = passed.has(name) ? part.fallback?.replace(/["$`\\}]/g, "\\$&") : undefined;
      return fallback ? `"\${${name}:-${fallback}}"` : `"$${name}"`;
    };
    return parts.map(piece).join("") || "''";
  };
  for (const [name, parts] of env) {
    const [only] = parts;
    if (!parts.some(isReference)) lines.set(name, `env ${kdlString(name)} ${kdlString(literalOf(parts))}`);
    else if (parts.length === 1 && only !== undefined && isReference(only) && !only.fallback) bring(name, only);
    else exported.push(`export ${name}=${forShell(parts)}; `);
  }
  for (const name of passedNames(entry, given).filter((one) => !env.has(one)))
    bring(name, { from: "env", name, fallback: "" });

  const needsShell = exported.length > 0 || words.some((parts) => parts.some(isReference));
  if (needsShell && process.platform === "win32") throw new Unfit("it has a variable or a secret in an argument");
  const [program = "", ...argv] = needsShell
    ? ["sh", "-c", `${exported.join("")}exec ${words.map(forShell).join(" ")}`]
    : words.map(literalOf);
  const command =
    /[\\/]/.test(program) && !isAbsolute(fromHome(program)) ? fromFile(resolve(cwd, program)) : fromHome(program);
  return [
    `command ${kdlString(command)}`,
    ...(argv.length === 0 ? [] : [`argv ${argv.map(kdlString).join(" ")}`]),
    ...(cwd === folder ? [] : [`cwd ${kdlString(fromFile(cwd))}`]),
    ...lines.values(),
    ...(passed.size === 0 ? [] : [`pass-env ${[...passed].map(kdlString).join(" ")}`]),
  ];
}
