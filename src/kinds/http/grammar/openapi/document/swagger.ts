import { type JsonObject, own } from "../../../../../base/json.ts";
import { flagOf, objectOf, stringOf } from "../schema/keywords.ts";
import type { Located } from "./read.ts";

// Swagger 2.0's parameters and bodies, in OpenAPI 3's shape.

const STYLES: Readonly<Record<string, string>> = { ssv: "spaceDelimited", pipes: "pipeDelimited", tsv: "tabDelimited" };
const FORMS = ["application/x-www-form-urlencoded", "multipart/form-data"];

function spelling({ type, collectionFormat }: JsonObject): JsonObject | undefined {
  if (type !== "array") return undefined;
  return { style: own(STYLES, stringOf(collectionFormat) ?? ""), explode: collectionFormat === "multi" };
}

/** A parameter is its own schema there. */
export function upgradeParameter(parameter: JsonObject): JsonObject {
  return { ...parameter, ...spelling(parameter), schema: parameter.schema ?? { ...parameter, description: undefined } };
}

/** The body that `body` or `formData` parameters describe. */
export function upgradeBody(parameters: readonly Located[], consumes: readonly string[]): Located {
  const body = parameters.find(({ value }) => own(value, "in") === "body");
  if (body !== undefined) {
    const { schema, required } = objectOf(body.value);
    const types = consumes.length === 0 ? ["application/json"] : consumes;
    const content = Object.fromEntries(types.map((type) => [type, { schema }]));
    return { value: { required, content }, file: body.file };
  }
  const fields = parameters.map(({ value }) => objectOf(value)).filter((field) => field.in === "formData");
  if (fields.length === 0) return { value: null, file: "" };
  const hasFile = fields.some(({ type, items }) => type === "file" || own(items, "type") === "file");
  const type =
    (hasFile ? FORMS[1] : FORMS.find((form) => consumes.includes(form))) ?? "application/x-www-form-urlencoded";
  const schema = {
    type: "object",
    properties: Object.fromEntries(fields.map((field) => [String(field.name), field])),
    required: fields.filter(({ required }) => flagOf(required)).map(({ name }) => String(name)),
  };
  const encoding = Object.fromEntries(fields.filter(spelling).map((field) => [String(field.name), spelling(field)]));
  return { value: { content: { [type]: { schema, encoding } } }, file: "" };
}
