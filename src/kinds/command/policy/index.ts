import { basename } from "node:path";
import { invalid, isRefusal, type Refusal } from "../../../base/failure.ts";
import type { JsonObject } from "../../../base/json.ts";
import { plainPath } from "../../../decide/paths.ts";
import type { Kind, Planning } from "../../../model/kind.ts";
import type { Reach } from "../../../model/reach.ts";
import { confinesFiles, sandboxWords } from "../../../model/sandbox.ts";
import { showTemplate, valuesOf } from "../../../model/value.ts";
import { planGit } from "../../git/policy.ts";
import type { Argument, CommandEffect, CommandRequest, Launch } from "../types.ts";
import { parseArgv } from "./argv.ts";
import { fill, inputValues } from "./fill.ts";

/** Below what any system takes, so that the caller hears why. */
const MAX_ARGUMENTS = 4096;
const MAX_BYTES = 120 * 1024;
const MAX_FLAGS_RECORDED = 32;

/** Names only: a value, attached or not, never reaches the record. */
function flagNames(effect: CommandEffect, given: readonly string[]): string[] {
  const flags = parseArgv(given, effect.grammar).filter(({ flag }) => flag);
  const names = flags.flatMap(({ text }) => /^--[\w-]{1,40}(?==|$)|^-\w/.exec(text)?.[0] ?? []);
  return [...new Set(names)].slice(0, MAX_FLAGS_RECORDED);
}

function checkSize(args: JsonObject): Refusal | undefined {
  const values = Object.values(args).flat().map(String);
  const whole = values.join("");
  if (whole.includes("\0")) return invalid("argv.malformed", "an argument holds a NUL character", "leave it out");
  if (values.length <= MAX_ARGUMENTS && Buffer.byteLength(whole) <= MAX_BYTES) return undefined;
  return invalid("argv.too-long", "the arguments are more than a command line can hold", "give fewer, or shorter ones");
}

function plan(effect: CommandEffect, args: JsonObject, { guard, tool }: Planning): CommandRequest | Refusal {
  const filled = checkSize(args) ?? fill({ ...tool, effect }, args);
  if (isRefusal(filled)) return filled;
  const { kind, bin, sha256, embedded, cwd, env, passEnv, sandbox, git, inputs } = effect;
  const summary = [...tool.words, ...flagNames(effect, filled.given)];
  const base = { kind, bin, sha256, embedded, cwd, env, passEnv, sandbox, summary };
  const scope = inputs.find(({ name }) => name === "path")?.scope;
  if (git !== undefined && scope !== undefined) {
    // Git follows no link in a path, and the file may be long gone: the adapter checks what comes out instead.
    const planned = planGit(guard, git, scope, args);
    return isRefusal(planned) ? planned : { ...base, ...planned, paths: [] };
  }
  const paths = inputs.flatMap(({ scope, ...input }) =>
    inputValues(input, args)
      .map((text) => scope && plainPath(text))
      .flatMap((path) => (scope !== undefined && typeof path === "string" ? [{ path, scope }] : [])),
  );
  return { ...base, argv: filled.argv, paths };
}

function reach({ bin, env, sandbox }: Launch, argv: readonly string[], freeArguments: boolean): Reach[] {
  const values = env.flatMap(([, template]) => valuesOf(template));
  return [{ kind: "program", bin, argv, values, confined: confinesFiles(sandbox), freeArguments }];
}

function argumentWords(argument: Argument): string {
  return argument.map((part) => (typeof part === "string" ? part : `{${part.input}}`)).join("");
}

function words({ bin, argv, embedded, free, sandbox, git, sha256 }: CommandEffect): string {
  const short = (text: string): string => (embedded.some(({ path }) => path === text) ? basename(text) : text);
  const line = argv.map((one) => short(argumentWords(one))).map((text) => (/^\S+$/.test(text) ? text : `'${text}'`));
  const notes = [
    ...(git === undefined ? [] : ["with remit's own git config, less hidden files"]),
    ...(sha256 === undefined ? [] : ["pinned by sha256"]),
    ...(sandbox === undefined ? [] : [sandboxWords(sandbox)]),
  ];
  return [["runs", basename(bin), ...line, ...(free ? ["[ARGS…]"] : [])].join(" "), ...notes].join(", ");
}

export const commandKind: Kind<CommandEffect, CommandRequest> = {
  plan,
  reaches: (effect) => reach(effect, effect.argv.map(argumentWords), effect.free),
  touches: (request) => reach(request, request.argv, false),
  target: ({ bin, summary }) => [basename(bin), ...summary].join(" "),
  show: ({ bin, argv, cwd, env, passEnv, sandbox, sha256 }) => ({
    argv: [bin, ...argv],
    cwd,
    env: env.length === 0 ? undefined : Object.fromEntries(env.map(([name, value]) => [name, showTemplate(value)])),
    pass_env: passEnv.length === 0 ? undefined : passEnv,
    sandbox: sandbox && sandboxWords(sandbox),
    sha256,
  }),
  words,
};
