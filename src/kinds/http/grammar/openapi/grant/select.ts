import { nearest, quoted } from "../../../../../base/text.ts";
import type { Wrap } from "../../../../../compile/wrap.ts";
import type { Denial } from "../../../../../model/guard.ts";
import { singular } from "../convention.ts";
import type { Outlined } from "../document/outline.ts";
import { denialOf, denies, isSpeltAlike, type Never } from "./denials.ts";
import { readGrantLine, safeName } from "./line.ts";
import { EDITS, type GrantLine, type Resolver, wordsFor } from "./resolver.ts";

/** One grant and its operation. `wild` says that a `"*"` stood for it. */
export type Granted = GrantLine & { readonly operation: Outlined; readonly name: string; readonly wild: boolean };

/** `named` has every operation that a grant resolved to, denied or not: a lock must know them all. */
export type GrantSelection = {
  readonly granted: readonly Granted[];
  readonly named: readonly Outlined[];
  readonly nevers: readonly Never[];
  readonly denials: readonly Denial[];
};

const keyOf = ({ verb, resource }: GrantLine): string => `${verb} ${resource}`;
const depthOf = ({ node }: GrantLine): number => node.file.depth;

function readNevers({ node: wrap }: Wrap, resolver: Resolver): Never[] {
  return wrap
    .children("never", "cannot")
    .flatMap(readGrantLine)
    .map((written) => {
      const said = written.node.child("describe")?.text();
      const message = written.node.child("message")?.text() ?? said ?? "the guardfile denies it";
      const routes = written.resource === "*" ? [] : resolver.denied(written, wrap.has("fetch"));
      return { ...written, message, routes };
    });
}

/** A named grant takes the place of a wildcard's, and an override that of a `can`. */
function readGrants({ node: wrap }: Wrap, resolver: Resolver): Granted[] {
  const all = wrap.children("can", "override").flatMap(readGrantLine);
  const spelt = new Set(all.map(keyOf));
  const overridden = new Set(all.filter(({ node }) => node.name === "override").map(keyOf));
  return all.flatMap((written): Granted[] => {
    const { node, verb, resource } = written;
    const operation =
      resource === "*" || (node.name === "can" && overridden.has(keyOf(written)))
        ? undefined
        : resolver.granted(written);
    if (operation !== undefined) return [{ ...written, operation, name: `${verb}_${resource}`, wild: false }];
    const expansions = [...(resource === "*" ? resolver.expanded(written) : [])]
      .map(([one, found]) => ({
        node,
        verb,
        resource: one,
        operation: found,
        name: safeName(`${verb}_${one}`),
        wild: true,
      }))
      .filter((expansion) => !spelt.has(keyOf(expansion)));
    if (expansions.length === 0) node.markRead();
    return expansions;
  });
}

function checkOverride(grant: Granted, against: readonly Never[], inherits: boolean): void {
  const mustBeInherited = inherits && depthOf(grant) === 0;
  if (against.some((never) => !mustBeInherited || depthOf(never) > 0)) return;
  const which = mustBeInherited ? "inherited denial" : "denial";
  const hint = "write `can`, and leave `override` out";
  grant.node.error("override.lifts-nothing", `no ${which} holds against ${wordsFor(grant)}`, hint);
}

function reportDenied(grant: Granted, against: readonly Never[]): void {
  const inherited = against.find((never) => depthOf(never) > depthOf(grant));
  const [first] = against;
  if (inherited !== undefined) {
    const hint = "if that is meant, write `override can`";
    const message = `an inherited denial holds against ${wordsFor(grant)}`;
    grant.node.error("grant.denied-by-parent", message, hint, inherited.node.at);
  } else if (
    first !== undefined &&
    !against.some((never) => never.verb === grant.verb && [grant.resource, "*"].includes(never.resource))
  ) {
    const message = `${wordsFor(grant)} is not served, as ${wordsFor(first)} denies the same thing`;
    grant.node.warn("grant.denied", message, "remove the grant, or write `override can`", first.node.at);
  }
}

function warnIfShared(never: Never, granted: readonly Granted[]): void {
  if (!EDITS.includes(never.verb) || never.routes.length > 0) return;
  const sharing = granted.find(
    (grant) =>
      (never.resource === "*" || singular(grant.resource) === singular(never.resource)) &&
      ["PATCH", "PUT"].includes(grant.operation.method),
  );
  if (sharing === undefined) return;
  const message = `${wordsFor(never)} removes only its own spelling, and ${wordsFor(sharing)} may do the same thing`;
  const hint = "keep the field out of that grant with `only`, `pin` or `body`";
  never.node.warn("denial.shared-operation", message, hint, sharing.node.at);
}

/** A denial that matches nothing is no error, so a typo would leave a wildcard's tool served. */
function warnIfMisspelt(never: Never, granted: readonly Granted[]): void {
  if (never.resource === "*" || never.op !== undefined || never.routes.length > 0) return;
  const served = granted.filter(({ wild, verb }) => wild && isSpeltAlike(never, { verb, resource: never.resource }));
  const known = served.map(({ resource }) => resource);
  const meant = nearest(singular(never.resource), known);
  if (meant === undefined) return;
  const message = `${wordsFor(never)} denies no operation, and a wildcard grants ${quoted(meant)}`;
  never.node.warn("denial.unknown-op", message, "correct the resource, or name the operation with `op`");
}

/** Reads a wrap's grants and denials, and decides which operations are served. */
export function select(wrap: Wrap, resolver: Resolver): GrantSelection {
  const nevers = readNevers(wrap, resolver);
  const all = readGrants(wrap, resolver);
  const inherits = wrap.node.nodes.some(({ file }) => file.depth > 0);
  const granted: Granted[] = [];
  const denials: Denial[] = [];
  for (const grant of all) {
    const against = nevers.filter((never) => denies(never, grant, grant.operation));
    const [first] = against;
    if (grant.node.name === "override") checkOverride(grant, against, inherits);
    if (first === undefined || grant.node.name === "override") granted.push(grant);
    else {
      if (!grant.wild) reportDenied(grant, against);
      const name = grant.node.child("name")?.text() ?? grant.name;
      denials.push(denialOf(first, wrap.prefix + name, [grant.resource, grant.verb]));
    }
  }
  for (const { node } of all) if (!granted.some((grant) => grant.node === node)) node.markRead();
  for (const never of nevers) {
    warnIfShared(never, granted);
    warnIfMisspelt(never, granted);
    const resources = never.resource === "*" ? resolver.deniedNames(never) : [never.resource];
    const lifted = granted
      .filter((grant) => isSpeltAlike(never, grant) && grant.verb === never.verb)
      .map(({ resource }) => resource);
    for (const resource of resources.filter((one) => !lifted.includes(one)))
      denials.push(denialOf(never, wrap.prefix + safeName(`${never.verb}_${resource}`), [resource, never.verb]));
  }
  return { granted, named: all.map(({ operation }) => operation), nevers, denials };
}
