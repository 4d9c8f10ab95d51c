import { entries, isObject, type Json, own } from "../../../../../base/json.ts";
import { branchesOf, propertiesOf, requiredOf, type Schema, typesOf } from "../../../../../base/schema/schema.ts";
import { quoted } from "../../../../../base/text.ts";
import { isSettableHeader } from "../../../../../compile/auth.ts";
import type { Scope } from "../../../../../model/rules.ts";
import { uploadSchema } from "../../../policy/upload.ts";
import type { BodyTemplate, Connection, Parameter, Spelling, Style } from "../../../types.ts";
import type { PathTemplate } from "../../path.ts";
import { type Declared, type Encoding, JSON_TYPE, type Operation } from "../document/operation.ts";
import { objectOf, unsupported } from "../schema/keywords.ts";
import type { Strict } from "../schema/strict.ts";

/** Something that an operation takes. `whole` is a body that is not taken apart. */
type Offered = Spelling & {
  readonly in: Parameter["in"] | "body" | "whole";
  readonly name: string;
  readonly schema: Schema;
  readonly required: boolean;
  readonly upload?: boolean;
  readonly type?: string;
};

/** Something that an operation takes, under the name that the tool knows it by. */
export type Input = Offered & { readonly input: string; readonly pinned?: Json };

const IN_QUERY: readonly Style[] = ["form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject", "json"];
const DELIMITED: readonly Style[] = ["simple", "spaceDelimited", "pipeDelimited", "tabDelimited", "json"];
const STYLES = {
  path: [...DELIMITED, "label", "matrix"],
  header: DELIMITED,
  query: IN_QUERY,
  cookie: ["form", "json"],
} as const;
/** OpenAPI says to ignore the first three. The others would let a caller change what the request is. */
const NEVER_AN_INPUT =
  /^(accept|content-type|authorization|cookie|(accept|content)-encoding|x-(http-)?method(-override)?|x-(original|rewrite)-ur[il])$/i;

function spellingOf({ style, explode }: Encoding, styles: readonly Style[]): Spelling | undefined {
  const found = styles.find((one) => one === (style ?? styles[0]));
  return found && { style: found, explode: explode ?? found === "form" };
}

const badStyle = (style = ""): Schema => unsupported(`the style ${quoted(style)} is not supported there`);

function offerParameter(declared: Declared, strict: Strict): Offered {
  const { name, in: place, description, style } = declared;
  const spelling = spellingOf(declared, STYLES[place]);
  const made = strict.of(declared.schema);
  const isTyped = typesOf(made) !== undefined || made.enum !== undefined || style === "json" || made.$ref !== undefined;
  const type = isTyped
    ? made.type
    : style === "deepObject"
      ? "object"
      : made.anyOf || made.oneOf
        ? undefined
        : "string";
  const schema = spelling ? { ...made, type, description: description ?? made.description } : badStyle(style);
  return { ...spelling, in: place, name, schema, required: place === "path" || declared.required === true };
}

/** The parameters, less those that remit sends itself. */
export function offeredParameters(
  { parameters = [] }: Operation,
  { names, fixedQuery }: PathTemplate,
  connection: Connection,
  strict: Strict,
): Offered[] {
  const inPath = names.map(
    (name): Declared =>
      parameters.find((one) => one.in === "path" && one.name === name) ?? { name, in: "path", schema: {} },
  );
  const ownQuery = [...connection.query.map(([name]) => name), ...new URLSearchParams(fixedQuery).keys(), "_method"];
  const ownHeaders = connection.headers.map(([name]) => name.toLowerCase());
  const isInput = ({ in: place, name }: Declared): boolean => {
    if (place === "header")
      return isSettableHeader(name) && !NEVER_AN_INPUT.test(name) && !ownHeaders.includes(name.toLowerCase());
    return place === "cookie" || (place === "query" && !ownQuery.includes(name));
  };
  return [...inPath, ...parameters.filter(isInput)].map((declared) => offerParameter(declared, strict));
}

type OfferedBody = Readonly<{ offered: Offered[]; template: Pick<BodyTemplate, "encoding" | "type" | "required"> }>;

const isBinary = ({ format }: Schema): boolean => format === "binary";
const ANNOTATIONS = ["type", "properties", "required", "additionalProperties", "description", "format", "default"];

/** Whether each property can be an input of its own, with nothing lost that the object as a whole demands. */
function isPlainObject(schema: Schema): boolean {
  const others = objectOf(schema.additionalProperties);
  return (
    schema.properties !== undefined &&
    typesOf(others) === undefined &&
    entries(schema).every(([keyword]) => ANNOTATIONS.includes(keyword))
  );
}

