import { entries, type Json } from "../../../../../base/json.ts";
import { editDistance, listed, listedUpTo, nearest, quoted } from "../../../../../base/text.ts";
import type { Node } from "../../../../../compile/node.ts";
import { methodReads } from "../../grant.ts";
import { alsoMeant, expand, PLAIN_VERBS, type Resolution, resolve, singular, splitWords } from "../convention.ts";
import { type DocumentOutline, type OperationRoute, type Outlined, routeText } from "../document/outline.ts";
import { lockParts } from "../lock.ts";
import { stringsOf } from "../schema/keywords.ts";
import type { DocumentSource } from "../source.ts";

/** A `can`, an `override can`, a `never` or a `cannot`, as it is written. */
export type GrantLine = {
  readonly node: Node;
  readonly verb: string;
  readonly resource: string;
  /** `op ID`, or `op method= path=`. */
  readonly op?: string | OperationRoute;
};

/** These change a thing by the same operation as `edit` does. */
export const EDITS = ["close", "reopen", "archive", "unarchive"];

/** Verbs that people try, and that the convention does not have. They only order the hints. */
const MEANS = new Map(Object.entries({ update: "edit", patch: "edit", read: "get", show: "get", destroy: "delete" }));

const sameRoute = (a: OperationRoute, b: OperationRoute): boolean =>
  a.method === b.method && a.path.replaceAll("{+", "{") === b.path.replaceAll("{+", "{");
const opWords = (op: string | OperationRoute): string => (typeof op === "string" ? op : routeText(op));
const spell = (one: Outlined): string =>
  one.id === undefined ? quoted(routeText(one)) : `${quoted(one.id)} (${quoted(routeText(one))})`;

/** Finds operations in a document, and notes each answer for the lock; or, given a lock, looks the answers up. */
export class Resolver {
  readonly answers = new Map<string, Json>();
  readonly #outline: DocumentOutline;
  readonly #byAddress: ReadonlyMap<Json, Outlined>;
  readonly #kind: DocumentSource["kind"];
  readonly #locked: ReadonlyMap<string, Json> | undefined;

  constructor({ document, kind }: DocumentSource, outline: DocumentOutline) {
    this.#outline = outline;
    this.#byAddress = new Map(outline.operations.map((one) => [routeText(one), one]));
    this.#kind = kind;
    this.#locked = kind === "lock" ? lockParts(document.root).grants : undefined;
  }

