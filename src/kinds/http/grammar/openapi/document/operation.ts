import { entries, isObject, type Json, type JsonObject, own } from "../../../../../base/json.ts";
import { quoted } from "../../../../../base/text.ts";
import { flagOf, listOf, objectOf, shortText, stringOf, stringsOf, UNSUPPORTED_KEYWORDS } from "../schema/keywords.ts";
import type { Components } from "./components.ts";
import type { Outlined } from "./outline.ts";
import type { ApiDocument, Located } from "./read.ts";
import { upgradeBody, upgradeParameter } from "./swagger.ts";

// One granted operation, in OpenAPI 3's own shape and with nothing else in it. A lock holds these, and is read as a
// document in its turn, so a tool is the same whichever of the two it came from.

export type Declared = {
  readonly name: string;
  readonly in: "path" | "query" | "header" | "cookie";
  readonly required?: true;
  readonly description?: string;
  readonly style?: string;
  readonly explode?: boolean;
  readonly schema: Json;
};

export type Encoding = { readonly contentType?: string; readonly style?: string; readonly explode?: boolean };
export type Media = { readonly schema: Json; readonly encoding?: Readonly<Record<string, Encoding>> };

export type Operation = {
  readonly operationId?: string;
  readonly summary?: string;
  readonly parameters?: readonly Declared[];
  /** `content` has the one media type that is sent. */
  readonly requestBody?: { readonly required?: true; readonly content: Readonly<Record<string, Media>> };
  /** No reply is JSON. */
  readonly "x-remit-raw"?: true;
  readonly [UNSUPPORTED_KEYWORDS]?: string;
};

const PLACES = ["path", "query", "header", "cookie"] as const;
export const JSON_TYPE = /^[\w.-]+\/([\w.*-]+\+)?json\b/i;
/** Of several media types, the first in this order is sent. */
const PREFERRED = [
  /^application\/json\b/i,
  JSON_TYPE,
  /^application\/x-www-form-urlencoded/i,
  /^multipart\/form-data/i,
  /^\*\/\*/,
  /^text\/plain/i,
  /^/,
];

/** An operation's own parameters replace those of its path. */
async function parametersOf(document: ApiDocument, { operation, shared, file }: Outlined): Promise<Located[] | string> {
  const found = new Map<string, Located>();
  for (const value of [...listOf(shared), ...listOf(operation.parameters)]) {
    const parameter = await document.follow({ value, file });
    if (typeof parameter === "string") return parameter;
    const [name, place] = [stringOf(own(parameter.value, "name")), stringOf(own(parameter.value, "in"))];
    if (!name || place === undefined) return "a parameter has no name, or does not say where it goes";
    if (![...PLACES, ...(document.swagger ? ["body", "formData"] : [])].includes(place))
      return `the parameter ${quoted(name)} goes in ${quoted(place)}, which is not supported`;
    found.set(`${place} ${place === "header" ? name.toLowerCase() : name}`, parameter);
  }
  return [...found.values()];
}

function declare(components: Components, given: JsonObject, file: string): Declared[] {
  const place = PLACES.find((one) => one === given.in);
  const [type, media] = entries(given.content)[0] ?? [];
  if (place === undefined) return [];
  const declared: Declared = {
    name: String(given.name).toWellFormed(),
    in: place,
    required: flagOf(given.required) || undefined,
    description: shortText(given.description, 240),
    style: type !== undefined && JSON_TYPE.test(type) ? "json" : stringOf(given.style),
    explode: flagOf(given.explode),
    schema: components.copy(given.schema ?? own(media, "schema"), file),
  };
  return [declared];
}

function bodyOf(components: Components, { value, file }: Located): Operation["requestBody"] {
  const offered = entries(own(value, "content"));
  const [type, media] = PREFERRED.flatMap((pattern) => offered.filter(([one]) => pattern.test(one)))[0] ?? [];
  if (type === undefined) return undefined;
  const encodings = entries(own(media, "encoding")).map(([name, one]): [string, Encoding] => [
    name,
    {
      contentType: stringOf(own(one, "contentType")),
      style: stringOf(own(one, "style")),
      explode: flagOf(own(one, "explode")),
    },
  ]);
  const encoding = encodings.length === 0 ? undefined : Object.fromEntries(encodings);
  const content = { [type]: { schema: components.copy(own(media, "schema"), file), encoding } };
  return { required: flagOf(own(value, "required")) || undefined, content };
}

async function isRaw(document: ApiDocument, { operation, file }: Outlined): Promise<boolean> {
  const types = document.swagger ? stringsOf(operation.produces ?? document.root.produces) : [];
  for (const status of document.swagger ? [] : ["200", "206"]) {
    const reply = await document.follow({ value: own(operation.responses, status) ?? null, file });
    if (typeof reply !== "string") types.push(...Object.keys(objectOf(own(reply.value, "content"))));
  }
  return operation["x-remit-raw"] === true || (types.length > 0 && !types.some((type) => /json|^\*\/\*/i.test(type)));
}

export async function extract(document: ApiDocument, components: Components, outlined: Outlined): Promise<Operation> {
  const { operation, file, id } = outlined;
  const summary = shortText(operation.summary, 240) ?? shortText(operation.description, 240);
  const about = { operationId: id, summary };
  const given = stringOf(operation[UNSUPPORTED_KEYWORDS]) ?? (await parametersOf(document, outlined));
  if (typeof given === "string") return { ...about, [UNSUPPORTED_KEYWORDS]: given };
  const body = document.swagger
    ? upgradeBody(given, stringsOf(operation.consumes ?? document.root.consumes))
    : await document.follow({ value: operation.requestBody ?? null, file });
  if (typeof body === "string") return { ...about, [UNSUPPORTED_KEYWORDS]: body };
  const parameters = given.flatMap(({ value, file: from }) =>
    isObject(value) ? declare(components, document.swagger ? upgradeParameter(value) : value, from) : [],
  );
  const extracted: Operation = {
    ...about,
    parameters: parameters.length === 0 ? undefined : parameters,
    requestBody: bodyOf(components, body),
    "x-remit-raw": (await isRaw(document, outlined)) || undefined,
  };
  await components.gather();
  return extracted;
}
