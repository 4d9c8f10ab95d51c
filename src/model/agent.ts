import type { Span } from "../base/problem.ts";
import type { SandboxPath } from "./sandbox.ts";
import type { Named } from "./value.ts";

/** What the `agent` blocks, with their presets, give the program that `remit run` starts. Its tunnels are tools. */
export type Agent = {
  readonly read: readonly SandboxPath[];
  readonly write: readonly SandboxPath[];
  readonly env: Named<string>;
  /** Variables of remit's own environment that it gets too. */
  readonly passEnv: readonly string[];
  /** Variables that hold `DECOY`. */
  readonly decoys: readonly string[];
  /** The text of files by their paths: below `/etc/`, or below `~/` in the agent's own HOME. */
  readonly files: Named<string>;
  readonly presets: readonly string[];
  readonly at: Span;
};

/** What a guard with no `agent` block gives. */
export const NO_AGENT: Agent = {
  ...{ read: [], write: [], env: [], passEnv: [], decoys: [], files: [], presets: [] },
  at: { file: "", line: 1, column: 1 },
};

export const DECOY = "remit-decoy";

/** Inside the sandbox. */
export const AGENT_HOME = "/home/remit-agent";
export const MCP_PROGRAM = "/run/remit/mcp";

/** The variables that lead to the proxy and to its authority. remit sets them, and a guardfile cannot. */
export const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] as const;
export const CERTIFICATE_VARIABLES = [
  ...["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"],
  ...["PIP_CERT", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT"],
] as const;

export const seesFiles = ({ read, write }: Agent = NO_AGENT): boolean => read.length + write.length > 0;
