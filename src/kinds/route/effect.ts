import type { Runner } from "../effects.ts";
import type { StreamedRequest } from "./types.ts";
import { isPassed } from "./types.ts";

const LOGIN = ["authorization", "x-api-key", "x-goog-api-key", "chatgpt-account-id"];

function passes({ passHeaders, passesLogin }: StreamedRequest, name: string): boolean {
  if (LOGIN.includes(name)) return passesLogin;
  return isPassed(passHeaders, name);
}

/** A body that was judged as JSON must not be read as a form, or in another charset. */
const JUDGED = { "content-type": "application/json" };

export const createRunner = (): Runner<"route"> => ({
  run: (request, capability) =>
    capability.stream({
      passes: (name) => passes(request, name),
      headers: request.refusesProviderTools ? JUDGED : undefined,
    }),
});
