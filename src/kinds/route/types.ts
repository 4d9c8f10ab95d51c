import type { Endpoint } from "../http/types.ts";

/** `route`: requests that are judged by their method and path, and streamed. */
export type RouteEffect = {
  readonly kind: "route";
  readonly endpoint: Endpoint;
  readonly methods: readonly string[];
  /** Templates below the base's path. All have the same names. */
  readonly paths: readonly string[];
  /** The agent's headers that pass, in lower case. One that ends in `*` is a prefix. */
  readonly passHeaders: readonly string[];
  /** `auth from-agent` */
  readonly passesLogin: boolean;
  /** Whoever receives these requests is taken not to pass them on to a stranger. */
  readonly trusted: boolean;
  /** A model's API, whose provider may not be asked to fetch anything. False under `provider-tools`. */
  readonly refusesProviderTools: boolean;
  /** `provider-tools`, on a model's route. */
  readonly allowsProviderTools: boolean;
};

export type StreamedRequest = Pick<
  RouteEffect,
  "kind" | "endpoint" | "passHeaders" | "passesLogin" | "refusesProviderTools"
> & {
  readonly method: string;
  /** Encoded, as the agent spelt them. The path is below the base's. */
  readonly path: string;
  readonly search: string;
};

/** The inputs of every route, beside the names in its paths. */
export const INPUTS = {
  method: "request_method",
  path: "request_path",
  query: "request_query",
  providerTools: "provider_tools",
} as const;

/** Whether one of a route's `passHeaders` covers this name. */
export const isPassed = (passHeaders: readonly string[], name: string): boolean =>
  passHeaders.some((one) => (one.endsWith("*") ? name.startsWith(one.slice(0, -1)) : name === one));
