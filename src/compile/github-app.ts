import { counted, listedUpTo, quoted } from "../base/text.ts";
import { parseBase } from "../base/url.ts";
import { splitMember } from "../decide/sets.ts";
import type { AppSource } from "../model/token.ts";
import type { Node } from "./node.ts";
import { isSecure, type Protected, readSecret, readSecureUrl } from "./oauth.ts";
import type { Restrictions } from "./restrict.ts";
import type { Values } from "./values.ts";

/** GitHub's own limit on the repositories of one token. */
const MAX_REPOSITORIES = 500;
const REPOSITORY = /^(repo|repository|repo_name|repository_name)$/i;
const OWNER = /^(owner|org|organization)$/i;

type Repository = Readonly<{ owner?: string; name: string }>;

/** The repositories of a restriction's set, if that is what it holds: `"{owner}/{repo}"` under any names, or a `repo`. */
function repositoriesOf(restriction: Restrictions["binding"][number]): Repository[] | undefined {
  if (!("set" in restriction)) return undefined;
  const { names, separators, set } = restriction;
  const ownerAt = names.findIndex((one) => OWNER.test(one));
  const named = names.findIndex((one) => REPOSITORY.test(one));
  const nameAt = named < 0 && ownerAt >= 0 && names[ownerAt + 1] === "name" ? ownerAt + 1 : named;
  if (nameAt < 0) return undefined;
  return [...set.members].flatMap((member) => {
    const parts = names.length === 1 && separators.join("") === "" ? [member] : splitMember(separators, member);
    const [name, owner = parts?.[ownerAt]] = parts?.[nameAt]?.split("/").toReversed() ?? [];
    return name === undefined ? [] : { owner: owner?.toLowerCase(), name };
  });
}

function narrowedTo(node: Node, { binding }: Restrictions): string[] | undefined {
  const [first, ...others] = binding.map(repositoriesOf).filter((one) => one !== undefined);
  if (first === undefined) {
    const message = "the wrap has no set of repositories, so the token is for all that the app is installed on";
    return node.warn("auth.not-narrowed", message, 'add: restrict "{owner}/{repo}" in SET');
  }
  const otherNames = others.map((other) => new Set(other.map(({ name }) => name)));
  const kept = first.filter(({ name }) => otherNames.every((names) => names.has(name)));
  const owners = [...new Set(kept.flatMap(({ owner }) => owner ?? []))];
  const names = [...new Set(kept.map(({ name }) => name))].sort();
  // GitHub takes names alone, and reads each as a repository of the installation's owner. No name at all means every one.
  if (owners.length > 1) {
    const message = `an installation has one owner, and the wrap's set has ${listedUpTo(3, owners, "and", quoted)}`;
    node.error("auth.form", message, "give each owner a wrap, with a set and an installation-id of its own");
  } else if (names.length === 0 || names.length > MAX_REPOSITORIES) {
    const message = `the wrap's sets leave ${counted(names.length, "repository", "repositories")}`;
    node.error("auth.form", message, `a token can be for 1 to ${MAX_REPOSITORIES}`);
  }
  return names;
}

/** Git and uploads are served at other hosts than the API. The app's own proof is never sent in the clear. */
function apiOf({ url, isMcp }: Protected): string | undefined {
  const base = url === undefined || isMcp ? undefined : parseBase(url);
  if (typeof base !== "object" || !isSecure(new URL(base.origin))) return undefined;
  return /^https:\/\/(uploads\.)?github\.com$/.test(base.origin) ? "https://api.github.com" : base.origin + base.path;
}

/** `auth github-app` */
export function readApp(
  node: Node,
  values: Values,
  place: Protected,
  restrictions: Restrictions,
): AppSource | undefined {
  const usual = apiOf(place);
  const given = usual === undefined ? node.need("api-url", 'api-url "https://api.github.com"') : node.child("api-url");
  const apiUrl = given === undefined ? usual : readSecureUrl(given)?.replace(/\/+$/, "");
  const appId = node.need("app-id", "app-id 12345")?.text();
  const installationId = node
    .need("installation-id", "installation-id 67890")
    ?.parsed((text) => /^\d+$/.exec(text)?.[0], "a number");
  const privateKey = readSecret(node.need("private-key", 'private-key { value file "app.pem" }'), values);
  const repositories = narrowedTo(node, restrictions);
  if (apiUrl === undefined || appId === undefined || installationId === undefined || privateKey === undefined)
    return undefined;
  const { wrap, proxy } = place;
  const name = wrap.args.map(({ text }) => text).join(" ");
  return { kind: "github-app", name, apiUrl, appId, installationId, privateKey, repositories, proxy, at: node.at };
}
