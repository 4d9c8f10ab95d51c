import { type Command, InvalidArgumentError, Option } from "commander";
import { blocked, invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { parseDuration, parseRate } from "../../base/limits.ts";
import { quoted } from "../../base/text.ts";
import type { Compilation } from "../../compile/compile.ts";
import { openGate } from "../../gate/gate.ts";
import type { Gate } from "../../gate/types.ts";
import { CLIENT_NAMES, type ClientName } from "../../model/client.ts";
import type { Profile } from "../../model/profile.ts";
import type { Callers } from "../../model/roles.ts";
import type { Fit } from "../../serve/mcp/fit/index.ts";
import { stateLocation } from "../../state/location.ts";
import {
  compileFiles,
  type GuardOptions,
  repeated,
  type SessionOptions,
  withGuardOptions,
  withSession,
} from "../load.ts";
import { fail } from "../output.ts";
import type { WithCallers } from "../serve/callers.ts";
import type { ListenOptions, Port } from "../serve/http.ts";
import { DRAIN_MS, guardToServe, onShutdown, operate, type Reloaded, serverLog } from "../serve/operate.ts";
import type { OutputOptions } from "../serve/outputs.ts";
import { rateText } from "../time.ts";

type Options = GuardOptions &
  SessionOptions &
  ListenOptions &
  OutputOptions & {
    readonly http?: string;
    readonly proxy?: string;
    readonly exportCa?: string;
    readonly pack?: string;
    readonly maxCalls?: number;
    readonly maxCallsPerKey?: number;
    readonly ratePerKey?: string;
    readonly approvals?: "console" | "operator";
    readonly for?: ClientName;
    readonly drain?: number;
  };

const fitFor = async (client?: ClientName): Promise<Fit | undefined> =>
  client && new (await import("../../serve/mcp/fit/index.ts")).Fit(client);

async function overStdio(gate: Gate, options: Options, drainMs: number): Promise<void> {
  const { serveStdio } = await import("../../serve/mcp/stdio.ts");
  const { asked, stop } = onShutdown(drainMs);
  await Promise.race([serveStdio(gate, stop, { fit: await fitFor(options.for) }), asked]);
}

async function proxyPort(at: string, file: string | undefined): Promise<Port> {
  const { startProxyService } = await import("../../serve/proxy/service.ts");
  const { replaceFile } = await import("../../system/write.ts");
  const publish = (pem: string): Refusal | undefined => {
    const fault = file === undefined ? undefined : replaceFile(file, pem, { mode: 0o644 });
    const message = `the certificate could not be written to ${quoted(file ?? "")} (${fault?.code})`;
    return fault && blocked("listen.export-failed", message, "give --export-ca a file in a folder that you may write");
  };
  return { is: "proxy", at, start: (gate, site) => startProxyService(gate, site, publish) };
}

async function overHttp(gate: Gate, options: Options, drainMs: number, callers?: () => Callers): Promise<void> {
  const { http, proxy, exportCa, allowHost = [] } = options;
  const { listenUntilStopped } = await import("../serve/http.ts");
  // The proxy comes first, since the service takes up background actions as soon as it listens.
  const ports = proxy === undefined ? [] : [await proxyPort(proxy, exportCa)];
  if (http !== undefined) {
    const [{ startService }, fit] = [await import("../../serve/http/service.ts"), await fitFor(options.for)];
    ports.push({ is: "http", at: http, start: (gate, site, stop) => startService(gate, site, stop, { fit, callers }) });
  }
  const ownName = callers === undefined ? [] : [new URL(callers().issuer.resource).host];
  await listenUntilStopped(gate, { ...options, allowHost: [...allowHost, ...ownName] }, drainMs, ports);
}

async function compileGuard(files: string[], options: Options, profile?: Profile): Promise<Compilation> {
  const { guard, problems, drafts } =
    options.pack === undefined
      ? await compileFiles(files, options, { profile, forClient: options.for !== undefined })
      : await (await import("../load-pack.ts")).compilePackAt(options.pack, options, profile);
  const names = guard && options.for && (await import("../../review/client-names.ts")).nameWarnings(guard, options.for);
  return { guard, drafts, problems: [...problems, ...(names ?? [])] };
}

/** `profile` and `served` are given on a reload, which keeps the first profile and issuer. */
async function compileServed(
  files: string[],
  options: Options,
  profile?: Profile,
  served?: Callers,
): Promise<WithCallers> {
  if (options.callers === undefined) return compileGuard(files, options, profile);
  const { compileWithCallers } = await import("../serve/callers.ts");
  return compileWithCallers(options.callers, (hidden) => compileGuard(files, { ...options, hidden }, profile), served);
}

function checkUsage(files: string[], options: Options): Refusal | undefined {
  const { http, proxy, exportCa, allowHost, tlsCert, tlsKey } = options;
  const usage = (message: string, hint: string): Refusal => invalid("usage.invalid", message, hint);
  if ((options.pack === undefined) === (files.length === 0))
    return usage("name guardfiles or --pack, and not both", "see: remit serve --help");
  if (http === undefined && (allowHost ?? (proxy === undefined ? (tlsCert ?? tlsKey) : undefined)) !== undefined)
    return usage("--allow-host, --tls-cert and --tls-key need --http", "add --http PORT");
  if (http === undefined && options.callers !== undefined) return usage("--callers needs --http", "add --http PORT");
  if (proxy === undefined && exportCa !== undefined) return usage("--export-ca needs --proxy", "add --proxy PORT");
  if ((http ?? proxy) !== undefined && options.session !== undefined)
    return usage("--session is for stdio; over HTTP each key has its own", "leave it out");
  return undefined;
}

async function serve(files: string[], given: Options, command: Command): Promise<void> {
  // A pack is foreign, so the default profile is not for it: `local` must be asked for.
  const options = command.getOptionValueSource("profile") === "cli" ? given : { ...given, profile: undefined };
  const misused = checkUsage(files, options);
  if (misused !== undefined) return fail(misused);
  const { http, proxy, maxCalls, maxCallsPerKey, ratePerKey, otlp, drain = DRAIN_MS } = options;
  const webhook = options.webhook || undefined;
  const outputs =
    (otlp ?? webhook) === undefined ? undefined : (await import("../serve/outputs.ts")).readOutputs({ otlp, webhook });
  if (isRefusal(outputs)) return fail(outputs);
  const listens = (http ?? proxy) !== undefined;
  const first = await compileServed(files, options);
  const guard = guardToServe(first);
  if (guard === undefined) return;
  let reloaded: Callers | undefined;
  const { callers: atStart } = first;
  const callers = atStart && ((): Callers => reloaded ?? atStart);
  // No client of a proxy can be asked, and neither can some agents, so there a question may wait for the operator.
  const waits = (options.approvals ?? proxy ?? options.for) !== undefined;
  const consent =
    waits || callers ? (await import("../../serve/console/consent.ts")).consoleConsent(() => gate) : undefined;
  const [location, onlyOperator] = [stateLocation(options.state), options.approvals === "operator"];
  const session = listens ? "principal" : options.session;
  const gate: Gate = openGate(guard, location, {
    log: serverLog,
    session,
    maxCalls,
    maxCallsPerKey,
    ratePerKey: ratePerKey === undefined ? undefined : parseRate(ratePerKey),
    // A reload may add the first role that approves, or take the last away.
    get consent() {
      return waits || callers?.().roles.some(({ approves }) => approves) ? consent : undefined;
    },
    onlyOperator,
    callers: callers && { origin: new URL(callers().issuer.resource).origin, roles: () => callers().digest },
  });
  const reload = async (): Promise<Reloaded> => {
    const { callers: next, ...compiled } = await compileServed(files, options, guard.profile, atStart);
    const adopt = (): void => {
      reloaded = next;
    };
    return { ...compiled, roles: next && { digest: next.digest, adopt } };
  };
  const endOutputs = outputs?.(gate);
  const serving = (): Promise<void> =>
    listens ? overHttp(gate, options, drain, callers) : overStdio(gate, options, drain);
  await operate(gate, reload, serving, endOutputs);
}

function positiveNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("it must be a whole number above 0");
  return Number(text);
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined || ms > 86_400_000) throw new InvalidArgumentError("it must be a time up to 24h, such as 30s");
  return ms;
}

