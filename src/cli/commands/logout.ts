import type { Command } from "commander";
import { isRefusal } from "../../base/failure.ts";
import { loginFor } from "../../decide/logins.ts";
import { isPersonName } from "../../decide/roles.ts";
import { LOCAL } from "../../model/caller.ts";
import { logOut } from "../../secrets/tokens/login.ts";
import { withGuardOptions } from "../load.ts";
import { guardForLogin, type LoginOptions, withLogin } from "../login/sign-in.ts";
import { fail, print, tell } from "../output.ts";

async function logout(file: string, words: string[], options: LoginOptions): Promise<void> {
  const [guard, wrap] = [await guardForLogin(file, options), words.join(" ") || undefined];
  if (guard === undefined) return;
  const result = await withLogin(guard, wrap, options, "logout", logOut);
  if (isRefusal(result)) return fail(result);
  const { found, revoked } = result;
  print(!found ? "there was no login" : revoked === true ? "signed out, and the login is revoked" : "signed out");
  if (!found && options.caller !== undefined && !isPersonName(options.caller))
    tell("note: that was taken for a key's name; a person's is ISSUER#SUB, as `remit audit list` shows it");
  const login = loginFor(guard, LOCAL, wrap);
  if (options.caller === undefined && !isRefusal(login) && login.perCaller)
    tell("note: each caller has a login of their own, which stays; name one with --caller");
  const why = isRefusal(revoked) ? ` (${revoked.error.message})` : "";
  if (found && revoked !== true)
    tell(`note: remit has forgotten the login, but could not revoke it${why}; do that at the issuer`);
}

export function define(command: Command): void {
  withGuardOptions(command)
    .argument("<file>")
    .argument("[wrap...]", "the wrap that has `auth oauth`; it may be left out if only one has")
    .option("--caller <name>", "with per-caller=#true: the key, or the person, whose login this is")
    .action(logout);
}
