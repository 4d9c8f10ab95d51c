import { canonicalJson, entries, isList, isObject, type Json, type JsonObject, own } from "../base/json.ts";
import { printable } from "../base/text.ts";
import type { LockDraft } from "../compile/wrap.ts";
import { componentReference } from "../kinds/http/grammar/openapi/document/components.ts";
import { routeText } from "../kinds/http/grammar/openapi/document/outline.ts";
import { LOCK_KEY, type Locked, lockContent, lockParts } from "../kinds/http/grammar/openapi/lock.ts";

/** The locks of API documents among `drafts`, by path. Wraps and guardfiles that name one document share its lock. */
export function mergeLocks(drafts: readonly LockDraft[]): Map<string, JsonObject> {
  const ours = drafts.filter(({ content }) => content[LOCK_KEY] !== undefined);
  const merged = (path: string): JsonObject => {
    const parts = ours.filter((draft) => draft.path === path).map(({ content }) => lockParts(content));
    const replies = parts.flatMap((one) => one.replies ?? []);
    return lockContent({
      grants: new Map(parts.flatMap(({ grants }) => [...grants])),
      operations: parts.flatMap(({ operations }) => [...operations]),
      schemas: new Map(parts.flatMap(({ schemas }) => [...schemas])),
      replies: replies.length === 0 ? undefined : Object.fromEntries(replies.flatMap(entries)),
      revision: parts[0]?.revision,
    });
  };
  return new Map(ours.map(({ path }) => [path, merged(path)]));
}

const MAX_DETAILS = 6;

const short = (value: Json): string => canonicalJson(value).replace(/^(.{60}).+/s, "$1…");

// Parameters are compared by what they are, not by where they stand in their list.
function keyed(value: Json | undefined, key: string | undefined): Json | undefined {
  if (key !== "parameters" || !(isList(value) || value === undefined)) return value;
  return Object.fromEntries((value ?? []).map((one) => [`${own(one, "in")} ${own(one, "name")}`, one]));
}

/** How two values differ, each way in a few words. */
function differences(before: Json | undefined, after: Json | undefined, path: readonly string[] = []): string[] {
  const [old, now] = path.length === 1 ? [keyed(before, path[0]), keyed(after, path[0])] : [before, after];
  const place = path.join(".") || "it";
  if (isObject(old) && isObject(now))
    return [...new Set([...Object.keys(old), ...Object.keys(now)])].flatMap((key) =>
      differences(own(old, key), own(now, key), [...path, key]),
    );
  if (old === undefined) return now === undefined ? [] : [`${place} is new`];
  if (now === undefined) return [`${place} is gone`];
  return canonicalJson(old) === canonicalJson(now) ? [] : [`${place} was ${short(old)} and is ${short(now)}`];
}

/** What the first locks did not keep. That a later one has it does not mean that the document moved. */
const KEPT_SINCE =
  /^(servers|x-remit-(accept|dropped)|requestBody\.x-remit-other-types|(.*\.)?(?<!properties\.)contentEncoding) is new$/;

function changed(
  what: string,
  before: ReadonlyMap<string, Json>,
  after: ReadonlyMap<string, Json>,
  isFirst: boolean,
): string[] {
  return [...after].flatMap(([name, value]) => {
    const all = before.has(name) ? differences(before.get(name), value) : [];
    const found = all.filter((words) => !isFirst || !KEPT_SINCE.test(words));
    const more = found.length > MAX_DETAILS ? `; and ${found.length - MAX_DETAILS} more` : "";
    return found.length === 0 ? [] : [`${what} ${name} changed: ${found.slice(0, MAX_DETAILS).join("; ")}${more}`];
  });
}

function grantChanges(words: string, before: Json | undefined, after: Json | undefined): string[] {
  const say = (answer: Json): string => [answer].flat().join(", ") || "no operation";
  // A denied "*" denies whatever the document gains, so it has no changes to report.
  if (/^never \S+ \*$/.test(words)) return [];
  if (isObject(before) || isObject(after)) {
    const resources = new Set([...entries(before), ...entries(after)].map(([resource]) => resource));
    return [...resources].flatMap((resource) => {
      const [old, now] = [own(before, resource), own(after, resource)];
      if (old === undefined) return [`${words} newly matches ${resource}: ${now}`];
      if (now === undefined) return [`${words} no longer matches ${resource}: ${old}`];
      return old === now ? [] : [`${words} matched ${resource} as ${old}, and now as ${now}`];
    });
  }
  if (before === undefined) return [`${words} is new: ${say(after ?? [])}`];
  if (after === undefined) return [`${words} is gone: ${say(before)}`];
  return say(before) === say(after) ? [] : [`${words} was ${say(before)}, and is now ${say(after)}`];
}

/** What moved between two locks, in words. */
export function lockChanges(previous: JsonObject, next: JsonObject): string[] {
  const [before, after] = [lockParts(previous), lockParts(next)];
  // An older lock has no digests, and kept nothing that a denial could resolve to.
  const isOlder = before.replies === undefined;
  const lines = [...new Set([...before.grants.keys(), ...after.grants.keys()])].filter(
    (words) => !isOlder || words.startsWith("can "),
  );
  const operations = ({ operations: all }: Locked): Map<string, Json> =>
    new Map([...all].map(([route, one]) => [routeText(route), one]));
  const [old, now] = [operations(before), operations(after)];
  const replies = entries(after.replies).filter(([name, digest]) => (own(before.replies, name) ?? digest) !== digest);
  const isFirst = before.revision === undefined;
  const found = [
    ...lines.flatMap((words) => grantChanges(words, before.grants.get(words), after.grants.get(words))),
    ...changed("the operation", old, now, isFirst),
    ...changed("the component", before.schemas, after.schemas, isFirst),
    ...replies.map(([name]) =>
      name.includes("#") ? `the component ${name}, which replies use, changed` : `the replies of ${name} changed`,
    ),
  ];
  // A new component shows in the change of its user. Without such a change, the lock had lost it, as in a merge.
  const text = canonicalJson(previous);
  const isMissed = (name: string): boolean =>
    !before.schemas.has(name) && (!isFirst || text.includes(JSON.stringify(componentReference(name))));
  const lost = [...[...now.keys()].filter((name) => !old.has(name)), ...[...after.schemas.keys()].filter(isMissed)];
  return (found.length > 0 ? found : lost.map((name) => `the lock lacks ${name}`)).map(printable);
}
