import { entries, isList, isObject, type Json, type JsonObject, own } from "../../base/json.ts";

// An upstream's images and sounds have a limit of their own, so they are taken out of a result while the rest is cut.

export const DATA_URL = /^data:[\w/+.-]+;base64,/;

/** A copy in which each string is changed. */
export function mapStrings(value: Json, change: (text: string) => string): Json {
  if (typeof value === "string") return change(value);
  if (isList(value)) return value.map((item) => mapStrings(item, change));
  return isObject(value)
    ? Object.fromEntries(entries(value).map(([key, item]) => [key, mapStrings(item, change)]))
    : value;
}

/** The base64 of a content block, a resource or a prompt's message, if that is an image or a sound. */
export function imageData(block: Json | undefined): string | undefined {
  const inner = own(block, "resource") ?? own(block, "content");
  if (isObject(inner)) return imageData(inner);
  const [data, type] = [own(block, "data") ?? own(block, "blob"), own(block, "mimeType")];
  const isMedia = typeof type === "string" && /^(image|audio)\//i.test(type);
  return isMedia && typeof data === "string" && !/[^A-Za-z0-9+/=\r\n]/.test(data) ? data : undefined;
}

/** The result for a person to read: each image or sound of its blocks, and each copy of one, as its type and size. */
export function withImagesNamed(result: JsonObject): JsonObject {
  const names = new Map<string, string>();
  const named = (block: Json): Json => {
    if (!isObject(block)) return block;
    const key = ["resource", "content", "data", "blob"].find((one) => block[one] !== undefined) ?? "";
    const [inner, data] = [block[key], imageData(block)];
    if (isObject(inner)) return { ...block, [key]: named(inner) };
    if (!data || data !== inner) return block;
    names.set(data, `[${block.mimeType}, ${Buffer.byteLength(data, "base64")} bytes, not shown]`);
    return { ...block, [key]: names.get(data) };
  };
  const lists = ["content", "contents", "messages"].flatMap((key) =>
    isList(result[key]) ? [[key, result[key].map(named)]] : [],
  );
  const copy = (text: string): string => {
    const start = DATA_URL.exec(text)?.[0] ?? "";
    return start + (names.get(text.slice(start.length)) ?? text.slice(start.length));
  };
  const structuredContent = result.structuredContent && mapStrings(result.structuredContent, copy);
  return { ...result, ...Object.fromEntries(lists), structuredContent };
}

export type Lifted = {
  /** The result, with a short stand-in for each image that fits, and without the blocks of those that do not. */
  readonly light: JsonObject;
  readonly leftOut: number;
  holdsImage(block: Json): boolean;
  restore(value: JsonObject): JsonObject;
};

/** `key` names the result's blocks. `gone` stands in structured content for an image that is left out. */
export function liftImages(value: JsonObject, key: string, imageBytes: number, gone: string): Lifted {
  const [tag, kept, copies] = [`${crypto.randomUUID()} `, [] as string[], new Map<string, string[]>()];
  const all = isList(value[key]) ? value[key] : [];
  const images = new Set<Json>();
  let left = imageBytes;
  const blocks = all.flatMap((block): Json[] => {
    const data = imageData(block);
    if (!data) return [block];
    const size = Buffer.byteLength(data, "base64");
    const standIn = size > left ? gone : tag + (kept.push(data) - 1);
    copies
      .set(data, copies.get(data) ?? [])
      .get(data)
      ?.push(standIn);
    if (size > left) return [];
    left -= size;
    let count = 0;
    const light = mapStrings(block, (text) => (text === data && count++ === 0 ? standIn : text));
    images.add(light);
    return [light];
  });
  const holdsImage = (block: Json): boolean => images.has(block);
  if (copies.size === 0) return { light: value, leftOut: 0, holdsImage, restore: (whole) => whole };
  // Structured content may repeat each image once, also as a data: URL.
  const liftCopy = (text: string): string => {
    const start = DATA_URL.exec(text)?.[0] ?? "";
    const standIn = copies.get(text.slice(start.length))?.pop();
    return standIn === undefined ? text : start + standIn;
  };
  const structuredContent = value.structuredContent && mapStrings(value.structuredContent, liftCopy);
  const putBack = (text: string): string => {
    const [start, index] = text.split(tag);
    return index === undefined ? text : start + (kept[Number(index || Number.NaN)] ?? gone);
  };
  return {
    light: { ...value, [key]: blocks, structuredContent },
    leftOut: all.length - blocks.length,
    holdsImage,
    restore: (light) => mapStrings(light, putBack) as JsonObject,
  };
}
