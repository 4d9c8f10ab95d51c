import { type Json, type JsonObject, put } from "../base/json.ts";
import { quoted } from "../base/text.ts";
import type { Node } from "./node.ts";

/**
 * JSON from KDL, as `set` spells it: `key=value` properties, and children that hold one value (a scalar), several (a
 * list) or a block (an object).
 */
export function readData(node: Node, data: Record<string, Json> = {}): JsonObject {
  const add = (key: string, value: Json, from: Node): void => {
    if (Object.hasOwn(data, key))
      from.error("data.repeated-key", `the key ${quoted(key)} is set twice`, "keep one of them");
    put(data, key, value);
  };
  for (const [key, { value }] of node.everyProp()) add(key, value, node);
  for (const child of node.everyChild()) {
    const values = child.literals().map(({ value }) => value);
    if (child.props.size > 0 || values.length > 0 === child.nodes.length > 0) {
      const hint = "write `key 1`, `key 1 2` or `key { inner 1 }`";
      child.reject("data.shape", `the key ${quoted(child.name)} needs either values or a block`, hint);
    } else
      add(
        child.name,
        child.nodes.length > 0 ? readData(child) : values.length > 1 ? values : (values[0] ?? null),
        child,
      );
  }
  return data;
}
