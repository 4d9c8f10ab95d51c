import type { AcceptedRisk, Guard } from "../../model/guard.ts";
import { filesystemOf } from "./filesystem.ts";
import { credentialsSent, networkOf } from "./network.ts";
import { risksOf } from "./risks.ts";
import { subprocessOf } from "./subprocess.ts";

/** What `schemas/capabilities.schema.json` describes. */
export type Declaration = {
  readonly title: string;
  readonly description: string;
  readonly tool: string;
  readonly capabilities: {
    readonly filesystem: ReturnType<typeof filesystemOf>;
    readonly subprocess: ReturnType<typeof subprocessOf>;
    readonly network: ReturnType<typeof networkOf>;
    readonly credentials: ReturnType<typeof credentialsSent>;
    readonly localDaemon: typeof LOCAL_DAEMON;
  };
  readonly acceptedRisks: readonly AcceptedRisk[];
};

const LOCAL_DAEMON = {
  bind: "A guardfile opens no port. `remit serve --http` listens where the operator says, on 127.0.0.1 by default.",
  auth: "Over stdio, whoever started remit. Over HTTP, a bearer key.",
  defense: "Over HTTP, Host and Origin are checked, and every call goes through the same gate as over stdio.",
};

/** Everything that a guard can reach. It holds no secret and nothing that depends on where the files are checked out. */
export function declarationOf(guard: Guard): Declaration {
  return {
    title: `What ${guard.name} can reach, under the profile ${guard.profile.name}`,
    description: guard.description || "Derived by remit from the compiled guardfiles and profile.",
    tool: guard.name,
    capabilities: {
      filesystem: filesystemOf(guard),
      subprocess: subprocessOf(guard),
      network: networkOf(guard),
      credentials: credentialsSent(guard),
      localDaemon: LOCAL_DAEMON,
    },
    acceptedRisks: risksOf(guard),
  };
}
