import { invalid, isRefusal, type Refusal } from "../../../base/failure.ts";
import { globWords } from "../../../base/glob.ts";
import { type Json, own } from "../../../base/json.ts";
import { type InputPath, objectSchema, type Schema } from "../../../base/schema/schema.ts";
import { listed, quoted } from "../../../base/text.ts";
import { plainPath } from "../../../decide/paths.ts";
import type { Scope } from "../../../model/rules.ts";
import type { Content, HttpEffect } from "../types.ts";

type Upload = { readonly filename: string; readonly type: string; readonly content: Content };

export const MEDIA_TYPE = /^[\w.+-]+\/[\w.+-]+(; ?[\w-]+=[\w.-]+)*$/;

/** The standard alphabet, with or without padding, and with no bits left over in the last digit. */
function isBase64(text: string): boolean {
  const tail = text.slice(Math.max(0, Math.ceil(text.length / 4) - 1) * 4);
  return (
    !/[^A-Za-z0-9+/]/.test(text.slice(0, text.length - tail.length)) &&
    /^(|[A-Za-z0-9+/]([AQgw]={0,2}|[A-Za-z0-9+/]([AEIMQUYcgkosw048]=?|[A-Za-z0-9+/]{2})))$/.test(tail)
  );
}

const sourcesOf = (files: Scope | undefined): string[] => ["content", "base64", ...(files ? ["path"] : [])];

/** The input for one file. It has a `path` only where the grant says `upload`. */
export function uploadSchema(files: Scope | undefined, description: Json | undefined): Schema {
  const text = (says: string): Schema => ({ type: "string", description: says });
  const properties: [string, Schema][] = [
    ["filename", { type: "string" }],
    ["content", text("the file as text")],
    ["base64", text("the file as base64")],
    ["content_type", { type: "string" }],
  ];
  if (files !== undefined) properties.push(["path", text(`a file that matches ${globWords(files.globs)}`)]);
  const rule = `Give one of ${listed(sourcesOf(files), "or")}.`;
  return {
    ...objectSchema(properties),
    description: typeof description === "string" ? `${rule} ${description}` : rule,
  };
}

/** The caller names the type only where the document leaves it open: `declared` may be a list, with wildcards. */
function typeOf(declared: string | undefined, wanted: string | undefined): string | undefined {
  const allowed = (declared ?? "*/*").split(",").map((one) => one.trim());
  if (wanted === undefined) return allowed.find((one) => !one.includes("*")) ?? "application/octet-stream";
  const admits = (one: string): boolean =>
    one === "*/*" || one === wanted || (one.endsWith("/*") && wanted.startsWith(one.slice(0, -1)));
  if (MEDIA_TYPE.test(wanted) && allowed.some(admits)) return wanted;
  return allowed.find((one) => one === "application/octet-stream");
}

export function readUpload(
  input: string,
  value: Json,
  declaredType: string | undefined,
  files: Scope | undefined,
): Upload | Refusal {
  const refuse = (says: string, hint: string): Refusal =>
    invalid("argument.upload", `${quoted(input)} ${says}`, hint, { input });
  const text = (key: string): string | undefined => [own(value, key)].find((one) => typeof one === "string");
  const sources = sourcesOf(files);
  if (sources.filter((key) => text(key) !== undefined).length !== 1)
    return refuse(`needs exactly one of ${listed(sources, "or")}`, 'send, say, {"filename": "a.txt", "content": "…"}');
  const type = typeOf(declaredType, text("content_type"));
  if (type === undefined)
    return refuse(
      "has a content_type that the operation does not take",
      `use ${declaredType ?? "a type such as image/png"}`,
    );
  const filename = text("filename") ?? text("path")?.split("/").at(-1) ?? "file";
  if (/^\.{0,2}$|[\p{Cc}/\\]/u.test(filename)) return refuse("needs a filename without folders", "give a plain name");

  const base64 = text("base64")?.replace(/\s/g, "");
  if (base64 !== undefined && !isBase64(base64))
    return refuse("has base64 that cannot be decoded", "use the standard alphabet");
  if (base64 !== undefined) return { filename, type, content: { base64 } };
  if (files === undefined || text("path") === undefined)
    return { filename, type, content: { text: text("content") ?? "" } };
  const path = plainPath(text("path") ?? "", files.root);
  if (isRefusal(path)) return path;
  return { filename, type, content: { file: { scope: files, path } } };
}

/** The inputs that are files to upload. */
export function uploadsOf({ body }: HttpEffect): InputPath[] {
  if (body?.encoding === "upload" && body.whole !== undefined) return [[body.whole]];
  return body?.fields.filter(({ upload }) => upload).map(({ input }) => input) ?? [];
}
