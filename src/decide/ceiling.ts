import { isAbsolute, relative, sep } from "node:path";
import type { Origin, Profile } from "../model/profile.ts";
import type { Reach } from "../model/reach.ts";

/** Whether `path` is `folder` or lies below it, by whole segments. Both are absolute. */
export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** Whether an encoded URL path begins with `prefix`, by whole segments. */
export function hasPrefix(path: string, prefix: string): boolean {
  return path === prefix || path.startsWith(prefix.endsWith("/") ? prefix : `${prefix}/`);
}

// Some servers decode a path, or drop `;parameters`, before they resolve dots in it.
export function mayClimb(path: string): boolean {
  return /(^|\/|\\|%(25)*(2f|5c))(\.|%(25)*2e){1,2}($|\/|\\|;|%(25)*(2f|5c|3b))/i.test(path);
}

export function originFor(profile: Profile, origin: string, method: string, path: string): Origin | undefined {
  if (mayClimb(path)) return undefined;
  return profile.origins.find(
    (one) =>
      one.origin === origin &&
      one.methods.includes(method) &&
      (one.paths.length === 0 || one.paths.some((prefix) => hasPrefix(path, prefix))),
  );
}

/** Why an untrusted tool may not touch `reach`, if it may not. `folders` are those of the guardfiles. */
export function aboveCeiling(profile: Profile, folders: readonly string[], reach: Reach): string | undefined {
  switch (reach.kind) {
    case "program":
      return "the profile runs no program for an untrusted guardfile";
    case "host":
      return originFor(profile, reach.origin, reach.method, reach.path)
        ? undefined
        : "the profile does not allow this origin, method or path";
    case "folder": {
      const roots = reach.writes ? profile.writeRoots : [...folders, ...profile.readRoots];
      return roots.some((root) => isWithin(root, reach.root))
        ? undefined
        : `the root is outside the profile's ${reach.writes ? "write" : "read"} roots`;
    }
  }
}
