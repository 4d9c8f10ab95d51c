import { readFields, schemaOf } from "../../../compile/fields.ts";
import type { Node } from "../../../compile/node.ts";
import { readExpression, type Wrap } from "../../../compile/wrap.ts";
import type { Shaping, Trait } from "../../../model/tool.ts";
import { MEDIA_TYPE } from "../policy/upload.ts";
import type { BodyTemplate, HttpEffect } from "../types.ts";
import { METHODS } from "../types.ts";
import { flatOrBlock } from "./inline/query.ts";

/** `fail-when` and `returns`, added to what `readGrant` read. All of these need a reply that is parsed. */
export function readShaping(
  { sets }: Wrap,
  grant: Node,
  shaping: Shaping,
  { raw, body }: Pick<HttpEffect, "raw" | "body">,
): Shaping {
  const failWhen = readExpression(grant.child("fail-when"));
  const node = grant.child("returns");
  const returns = node && schemaOf(flatOrBlock(node, () => readFields(node, { sets, rules: [], path: [] })));
  for (const needy of raw ? grant.children("fail-when", "returns", "select") : []) {
    const hint = "remove one of the two";
    needy.error("grant.conflict", `${needy.name} needs a parsed reply, and this grant's is raw`, hint);
  }
  return { ...shaping, failWhen, returns, variables: failWhen === undefined ? undefined : body?.fixed };
}

/** Values are encoded, so there is no gate left for this to lift. It is read so that existing files load. */
export function readAllowMetacharacters(holder: Node): void {
  for (const node of holder.children("allow-metacharacters")) node.texts(1);
}

/** `content-type "application/merge-patch+json"` */
export function readContentType(grant: Node): string | undefined {
  return grant
    .child("content-type")
    ?.parsed((text) => (MEDIA_TYPE.test(text) ? text : undefined), 'a media type, such as "application/json"');
}

/** The inputs that go into the body of a change. */
export function keepsNullOf(trait: Trait, body: BodyTemplate | undefined): string[] {
  if (trait === "reads" || body === undefined) return [];
  return [...body.fields.flatMap(({ input }) => input.slice(0, 1)), ...(body.whole === undefined ? [] : [body.whole])];
}

export const JSON_TYPE = /^[\w.-]+\/([\w.*-]+\+)?json\b/i;
export const FORM_TYPE = /^application\/x-www-form-urlencoded/i;

/** A `method` node. */
export const readMethod = (node: Node | undefined): string | undefined =>
  node?.parsed((text) => METHODS.find((one) => one === text.toUpperCase()), `one of ${METHODS.join(", ")}`);

export const methodReads = (method: string): boolean => ["GET", "HEAD", "QUERY"].includes(method);

const VERBS: readonly (readonly [RegExp, string])[] = [
  [/^(get|view|list|search|list-.+)$/, "GET"],
  [/^(create|add|comment|pin|create-on-.+)$/, "POST"],
  [/^(edit|close|reopen|archive|unarchive)$/, "PATCH"],
  [/^set$/, "PUT"],
  [/^(delete|remove)$/, "DELETE"],
];

/** The method that an inline grant's verb stands for, if the format knows the verb. */
export const methodOf = (verb: string): string | undefined => VERBS.find(([pattern]) => pattern.test(verb))?.[1];

export function traitOf(verb: string, method: string): Trait {
  if (method === "DELETE" || verb === "delete") return "destroys";
  return methodReads(method) ? "reads" : "changes";
}