  /** The one operation of a grant. */
  granted(grant: GrantLine): Outlined | undefined {
    const { node } = grant;
    const answer = this.#answer("can", grant, () => {
      const { operations } = this.#find(grant);
      const [only, ...others] = operations;
      if (only !== undefined && others.length === 0) return routeText(only);
      if (only === undefined)
        return node.error("grant.unresolved", `${wordsFor(grant)} resolves to no operation`, this.#nearest(grant));
      const hint = `choose with \`op\`: ${listedUpTo(8, operations, "or", spell)}`;
      return node.error("grant.ambiguous", `${wordsFor(grant)} resolves to ${operations.length} operations`, hint);
    });
    const found = answer === undefined ? undefined : this.#at(node, answer);
    if (found !== undefined && grant.op === undefined) warnIfOtherMethod(grant, found);
    return found;
  }

  /** The resources that a granted `"*"` stands for. */
  expanded(grant: GrantLine): Map<string, Outlined> {
    const answer = this.#answer("can", grant, () => {
      const found = [...expand(this.#outline.operations, grant.verb)];
      if (found.length > 0) return Object.fromEntries(found.map(([resource, one]) => [resource, routeText(one)]));
      const hint = "remove it, or name operations with `op`";
      return grant.node.error("grant.unresolved", `${wordsFor(grant)} resolves to no operation`, hint);
    });
    const [fault, ...more] = this.#outline.faults;
    if (fault !== undefined) {
      const message = `${wordsFor(grant)} may miss operations, as ${fault}${more.length > 0 ? `; and ${more.length} more` : ""}`;
      grant.node.warn("operation.dropped", message, "mend the document");
    }
    const found = new Map<string, Outlined>();
    for (const [resource, address] of entries(answer)) {
      const operation = this.#at(grant.node, address);
      if (operation === undefined) continue;
      warnIfOtherMethod({ ...grant, resource }, operation);
      found.set(resource, operation);
    }
    return found;
  }

  /** The resources for which a denied `"*"` gives a named refusal. It denies operations whether named or not. */
  deniedNames(denial: GrantLine): string[] {
    const names = (): Json => [...expand(this.#outline.operations, denial.verb).keys()];
    return this.#locked === undefined
      ? stringsOf(this.#answer("never", denial, names))
      : stringsOf(this.#locked.get(keyOf("never", denial)));
  }

  /** The operations that a named denial denies: every one that its words may mean. A `fetch` has paths of its own. */
  denied(denial: GrantLine, hasFetch: boolean): OperationRoute[] {
    const answer = this.#answer("never", denial, () => {
      const { operations, by } = this.#find(denial);
      const { op, verb, resource } = denial;
      const mustExist = typeof op === "string" || (op !== undefined && !hasFetch);
      if (mustExist && operations.length === 0 && this.#kind === "document") {
        const message = "this op names no operation, so the denial holds by its words alone";
        denial.node.warn("denial.unknown-op", message, this.#nearest(denial));
      }
      const isShared = by === "path" && EDITS.includes(denial.verb);
      // An older lock has lost the operation that was meant, and the nearest id left in it is some other grant's.
      const isGuess = by === "id" && this.#kind === "older-lock";
      if (typeof op === "object") return [routeText(op)];
      const isByWords = op === undefined && !EDITS.includes(verb);
      const more = isByWords ? alsoMeant(this.#outline.operations, verb, resource) : [];
      return [...new Set([...(isShared || isGuess ? [] : operations), ...more].map(routeText))];
    });
    return stringsOf(answer).map((address) => ({
      method: address.split(" ", 1)[0] ?? "",
      path: address.replace(/^\S+ /, ""),
    }));
  }

  #answer(modal: string, written: GrantLine, work: () => Json | undefined): Json | undefined {
    const key = keyOf(modal, written);
    const answer = this.#locked === undefined ? work() : (this.#locked.get(key) ?? stale(written.node));
    if (answer !== undefined) this.answers.set(key, answer);
    return answer;
  }

  #at(node: Node, address: Json): Outlined | undefined {
    return this.#byAddress.get(address) ?? stale(node);
  }

  #find({ verb, resource, op }: GrantLine): Pick<Resolution, "operations" | "by"> {
    const { operations } = this.#outline;
    if (op === undefined) return resolve(operations, verb, resource);
    return {
      operations: operations.filter((one) => (typeof op === "string" ? one.id === op : sameRoute(one, op))),
      by: "exact-id",
    };
  }

  #nearest({ verb, resource, op }: GrantLine): string {
    const text = (op === undefined ? `${verb}-${resource}` : opWords(op)).slice(0, 100);
    const wordsIn = (one: string): string[] => splitWords(one.replace(/[^\w-]+/g, "-")).map(singular);
    const wanted = wordsIn(text);
    const methods =
      typeof op === "object"
        ? [op.method]
        : op === undefined
          ? PLAIN_VERBS.get(MEANS.get(verb) ?? verb)?.methods
          : undefined;
    const scored = this.#outline.operations.map((one) => {
      const words = wordsIn(`${one.id ?? ""} ${one.path}`.slice(0, 300));
      const likeness = (word: string): number =>
        words.includes(word)
          ? 2
          : words.some(
                (other) => word.length > 3 && Math.abs(other.length - word.length) < 3 && editDistance(word, other) < 3,
              )
            ? 1.5
            : 0;
      const score = wanted.reduce((sum, word) => sum + likeness(word) * (word === verb ? 0.4 : 1), 0);
      const isMisspelt =
        typeof op === "string" && nearest(text.toLowerCase(), [one.id?.toLowerCase() ?? ""]) !== undefined;
      return {
        one,
        score: score + (isMisspelt ? 10 : 0) + (methods?.includes(one.method) ? 0.5 : 0) - words.length / 100,
      };
    });
    const near = scored
      .sort((a, b) => b.score - a.score)
      .slice(0, 3)
      .map(({ one }) => spell(one));
    const [fault] = this.#outline.faults;
    const more =
      fault !== undefined
        ? `; also, ${fault}`
        : this.#kind === "older-lock"
          ? "; only the lock was searched, so `remit lock` may help"
          : "";
    return (
      (near.length === 0
        ? "the document has no operations"
        : `name one with \`op\`; the nearest are ${listed(near, "and")}`) + more
    );
  }
}

function warnIfOtherMethod(grant: GrantLine, { method, id = "" }: Outlined): void {
  if (methodReads(method) || (PLAIN_VERBS.get(grant.verb)?.methods ?? ["POST"]).includes(method)) return;
  const message = `${wordsFor(grant)} resolves to a ${method}, by the operation's id`;
  grant.node.warn("grant.other-method", message, `if that is meant, say so: op ${quoted(id)}`);
}

function keyOf(modal: string, { verb, resource, op }: GrantLine): string {
  return `${modal} ${verb} ${resource}${op === undefined ? "" : ` op ${opWords(op)}`}`;
}

export function wordsFor({ verb, resource }: Pick<GrantLine, "verb" | "resource">): string {
  return quoted(`${verb} ${resource}`);
}

function stale(node: Node): undefined {
  const hint = "run `remit lock`, with every guardfile that shares the lock";
  return node.error("lock.stale", "the lock does not know this line", hint);
}
