import { denied, type Refusal } from "../base/failure.ts";
import type { NetworkNeed } from "../model/sandbox.ts";
import { checkClass, classOfHost } from "./addresses.ts";

/** Whether a sandboxed program may connect to `endpoint`, as `endpointOf` spells it. */
export function checkEgress({ allow, at }: NetworkNeed, endpoint: string): Refusal | undefined {
  if (!allow.includes(endpoint)) {
    const hint = "only the guardfile can allow it, with `allow` in the sandbox's network need";
    return { ...denied("sandbox.host-not-allowed", "the sandbox does not allow this host and port", hint), rule: at };
  }
  const found = classOfHost(endpoint.replace(/:\d+$/, ""));
  return found && checkClass(found, "allow-loopback");
}
