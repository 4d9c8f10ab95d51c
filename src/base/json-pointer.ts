import { isList, type Json, own } from "./json.ts";

/** One piece of a JSON pointer, as RFC 6901 spells it. */
export const pointerKey = (piece: string): string => piece.replaceAll("~1", "/").replaceAll("~0", "~");

export const pointerKeys = (pointer: string): string[] => pointer.split("/").slice(1).map(pointerKey);

export function valueUnder(root: Json | undefined, keys: readonly string[]): Json | undefined {
  return keys.reduce((at, key) => (isList(at) && /^\d+$/.test(key) ? at[Number(key)] : own(at, key)), root);
}