function encodingOf(type: string, schema: Schema): BodyTemplate["encoding"] {
  const isText = typesOf(schema)?.includes("string") ?? entries(schema).every(([keyword]) => keyword === "description");
  if (/[^\x20-\x7e]/.test(type)) return undefined;
  if (JSON_TYPE.test(type) || (type.startsWith("*/*") && !isBinary(schema))) return "json";
  if (/^application\/x-www-form-urlencoded/i.test(type)) return typesOf(schema)?.includes("string") ? "text" : "form";
  if (/^multipart\//i.test(type)) return /^multipart\/form-data/i.test(type) ? "multipart" : undefined;
  if (!isText) return undefined;
  return !isBinary(schema) && /^text\/[^*]|xml|yaml|json|sql/i.test(type) ? "text" : "upload";
}

function offerField(
  [name, given]: [string, Schema],
  body: Schema,
  encoding: Encoding | undefined,
  multipart: boolean,
  strict: Strict,
  files: Scope | undefined,
): Offered {
  const schema = strict.resolve(given);
  const base = { in: "body", name, required: requiredOf(body).includes(name) } as const;
  const type = /^[\x20-\x7e]+$/.test(encoding?.contentType ?? "") ? encoding?.contentType : undefined;
  // An optional file is often written as a union with null.
  const [file = schema] = branchesOf(schema).filter((branch) => isBinary(branch) || isBinary(objectOf(branch.items)));
  if (multipart && isBinary(file))
    return { ...base, schema: uploadSchema(files, schema.description), upload: true, type };
  if (multipart && isBinary(objectOf(file.items)))
    return { ...base, schema: { ...file, items: uploadSchema(files, undefined) }, upload: true, type };
  if (encoding?.style === undefined && encoding?.explode === undefined)
    return { ...base, schema, type, style: type && JSON_TYPE.test(type) ? "json" : undefined };
  const spelling = spellingOf(encoding, IN_QUERY);
  return { ...base, ...spelling, schema: spelling ? schema : badStyle(encoding.style) };
}

/** A plain object is taken apart into inputs. Any other body is the one input `body`. */
export function offeredBody(operation: Operation, strict: Strict, files: Scope | undefined): OfferedBody | undefined {
  const { requestBody } = operation;
  const [declaredType, media] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  if (declaredType === undefined || media === undefined) return undefined;
  const schema = strict.of(media.schema);
  const encoding = encodingOf(declaredType, schema);
  const type = encoding === "json" && declaredType.includes("*") ? "application/json" : declaredType;
  const template = { encoding, type, required: requestBody?.required };
  const whole = (one: Schema, upload = false): OfferedBody => ({
    template,
    offered: [{ in: "whole", name: "body", schema: one, required: requestBody?.required === true, upload }],
  });
  if (encoding === undefined) return whole(unsupported(`a body of type ${quoted(declaredType)} is not supported`));
  if (encoding === "upload") return whole(uploadSchema(files, schema.description), true);
  if (encoding === "text") return whole({ ...schema, type: "string" });
  if (isPlainObject(schema)) {
    const fields = propertiesOf(schema).filter(([name]) => isObject(own(schema.properties, name)));
    const encodingFor = (name: string): Encoding | undefined =>
      encoding === "json" ? undefined : Object.entries(media.encoding ?? {}).find(([key]) => key === name)?.[1];
    return {
      template,
      offered: fields.map((field) =>
        offerField(field, schema, encodingFor(field[0]), encoding === "multipart", strict, files),
      ),
    };
  }
  if (encoding === "json") return whole(schema);
  const hasFile = encoding === "multipart" && strict.inside(schema).all.some(isBinary);
  if (hasFile || typesOf(schema)?.includes("object") === false)
    return whole(unsupported("a form that is no plain object is not supported"));
  return whole({ ...schema, type: "object" });
}

/** Gives each a name that every client accepts. A path value keeps its name; a clashing input gets its location added. */
export function nameInputs(offered: readonly Offered[]): Input[] {
  const names = new Map<Offered, string>();
  const taken = new Set<string>();
  const claim = (one: Offered, name: string): boolean =>
    !taken.has(name) && Boolean(names.set(one, name) && taken.add(name));
  const safe = (name: string): string =>
    name
      .replace(/[^\w-]+/g, "_")
      .replace(/^[_-]+|_+$/g, "")
      .replace(/^(?![A-Za-z])/, "input_")
      .slice(0, 52);
  for (const one of offered) if (/^(?!__proto__)[A-Za-z_][\w-]{0,63}$/.test(one.name)) claim(one, one.name);
  for (const one of offered.filter((other) => !names.has(other))) {
    const marked = `${one.in === "whole" ? "request" : one.in}_${safe(one.name)}`;
    if (claim(one, safe(one.name)) || claim(one, marked)) continue;
    for (let count = 2; !claim(one, `${marked}_${count}`); ) count++;
  }
  return offered.map((one) => ({ ...one, input: names.get(one) ?? one.name }));
}
