import { blocked, cancelled, failed, isRefusal, type Refusal } from "../base/failure.ts";
import { memoize } from "../base/lazy.ts";
import { place } from "../base/problem.ts";
import { decodeText } from "../base/text.ts";
import type { Capability } from "../gate/capability.ts";
import type { Gate } from "../gate/types.ts";
import type { Profile } from "../model/profile.ts";
import type { FixedProgram } from "../model/program.ts";
import type { TokenSource } from "../model/token.ts";
import { type Source, showValue, type Template, type Value } from "../model/value.ts";
import { andThen, type Eventually } from "../system/eventually.ts";
import { readWhole } from "../system/files.ts";
import type { Redactor } from "./redactor.ts";

const VALUE_BYTES = 64 * 1024;

/** What one source gave: its text, nothing, or what stood in its way. */
type Read = string | undefined | Refusal;

/** `sources` are where the value was looked for, as the guardfile names them. */
function secretMissing(sources: string): Refusal {
  const hint = "set it where remit runs; a provider must be declared in the wrap";
  return blocked("secret.missing", `no value came from ${sources}`, hint, { sources });
}

/** The sources that cost nothing and cause nothing to read. */
function readQuietly({ provider, address, exec }: Source): string | undefined {
  if (exec !== undefined) return undefined;
  if (provider === "literal") return address;
  if (provider === "env") {
    // `constructor` and its kin are there too, and are no text.
    const text = process.env[address];
    return typeof text === "string" ? text.trim() : undefined;
  }
  const bytes = provider === "file" ? readWhole(address, VALUE_BYTES) : "missing";
  return typeof bytes === "string" ? undefined : decodeText(bytes)?.trim();
}

/** What reading a value may need. `runProvider` has the provider decided and recorded before it runs. */
export type Readers = Pick<Gate, "redactor" | "log" | "vault"> & {
  readonly profile: Profile;
  runProvider(name: string, program: FixedProgram): Promise<string | Refusal>;
  token(source: TokenSource): Promise<string | Refusal>;
};

/** What the program of a provider prints. */
export async function runProvider(capability: Capability): Promise<string | Refusal> {
  const launcher = await capability.program();
  const ran = isRefusal(launcher) ? launcher : await launcher.run({ maxBytes: VALUE_BYTES });
  if (isRefusal(ran)) return ran;
  if (capability.signal?.aborted) return cancelled();
  if (ran.status === "ok" && !ran.cut) return ran.stdout.trim();
  const hint = "run it by hand";
  return failed("program.failed", `it ended with ${ran.cut ? "too much output" : (ran.cause ?? ran.exitCode)}`, hint);
}

/** A provider that is absent or fails has no value. Whatever else stands in its way is the call's obstacle too. */
async function askProgram(
  { runProvider, log }: Readers,
  { provider, address }: Source,
  exec: FixedProgram,
): Promise<Read> {
  const printed = await runProvider(provider, { ...exec, argv: [...exec.argv, address] });
  if (!isRefusal(printed) || !["program.failed", "program.missing"].includes(printed.error.code)) return printed;
  return void log("warning", `the provider ${provider} gave no value`, { cause: printed.error.message });
}

async function askProfile({ profile, log }: Readers, { provider, address }: Source): Promise<Read> {
  try {
    return (await profile.providers[provider]?.(address))?.trim();
  } catch {
    // What the caller's code threw may hold the very secret.
    return void log("warning", `the provider ${provider} threw`);
  }
}

function read(readers: Readers, source: Source): Eventually<Read> {
  const { provider, address, exec, token } = source;
  if (token !== undefined) return readers.token(token);
  if (exec !== undefined) return askProgram(readers, source, exec);
  if (provider === "vault") return readers.vault.read(address);
  return Object.hasOwn(readers.profile.providers, provider) ? askProfile(readers, source) : readQuietly(source);
}

