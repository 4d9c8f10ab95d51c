import { isRefusal, type Refusal, secretMissing } from "../base/failure.ts";
import { capped, DEFAULT_LIMITS } from "../base/limits.ts";
import { decodeText } from "../base/text.ts";
import type { Context } from "../gate/context.ts";
import { type Source, showValue, type Template, type Value } from "../model/value.ts";
import { readWhole } from "../system/files.ts";

const VALUE_BYTES = 64 * 1024;

/** The sources that cost nothing and cause nothing to read. */
function readQuietly({ provider, address, exec }: Source): string | undefined {
  if (exec !== undefined) return undefined;
  if (provider === "literal") return address;
  if (provider === "env") return Object.hasOwn(process.env, address) ? process.env[address]?.trim() : undefined;
  const bytes = provider === "file" ? readWhole(address, VALUE_BYTES) : "missing";
  return typeof bytes === "string" ? undefined : decodeText(bytes)?.trim();
}

async function read(context: Context, source: Source): Promise<string | undefined | Refusal> {
  const { provider, address, exec } = source;
  if (exec !== undefined) {
    const { runProcess } = await import("../system/run.ts");
    const { timeoutMs } = capped(DEFAULT_LIMITS, context.profile.limits);
    const ran = await runProcess(
      { argv: [...exec.argv, address], cwd: exec.cwd },
      { timeoutMs, maxBytes: VALUE_BYTES },
    );
    if (ran.status === "ok" && !ran.cut) return ran.stdout.trim();
    context.log("warning", `the provider ${provider} gave no value`, {
      status: ran.status,
      cause: ran.cause ?? ran.exitCode ?? "",
    });
    return undefined;
  }
  if (provider === "vault") return (await import("./vault.ts")).readVault(context, address);
  if (!Object.hasOwn(context.profile.providers, provider)) return readQuietly(source);
  try {
    return (await context.profile.providers[provider]?.(address))?.trim();
  } catch {
    // What the caller's code threw may hold the very secret.
    context.log("warning", `the provider ${provider} threw`);
    return undefined;
  }
}

/** Takes what a source gave as the value, and masks it unless the guardfile itself spells it out. */
function accept({ redactor }: Context, value: Value, source: Source, text: string): string | undefined {
  const wanted =
    value.fromQuery === undefined
      ? text
      : URL.canParse(text)
        ? new URL(text).searchParams.get(value.fromQuery)
        : undefined;
  if (!wanted) return undefined;
  if (value.credential || source.provider !== "literal" || source.exec !== undefined) {
    redactor.add(wanted);
    // A value may bring its scheme along, and an upstream echo only what follows it.
    redactor.add(wanted.replace(/^(basic|bearer|token) +/i, ""));
  }
  return wanted;
}

async function resolve(context: Context, value: Value): Promise<string | Refusal> {
  let obstacle: Refusal | undefined;
  for (const source of value.sources) {
    const text = await read(context, source);
    if (isRefusal(text)) obstacle ??= text;
    const accepted = typeof text === "string" ? accept(context, value, source, text) : undefined;
    if (accepted !== undefined) return accepted;
  }
  return obstacle ?? secretMissing(showValue(value).slice(1, -1));
}

export async function fill(context: Context, template: Template): Promise<string | Refusal> {
  let text = "";
  for (const part of template) {
    const piece = typeof part === "string" ? part : await resolve(context, part);
    if (isRefusal(piece)) return piece;
    text += piece;
  }
  return text;
}

/** Masks credentials from the start, as a file or a command could show one before any request has needed it. */
export function maskKnownCredentials(context: Context): void {
  for (const value of context.guard.values.filter(({ credential }) => credential)) {
    for (const source of value.sources) accept(context, value, source, readQuietly(source) ?? "");
  }
}
