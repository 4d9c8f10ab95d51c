import type { JsonObject } from "../base/json.ts";
import { DEFAULT_LIMITS, type Limits } from "../base/limits.ts";
import type { Auth } from "./value.ts";

/** A host that untrusted guardfiles may reach. The profile attaches the credential itself. */
export type Origin = {
  /** `scheme://host[:port]`, as `URL.origin` writes it. */
  readonly origin: string;
  readonly methods: readonly string[];
  /** Prefixes of whole segments; none means every path. */
  readonly paths: readonly string[];
  readonly auth: Auth;
};

export type Provider = (address: string) => string | undefined | Promise<string | undefined>;
/** Gets each record once it is stored and before its effect. If it throws, the call is blocked. */
export type AuditSink = (record: JsonObject) => void | Promise<void>;

export type ProfileFields = {
  readonly name: string;
  /** Under `local` every guardfile is trusted. Under `service` only those in `trust` are. */
  readonly kind: "local" | "service";
  readonly origins: readonly Origin[];
  /** Absolute paths, as are `writeRoots`, `trust` and `file`. */
  readonly readRoots: readonly string[];
  readonly writeRoots: readonly string[];
  readonly hide: readonly string[];
  readonly limits: Partial<Limits>;
  readonly trust: readonly string[];
  readonly providers: Readonly<Record<string, Provider>>;
  readonly auditSink?: AuditSink;
  readonly file?: string;
};

declare const brand: unique symbol;
/** The caller's ceiling. Frozen, and made only here: a look-alike object is refused. */
export type Profile = ProfileFields & { readonly [brand]: true };

const genuine = new WeakSet<object>();

function frozenCopy<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  const copy = Array.isArray(value)
    ? value.map(frozenCopy)
    : Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, frozenCopy(inner)]));
  return Object.freeze(copy) as T;
}

export function makeProfile(fields: Pick<ProfileFields, "name" | "kind"> & Partial<ProfileFields>): Profile {
  const nothing = { origins: [], readRoots: [], writeRoots: [], hide: [], limits: {}, trust: [], providers: {} };
  const profile = frozenCopy<ProfileFields>({ ...nothing, ...fields }) as Profile;
  genuine.add(profile);
  return profile;
}

export function isProfile(value: unknown): value is Profile {
  return typeof value === "object" && value !== null && genuine.has(value);
}

export const profiles: { readonly local: Profile; readonly service: Profile } = Object.freeze({
  local: makeProfile({ name: "local", kind: "local" }),
  service: makeProfile({ name: "service", kind: "service", limits: DEFAULT_LIMITS }),
});
