import { entries, isList, isObject, type Json } from "../../base/json.ts";
import type { InputPath } from "../../base/schema/schema.ts";
import { type Planning, policyOf } from "../../kinds/policies.ts";
import type { Condition, Exception } from "../../model/flow.ts";
import { type DocumentPart, hasOnlyInputs, rowsOf } from "../document.ts";
import { argumentsMeet, holds, inputsOf } from "./conditions.ts";

// Whether a whole call meets a condition or an exception: by its arguments, or by the document that it brings.

export const documentParts = (call: Planning): readonly DocumentPart[] =>
  policyOf(call.tool).document?.parts(call) ?? [];

export function meets(condition: Condition, call: Planning): boolean {
  const [isFixed, parts] = [!call.tool.takesDocument, policyOf(call.tool).document?.parts(call)];
  if (isFixed && !argumentsMeet(condition, call)) return false;
  if (parts === undefined) return isFixed;
  // A fixed document may fill an argument of the same name from another variable, or by itself.
  const onRows = { ...condition, inputs: condition.inputs.map((_, at) => ["rows", String(at)]) };
  const meetsIn = (rows: Json[]): boolean => (isFixed && rows.length === 0) || holds(onRows, { rows }, call);
  return parts.length > 0 && parts.every((part) => meetsIn(rowsOf(part, condition.inputs)));
}

function hasOnly(value: Json, paths: readonly InputPath[], depth: number): boolean {
  if (paths.some((path) => path.length === depth)) return true;
  if (isList(value)) return value.every((item) => hasOnly(item, paths, depth));
  const isNamed = ([key, item]: [string, Json]): boolean => {
    const inner = paths.filter((path) => path[depth] === key);
    return inner.length > 0 && hasOnly(item, inner, depth + 1);
  };
  return value === null || (isObject(value) && entries(value).every(isNamed));
}

export function isExcepted(exceptions: readonly Exception[], call: Planning): boolean {
  const implied = (call.tool.implied ?? []).map((name) => [name]);
  const hasNoOther = (inputs: readonly InputPath[]): boolean =>
    call.tool.takesDocument
      ? documentParts(call).every((part) => hasOnlyInputs(part, inputs))
      : hasOnly(call.args, inputs, 0);
  return exceptions.some(
    (one) => one.conditions.every((condition) => meets(condition, call)) && hasNoOther([...inputsOf(one), ...implied]),
  );
}
