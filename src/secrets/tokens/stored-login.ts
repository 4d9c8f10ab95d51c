import { hash } from "node:crypto";
import { basename } from "node:path";
import { blocked, isRefusal, type Refusal } from "../../base/failure.ts";
import { canonicalJson, type JsonObject } from "../../base/json.ts";
import { memoize } from "../../base/lazy.ts";
import { quoted } from "../../base/text.ts";
import { encode } from "../../base/url.ts";
import { LOCAL } from "../../model/caller.ts";
import type { LoginSource } from "../../model/token.ts";
import { shellWord } from "../../system/shell.ts";
import { MAX_SCOPES } from "./challenge.ts";
import { isFresh, mask, orStillValid, renewOnce } from "./renewal.ts";
import type { Login, LoginAccess, Token } from "./types.ts";

/** A login that was made under other settings may have more scope, or another issuer, than the guardfile now says. */
export const settingsOf: (source: LoginSource) => string = memoize((source: LoginSource) => {
  const { issuer, tokenUrl, authorizationUrl, clientId, resource, scope } = source;
  return hash(
    "sha256",
    canonicalJson({ issuer, tokenUrl, authorizationUrl, clientId, resource, scope: scope?.toSorted() }),
  );
});

/** `why` follows the wrap's name. */
export function loginRequired({ source, person, signInAt }: LoginAccess, why: string, more: JsonObject = {}): Refusal {
  const { name: wrap, at } = source;
  const url = signInAt && `${signInAt}/login/${encode(wrap)}`;
  const caller = person === undefined || person === LOCAL.name ? [] : ["--caller", person];
  const command = ["remit", "login", basename(at.file), wrap, ...caller].map(shellWord).join(" ");
  const hint = url
    ? `ask the person to open ${url} and sign in, then call again`
    : `ask a person to run \`${command}\`, then call again`;
  return blocked("login.required", `${quoted(wrap)} ${why}`, hint, { wrap, url, ...more });
}

export async function readLogin(access: LoginAccess): Promise<(Login & { readonly token: Token }) | Refusal> {
  const login = await access.stored.read<Login>();
  if (login === undefined) return loginRequired(access, "needs a login");
  if (isRefusal(login)) return login;
  if (login.settings !== settingsOf(access.source))
    return loginRequired(access, "needs a new login, as its `auth` has changed");
  if (login.token === undefined)
    return loginRequired(access, "needs a new login, as the last has expired or was revoked");
  mask(access, "client", [login.secret]);
  mask(access, "token", [login.token.access, login.token.refresh]);
  return { ...login, token: login.token };
}

/** Read again under the lock: another process may have been first, and to use its old refresh token would end the login. */
async function refresh(access: LoginAccess, rejected: string | undefined): Promise<Token | Refusal> {
  const login = await readLogin(access);
  if (isRefusal(login)) return login;
  const old: Token = login.token;
  if (isFresh(login.token, rejected)) return old;
  const { refresh: held } = old;
  if (held === undefined && rejected === undefined && Date.now() < (old.expiresAt ?? 0)) return old;
  const token = held === undefined ? "ended" : await (await import("./grants.ts")).refreshToken(access, login, held);
  if (isRefusal(token)) return orStillValid(token, old, rejected);
  const unwritten = await access.stored.write({ ...login, token: token === "ended" ? undefined : token });
  if (unwritten !== undefined || token !== "ended") return unwritten ?? (token as Token);
  access.capability.log("warning", "a login has expired or was revoked", {
    wrap: access.source.name,
    ...(access.person && { principal: access.person }),
  });
  return loginRequired(access, "needs a new login, as the last has expired or was revoked");
}

/** The state is asked each time, so that a logout holds on the next call. */
export async function loginToken(access: LoginAccess, rejected?: string): Promise<Token | Refusal> {
  const login = await readLogin(access);
  if (isRefusal(login)) return login;
  if (isFresh(login.token, rejected)) return login.token;
  return renewOnce(access, rejected, () => access.stored.exclusively(() => refresh(access, rejected)));
}

/** Notes the scope that a server wants, for the next login to ask for. */
export async function needsMoreScope(access: LoginAccess, scope: readonly string[]): Promise<Refusal> {
  const { stored } = access;
  const noted = await stored.exclusively(async () => {
    const login = await stored.read<Login>();
    if (login === undefined || isRefusal(login)) return login;
    const wanted = [...new Set([...scope, ...(login.wanted ?? [])])].slice(0, MAX_SCOPES);
    return wanted.length === login.wanted?.length ? undefined : stored.write({ ...login, wanted });
  });
  return noted ?? loginRequired(access, "needs a login with more scope for this", { scope });
}
