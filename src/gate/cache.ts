import { isRefusal } from "../base/failure.ts";
import { canonicalJson, copyJson } from "../base/json.ts";
import { allSteps } from "../decide/flow/steps.ts";
import { tokensOf } from "../decide/logins.ts";
import type { Success } from "../model/outcome.ts";
import { isPerCaller } from "../model/token.ts";
import type { Tool } from "../model/tool.ts";
import type { Login } from "../secrets/tokens/types.ts";
import { setNewest } from "../system/recent.ts";
import type { AllowedCall } from "./call.ts";

const ENTRIES_PER_TOOL = 256;
/** The results of an action's steps are not yet cut, and could be large. */
const MAX_CACHED_LENGTH = 1024 * 1024;

type Cached = { readonly result: Success; readonly storedAt: number };

/** The ids of the logins that a result comes from. Absent where the cache is not to be used. */
export type LoginIds = readonly string[] | undefined;

/** The state is asked each time, so that a logout, or a login to another account, holds on the next call. */
export async function loginsForCache({ runtime, guard, tool, caller }: AllowedCall): Promise<LoginIds> {
  const ids: string[] = [];
  for (const source of new Set([tool, ...allSteps(guard, tool)].flatMap(tokensOf))) {
    if (source.kind !== "login") continue;
    const person = isPerCaller(source) ? caller.principal.name : undefined;
    const login = await runtime.services.state.logins.of(source, person).read<Login>();
    if (isRefusal(login) || login?.token === undefined) return undefined;
    ids.push(login.id);
  }
  return ids;
}

const keyOf = ({ caller: { principal, exchange, page }, action, args }: AllowedCall, logins: LoginIds): string =>
  canonicalJson([principal.name, logins ?? null, action === undefined, exchange === undefined, !page, args]);

const copyOf = (one: Success): Success => ({
  ...one,
  coverage: copyJson(one.coverage),
  result: copyJson(one.result),
  ...(one.raw && { raw: structuredClone(one.raw) }),
});

/** The results of the tools that have `cache`, for one runtime. */
export class ResultCache {
  readonly #tools = new Map<Tool, Map<string, Cached>>();

  get(call: AllowedCall, logins: LoginIds): Success | undefined {
    const found = this.#tools.get(call.tool)?.get(keyOf(call, logins));
    const age = performance.now() - (found?.storedAt ?? 0);
    if (found === undefined || age >= (call.tool.controls.cacheMs ?? 0)) return undefined;
    const hit = copyOf(found.result);
    return { ...hit, coverage: { ...hit.coverage, cached_seconds: Math.floor(age / 1000) } };
  }

  set(call: AllowedCall, logins: LoginIds, result: Success): void {
    if (logins === undefined) return;
    const [entries, key] = [this.#tools.get(call.tool) ?? new Map<string, Cached>(), keyOf(call, logins)];
    this.#tools.set(call.tool, entries);
    if (result.text.length > MAX_CACHED_LENGTH) entries.delete(key);
    else setNewest(entries, key, { result: copyOf(result), storedAt: performance.now() }, ENTRIES_PER_TOOL);
  }
}
