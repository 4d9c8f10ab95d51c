import { parseGlob } from "../base/glob.ts";
import type { Problem } from "../base/problem.ts";
import { quoted } from "../base/text.ts";
import { isScopeClaim } from "../decide/roles.ts";
import { isToolGlob } from "../model/caller.ts";
import type { Callers, Role } from "../model/roles.ts";
import { isFileSource } from "../model/value.ts";
import { readProxy } from "./auth.ts";
import { DISK, Loader } from "./loader.ts";
import type { Node } from "./node.ts";
import { readClient, readSecureUrl, SCOPE } from "./oauth.ts";
import { located } from "./report.ts";
import { Values } from "./values.ts";

function readRole(node: Node): Role {
  const claims = node.children("claim").flatMap((claim) => {
    const [name, ...values] = claim.texts(2) ?? [];
    const bad = isScopeClaim(name ?? "") ? values.find((value) => !SCOPE.test(value)) : undefined;
    if (bad !== undefined)
      claim.error(
        "role.form",
        `${quoted(bad)} can be no token's scope`,
        'give each its own quotes: claim scope "a" "b"',
      );
    return name === undefined ? [] : { name, values };
  });
  const tools = node.children("tools").flatMap((line) => {
    const globs = line.texts(1) ?? [];
    const bad = globs.find((glob) => !isToolGlob(glob));
    if (bad !== undefined)
      line.error(
        "role.form",
        `${quoted(bad)} can match no tool's name`,
        'give each its own quotes: tools "get_*" "list_*"',
      );
    return globs.map((glob) => parseGlob(glob, "path"));
  });
  const has = (name: string): boolean => node.child(name) !== undefined;
  const [attended, approves, metrics] = [has("attended"), has("approves"), has("metrics")];
  if (!node.has("claim"))
    node.error(
      "role.form",
      "this role has no claim, so it says of nobody that they have it",
      'add: claim groups "NAME"; for everyone, claim iss "ISSUER"',
    );
  if (!node.has("tools") && !approves && !metrics)
    node.error("role.form", "this role gives nothing", 'add: tools "get_*"; or: approves; or: metrics');
  return { name: node.text() ?? "", claims, tools, attended, approves, metrics, at: node.at };
}

function readRoles(document: Node): Role[] {
  const firsts = new Map<string, Node>();
  if (!document.has("role"))
    document.error(
      "node.missing",
      "there is no role, so nobody may call",
      'add: role reader { claim groups "NAME"; tools "get_*" }',
    );
  return document.children("role").map((node) => {
    const role = readRole(node);
    const first = firsts.get(role.name);
    if (first !== undefined)
      node.error("node.repeated", `there are two roles named ${quoted(role.name)}`, "rename one", first.at);
    firsts.set(role.name, first ?? node);
    return role;
  });
}

function readIssuer(node: Node, values: Values): Pick<Callers, "issuer" | "audience"> | undefined {
  const [issuer, audience] = [readSecureUrl(node), node.prop("audience")];
  if (issuer !== undefined && /\?/.test(issuer))
    node.error("value.type", "an issuer has no query", "write it as its tokens have it in `iss`");
  const isUrl = /^https?:\/\//.test(audience ?? "");
  if (!node.props.has("audience"))
    node.error(
      "node.missing",
      "issuer has no audience",
      'add the URL that callers use: audience="https://remit.example.com/mcp"',
    );
  else if (!isUrl && !node.props.has("resource"))
    node.error(
      "node.missing",
      "this audience is no URL, so clients cannot know remit by it",
      'add: resource="https://remit.example.com/mcp"',
    );
  const resource = readSecureUrl(node, node.props.has("resource") || !isUrl ? "resource" : "audience");
  const [client, proxy] = [readClient(node, values), readProxy(node, values)];
  if (issuer === undefined || audience === undefined || resource === undefined) return undefined;
  return {
    audience,
    issuer: { kind: "login", name: "callers", ...client, issuer, resource, proxy, at: node.at },
  };
}

/** The file of `--callers`. There is a result only if it has no error. */
export async function readCallersFile(
  file: string,
): Promise<Readonly<{ callers?: Callers; problems: readonly Problem[] }>> {
  const [loader, values] = [new Loader(DISK, []), new Values({ providers: {} })];
  const document = await loader.open(file, true);
  const roles = document === undefined ? [] : readRoles(document);
  const node = document?.child("issuer");
  if (node === undefined)
    document?.error(
      "node.missing",
      "this file has no issuer",
      'add: issuer "https://login.example.com" audience="https://remit.example.com/mcp"',
    );
  const found = node && readIssuer(node, values);
  document?.reportUnread();
  const secrets = values.all
    .flatMap(({ sources }) => sources.filter(isFileSource))
    .map(({ address }) => DISK.real(address));
  const isSound = found !== undefined && !loader.problems.some(({ severity }) => severity === "error");
  const callers = isSound
    ? { ...found, roles, digest: loader.digest(""), paths: [...loader.paths, ...secrets] }
    : undefined;
  return { callers, problems: located(loader.problems, loader.texts) };
}
