import { objectSchema } from "../../base/schema/schema.ts";
import type { Planning } from "../../kinds/policies.ts";
import type { Keep } from "../../model/flow.ts";

/** Until its upstream has given a schema, a call is held by the inputs that it has, so that another value starts nothing. */
export function asFarAsKnown({ names }: Keep, call: Planning): Planning {
  const { tool, args } = call;
  if (tool.discovery === undefined || !names.every((name) => Object.hasOwn(args, name))) return call;
  const schema = objectSchema(
    names.map((name) => [name, { type: "string" }]),
    [],
  );
  const named = Object.fromEntries(names.map((name) => [name, args[name]]));
  return { ...call, tool: { ...tool, discovery: undefined, schema }, args: named };
}