/** The password in a database's URL, as written and decoded. It can turn up without the rest. */
function passwordsIn(text: string): string[] {
  if (!/^postgres(ql)?:\/\//.test(text)) return [];
  const written = [/^[^/]*\/\/[^:@/]*:([^/?#]*)@/, /[?&]password=([^&]*)/].flatMap(
    (form) => form.exec(text)?.[1] ?? [],
  );
  return written.flatMap((one) => [
    one,
    new URLSearchParams(`is=${one.replace(/[+&]/g, encodeURIComponent)}`).get("is") ?? one,
  ]);
}

/** A source is read at every call, and mostly gives what it gave before, which is masked already. */
const lastRead = memoize(
  (_: Redactor) => new WeakMap<Source, Readonly<{ value: Value; text: string; accepted?: string }>>(),
);

/** Takes what a source gave as the value, and masks it unless the guardfile itself spells it out. */
function accept(redactor: Redactor, value: Value, source: Source, text: string): string | undefined {
  const last = lastRead(redactor).get(source);
  if (last?.value === value && last.text === text) return last.accepted;
  const accepted = acceptAnew(redactor, value, source, text);
  lastRead(redactor).set(source, { value, text, accepted });
  return accepted;
}

function acceptAnew(redactor: Redactor, value: Value, source: Source, text: string): string | undefined {
  const inQuery = (name: string): string | null => (URL.canParse(text) ? new URL(text).searchParams.get(name) : null);
  const wanted = value.fromQuery === undefined ? text : inQuery(value.fromQuery);
  if (!wanted) return undefined;
  // A token has been masked already, under the name of its owner.
  const isSecret = !source.token && (value.credential || source.provider !== "literal" || source.exec !== undefined);
  // A value may bring its scheme along, and an upstream echo only what follows it.
  const secrets = isSecret ? [wanted, wanted.replace(/^(basic|bearer|token) +/i, ""), ...passwordsIn(wanted)] : [];
  const { basicUser, at } = value;
  // The redactor finds a password inside base64 too, but not the characters at its edges, nor a very short one.
  const encoded = basicUser === undefined ? [] : [Buffer.from(`${basicUser}:${wanted}`).toString("base64")];
  redactor.addFrom(`${place(at)} ${source.provider} ${source.address}`, [...secrets, ...encoded]);
  return encoded[0] ?? wanted;
}

/** The text of the first source from `at` on that has any. `obstacle` stood in the way of an earlier one. */
function resolve(readers: Readers, value: Value, at = 0, obstacle?: Refusal): Eventually<string | Refusal> {
  const source = value.sources[at];
  if (source === undefined) return obstacle ?? secretMissing(showValue(value).slice(1, -1));
  return andThen(read(readers, source), (text) => {
    const accepted = typeof text === "string" ? accept(readers.redactor, value, source, text) : undefined;
    return accepted ?? resolve(readers, value, at + 1, obstacle ?? (isRefusal(text) ? text : undefined));
  });
}

/** The template's text. Its values are read in order, and none after one that fails. */
export function fill(template: Template, readers: Readers): Eventually<string | Refusal> {
  const append = (text: string | Refusal, part: Template[number]): Eventually<string | Refusal> => {
    if (isRefusal(text)) return text;
    if (typeof part === "string") return text + part;
    return andThen(resolve(readers, part), (piece) => (isRefusal(piece) ? piece : text + piece));
  };
  let filled: Eventually<string | Refusal> = "";
  for (const part of template)
    filled = andThen<string | Refusal, string | Refusal>(filled, (text) => append(text, part));
  return filled;
}

/** Masks credentials from the start, as a file or a command could show one before any request has needed it. */
export function maskKnownCredentials(values: readonly Value[], redactor: Redactor): void {
  for (const value of values.filter(({ credential }) => credential)) {
    for (const source of value.sources) accept(redactor, value, source, readQuietly(source) ?? "");
  }
}
