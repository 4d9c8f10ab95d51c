import { type Glob, globMatches } from "../../base/glob.ts";
import { isList, isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import { memoize } from "../../base/lazy.ts";
import { type InputPath, scalarText } from "../../base/schema/schema.ts";
import type { Planning } from "../../kinds/policies.ts";
import type { Condition, Exception, RememberedSet } from "../../model/flow.ts";
import type { Guard } from "../../model/guard.ts";
import type { History } from "../../model/history.ts";
import { DOT_PIECE } from "../input-rules.ts";
import { twinOf } from "../restricted-names.ts";
import { satisfiesSet } from "../sets.ts";
import { isLinkFree } from "./links.ts";

/** Several guards may share a session, and none can fill another's set. */
export function valueKey(guard: Guard, history: History, set: RememberedSet, text: string): string {
  return `value ${history.digest(`${guard.name}\0${set.id}\0${text}`)}`;
}

/** Every value at `path`, with `undefined` wherever there is none: for a missing key, a null or an empty list. */
export function slotsAt(value: Json | undefined, path: InputPath, depth = 0): (Json | undefined)[] {
  if (isList(value) && value.length > 0) return value.flatMap((item) => slotsAt(item, path, depth));
  if (value === undefined || value === null || isList(value)) return [undefined];
  const name = path[depth];
  if (name === undefined) return [value];
  // Text in the place of an object may hold the key in a form that cannot be seen here, so it is no absence.
  return isObject(value) ? slotsAt(own(value, name), path, depth + 1) : [{ [name]: value }];
}

/** What ends a host's name early, in a URL with or without its scheme. */
const HOST_END = /^[^/]*\/\/[^/]*[?#\\@]|^[^/.]*\.[^/]*[?#\\]/;

/** A `*` could otherwise take in a second mail address, or the end of a URL's host. A URL loses its tabs and line ends. */
export function isLike(globs: readonly Glob[], text: string | undefined): boolean {
  if (text === undefined || DOT_PIECE.test(text.replace(/[\t\n\r]/g, "").trim()) || HOST_END.test(text)) return false;
  const addresses = (one: string): number => one.split("@").length;
  const isOneAddress = ({ text: glob }: Glob): boolean =>
    !glob.includes("@") ||
    (addresses(text) === addresses(glob) && !/[\s\p{Cc},;<>%!"()\\\uff20\ufe6b]|=\?/u.test(text));
  return globs.some((glob) => globMatches(glob, text) && isOneAddress(glob));
}

export function argumentsMeet(condition: Condition, call: Planning): boolean {
  const { tool, args } = call;
  return (
    condition.inputs.every((path) => twinOf(args, tool.schema, path) === undefined) && holds(condition, args, call)
  );
}

export function holds(condition: Condition, args: JsonObject, { guard, caller: { history } }: Planning): boolean {
  let slots: (Json | undefined)[] = [];
  for (const path of condition.inputs)
    slots = slots.length === 0 ? slotsAt(args, path) : slots.concat(slotsAt(args, path));
  const given = slots.filter((slot) => slot !== undefined);
  if (condition.is === "absent") return given.length === 0;
  if (given.length < slots.length && !condition.optional) return false;
  if (condition.is === "like") return given.every((value) => isLike(condition.globs, scalarText(value)));
  if (condition.is === "without") return given.every((value) => scalarText(value)?.includes(condition.text) === false);
  if (condition.is !== "in") return given.every(isLinkFree);
  const { inputs, separators, sets, remembered } = condition;
  const has = (text: string | undefined): boolean =>
    text !== undefined &&
    (sets.some(({ members }) => members.has(text)) ||
      remembered.some((set) => history?.marks.has(valueKey(guard, history, set, text))));
  if (separators.every((one) => one === "")) return given.every((value) => has(scalarText(value)));
  return given.length === 0 || (given.length === slots.length && satisfiesSet({ inputs, separators }, { has }, args));
}

/** The inputs that an exception lets a call have. */
export const inputsOf: (exception: Exception) => readonly InputPath[] = memoize(({ conditions, free }: Exception) => [
  ...conditions.flatMap(({ inputs }) => inputs),
  ...free,
]);
