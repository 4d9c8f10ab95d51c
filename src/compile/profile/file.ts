import { resolve } from "node:path";
import type { Problem } from "../../base/problem.ts";
import { quoted } from "../../base/text.ts";
import { parseBase } from "../../base/url.ts";
import { readPathTemplate } from "../../kinds/http/grammar/path.ts";
import { METHODS } from "../../kinds/http/types.ts";
import { makeProfile, type Origin, type Profile, type ProfileFields } from "../../model/profile.ts";
import { NO_AUTH } from "../../model/value.ts";
import { readAuth } from "../auth.ts";
import { DISK, Loader } from "../loader.ts";
import type { Node } from "../node.ts";
import { located } from "../report.ts";
import { readHideGlobs, readLimits, withDefaultLimits } from "../top-level/limits.ts";
import { Values } from "../values.ts";

/** What only code can add to a profile. */
export type Adapters = Pick<ProfileFields, "providers" | "auditSink">;

function readPrefix(node: Node, text: string): string[] {
  const template = readPathTemplate(node, text);
  if (!/[{?*]/.test(text)) return template === undefined ? [] : [template.path];
  const hint = 'write the part that all allowed paths share: "/repos/acme/"';
  return node.error("profile.path", "a path here is a plain prefix, with no {name}, * or query", hint) ?? [];
}

function readOrigin(node: Node, values: Values): Origin {
  const base = parseBase(node.text() ?? "unread");
  if (typeof base === "string" || base.path !== "" || base.origin.includes("*")) {
    const hint = 'write "https://api.example.com", and put prefixes in `path`';
    node.error("profile.origin", "an origin is one scheme, host and port, and nothing more", hint);
  }
  const methods = (node.need("methods", "methods GET")?.texts(1) ?? []).map((method) => method.toUpperCase());
  for (const method of methods.filter((one) => !METHODS.some((known) => known === one))) {
    node.error("value.unknown", `${quoted(method)} is not a method`, `use ${METHODS.join(", ")}`);
  }
  const paths = node
    .children("path")
    .flatMap((path) => (path.texts(1) ?? []).flatMap((text) => readPrefix(path, text)));
  const auth = node.child("auth");
  const origin = typeof base === "string" ? "" : base.origin;
  return { origin, methods, paths, auth: auth ? readAuth(auth, values) : NO_AUTH };
}

function readFields(node: Node, adapters: Adapters, loader: Loader): Parameters<typeof makeProfile>[0] {
  const values = new Values(adapters);
  for (const provider of node.children("provider")) values.declare(provider, loader);
  const paths = (name: string): string[] =>
    node
      .children(name)
      .flatMap((one) => one.texts(1) ?? [])
      .map((path) => DISK.real(resolve(node.file.folder, path)));
  return {
    name: node.text() ?? "",
    kind: "service",
    origins: node.children("origin").map((origin) => readOrigin(origin, values)),
    readRoots: paths("read-root"),
    writeRoots: paths("write-root"),
    hide: node
      .children("hide")
      .flatMap((one) => readHideGlobs(one))
      .map(({ text }) => text),
    limits: withDefaultLimits(readLimits(node.child("limits"))),
    trust: paths("trust"),
    file: DISK.real(node.file.path),
    ...adapters,
  };
}

/** A profile file: the service profile, and what the caller adds to it. There is a profile only if it has no error. */
export async function readProfileFile(
  file: string,
  adapters: Adapters = { providers: {} },
): Promise<{ readonly profile?: Profile; readonly problems: readonly Problem[] }> {
  const loader = new Loader(DISK, []);
  const document = await loader.open(file, true);
  const node = document?.child("profile");
  if (node === undefined)
    document?.reject(
      "profile.missing",
      "this file has no profile",
      'write: profile "name" { … }; or choose local or service',
    );
  const fields = node && readFields(node, adapters, loader);
  document?.reportUnread();
  const usable = fields !== undefined && !loader.problems.some(({ severity }) => severity === "error");
  return { profile: usable ? makeProfile(fields) : undefined, problems: located(loader.problems, loader.texts) };
}