export function define(command: Command): void {
  withSession(withGuardOptions(command))
    .argument("[file...]")
    .option("--pack <dir>", "validate a guard pack and serve it; the profile is service unless you name one")
    .option("--http <[host:]port>", "serve over HTTP instead of stdio; the host is 127.0.0.1 unless named")
    .option(
      "--proxy <[host:]port>",
      "serve the proxy of `remit run`, for an agent in a container; a key is its password",
    )
    .option("--callers <file>", "take tokens of a company's issuer beside keys, with the roles in this file")
    .option("--export-ca <file>", "write the certificate that the proxy's clients must trust")
    .option("--allow-host <name>", "a public name of this server; may be repeated", repeated)
    .option("--tls-cert <file>", "serve HTTPS with this certificate chain, in PEM")
    .option("--tls-key <file>", "the certificate's private key, in PEM")
    .option("--max-calls <n>", "the most calls in flight on this node", positiveNumber)
    .option("--max-calls-per-key <n>", "the most calls in flight for one principal, on all nodes", positiveNumber)
    .option("--rate-per-key <n/period>", "the most calls for one principal, on all nodes, such as 600/1m", rateText)
    .option("--otlp <url>", "send a span for each record to this OpenTelemetry collector, by OTLP over HTTP")
    .addOption(
      new Option("--webhook <url>", "post a notice there when something waits for the operator").env(
        "REMIT_WEBHOOK_URL",
      ),
    )
    .addOption(
      new Option(
        "--approvals <where>",
        "console: a question waits for the operator when its client cannot ask; operator: it always does",
      ).choices(["console", "operator"]),
    )
    .addOption(new Option("--for <client>", "fit MCP results to this client's model").choices(CLIENT_NAMES))
    .option("--drain <time>", "how long calls may go on after SIGTERM (default: 10s)", duration)
    .action(serve);
}
