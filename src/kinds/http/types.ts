import type { Json, JsonObject } from "../../base/json.ts";
import type { Span } from "../../base/problem.ts";
import type { InputPath, Schema } from "../../base/schema/schema.ts";
import type { GlobRule, Scope, SetRule } from "../../model/rules.ts";
import type { Auth, Value } from "../../model/value.ts";

/** `base-url`: written down, or a value that is read at call time. */
export type Base = { readonly origin: string; readonly path: string } | { readonly value: Value };

/**
 * How a value is spelt. Two are the inline dialect's: `reserved` lets a path value span segments, and `brackets` sends
 * a list as `name[]=v`. `json` is for a parameter that has `content`. The rest are OpenAPI's own.
 */
export type Style =
  | "reserved"
  | "brackets"
  | "json"
  | "simple"
  | "label"
  | "matrix"
  | "form"
  | "spaceDelimited"
  | "pipeDelimited"
  | "tabDelimited"
  | "deepObject";

/** Without a `style`, a path or header value is `simple`, and any other is `form`, exploded. */
export type Spelling = { readonly style?: Style; readonly explode?: boolean };

/** Where one input goes in the request. */
export type Parameter = Spelling & {
  readonly input: string;
  readonly in: "path" | "query" | "header" | "cookie";
  readonly name: string;
  /** `pin`: this value is always sent, and `input` is no input of the tool. */
  readonly pinned?: Json;
};

/** An input, and the top-level key of the body that it is sent as. */
export type BodyField = Spelling & {
  readonly input: InputPath;
  readonly name: string;
  /** In a multipart body: the input is an upload, or a list of them. */
  readonly upload?: boolean;
  /** In a multipart body: the type of the part. */
  readonly type?: string;
};

export type BodyTemplate = {
  readonly fields: readonly BodyField[];
  /** `set`: these win over inputs. */
  readonly fixed: JsonObject;
  /** The default is `json`. Under `text` the `whole` input is a string, and under `upload` an upload. */
  readonly encoding?: "json" | "form" | "multipart" | "text" | "upload";
  /** The Content-Type, where it is not `application/json`. */
  readonly type?: string;
  /** The Content-Type where `whole` is given as a list, if that is another: a JSON patch beside a merge patch. */
  readonly listType?: string;
  /** What the document demands of the fields together, which no one input's schema can say. */
  readonly demands?: Schema;
  /** The input that is the body itself, where that is no plain object. */
  readonly whole?: string;
  /** A body is sent even when there is nothing in it. */
  readonly required?: boolean;
  /** `upload`: the files that an upload may name instead of bringing its content. */
  readonly files?: Scope;
};

/** A file of a granted root, which is read only when the request is sent. */
type FileContent = { readonly scope: Scope; readonly path: string };
export type Content = { readonly text: string } | { readonly base64: string } | { readonly file: FileContent };
export type Part = Readonly<{ name: string; filename?: string; type?: string; content: Content }>;

export type RequestBody =
  | { readonly type: string; readonly content: Content }
  | { readonly type: "multipart/form-data"; readonly parts: readonly Part[] };

/** `graphql { document … }`. The tool's inputs, but for those of its path, are the `variables`. */
export type AuthoredDocument = {
  readonly document: string;
  readonly variables: readonly string[];
  /** The variables that can hold the id of any object. */
  readonly ids: readonly string[];
};

/** With no `authored`, the agent writes the document, and the tool's rules hold it. */
export type Graphql = {
  readonly authored?: AuthoredDocument;
  /** The fields, as dotted paths, that are taken out of the agent's document. */
  readonly omit?: readonly string[];
};

/** What the agent's document may select, as dotted paths. `binds` has the names of each of the wrap's restrictions. */
export type FieldsRule = Readonly<Record<"fields" | "mutations" | "unbound", readonly string[]>> &
  Readonly<{ kind: "graphql-fields"; binds: readonly (readonly string[])[]; at: Span }>;

/** A restriction, on the arguments of the document's fields. Under `roots`, a field may not have only some of them. */
export type ArgumentsRule = Readonly<{
  kind: "graphql-arguments";
  restriction: SetRule | GlobRule;
  roots: readonly string[];
  at: Span;
}>;

export type GraphqlRule = FieldsRule | ArgumentsRule;

/** What a wrap says about reaching its API, and every grant in it shares. */
export type Connection = Auth & {
  /** Absent in a file with no `base-url`, which loads and blocks its calls. */
  readonly base: Base | undefined;
  readonly redirects: "granted" | "same-origin";
  /** An HTTP proxy, by explicit opt-in only. */
  readonly proxy?: Value;
};

/** A connection whose address is written down. */
export type Endpoint = Auth & { readonly base: Extract<Base, { origin: string }>; readonly proxy?: Value };

export type HttpEffect = Connection & {
  readonly kind: "http";
  readonly method: string;
  /** With `{name}` and `{+name}`; the rest is encoded already. */
  readonly path: string;
  /** A query that the grant's `path` spelt out, encoded. */
  readonly fixedQuery: string;
  readonly parameters: readonly Parameter[];
  readonly body?: BodyTemplate;
  /** Where the document asks for the credential, which remit sends in its own way. These are no inputs. */
  readonly credentials?: readonly { readonly in: string; readonly name: string }[];
  /** The Accept header, where the document has a better one than the usual. */
  readonly accept?: string;
  readonly graphql?: Graphql;
  /** `raw-response`: the reply is not parsed. */
  readonly raw: boolean;
};

export type HttpRequest = Auth & {
  readonly kind: "http";
  readonly method: string;
  readonly base: Base;
  /** Encoded, and below the base's path unless `rooted`. */
  readonly path: string;
  readonly rooted?: boolean;
  /** Encoded. The values in `query` are added to it when they are read. */
  readonly search: string;
  readonly body?: RequestBody;
  readonly accept: string;
  /** `bound` is for the record. With `showsData`, a reply that has errors may still show what data it has. */
  readonly graphql?: Readonly<{
    operation: string;
    bound: Readonly<Record<string, readonly string[]>>;
    showsData: boolean;
  }>;
  readonly raw: boolean;
  readonly proxy?: Value;
};

export const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"] as const;
export const ROUTE_METHODS: readonly string[] = [...METHODS, "OPTIONS"];
