import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { quoted } from "../../base/text.ts";
import { withoutBrackets } from "../../base/url.ts";
import type { Gate } from "../../gate/types.ts";
import { newOperatorToken } from "../../serve/http/authenticate.ts";
import { splitAuthority } from "../../serve/http/host-check.ts";
import type { Server, Site } from "../../serve/http/server.ts";
import { watchService } from "../../serve/monitor/watch.ts";
import type { Certificate } from "../../system/listener.ts";
import { readOptionFile } from "../option-file.ts";
import { fail, print } from "../output.ts";
import { onShutdown } from "./operate.ts";

export type ListenOptions = Readonly<{
  allowHost?: readonly string[];
  tlsCert?: string;
  tlsKey?: string;
  callers?: string;
}>;

/** One server, at `[HOST:]PORT`. */
export type Port = Readonly<{ is: "http" | "proxy" | "console"; at: string; start: Start }>;

export type Start = (gate: Gate, site: Site, stop: AbortSignal) => Promise<Server | Refusal>;

const PEM_BYTES = 1024 * 1024;
/** Time for cancelled calls to send their last reply. */
const FINAL_REPLY_MS = 500;

const usage = (message: string, hint: string): Refusal => invalid("usage.invalid", message, hint);

function readCertificate({ tlsCert, tlsKey }: ListenOptions): Certificate | Refusal | undefined {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined) return usage("--tls-cert and --tls-key go together", "give both");
  const cert = readOptionFile("--tls-cert", tlsCert, PEM_BYTES, "name a PEM file");
  if (isRefusal(cert)) return cert;
  const key = readOptionFile("--tls-key", tlsKey, PEM_BYTES, "name a PEM file");
  if (isRefusal(key)) return key;
  if (cert.length === 0 || key.length === 0) return usage("the certificate or its key is empty", "name two PEM files");
  return { cert, key };
}

function readSite(address: string, options: ListenOptions, confined: boolean): Site | Refusal {
  const at = splitAuthority(address.replace(/^:?(?=\d+$)/, "127.0.0.1:"));
  if (at?.port === undefined || Number(at.port) > 65535)
    return usage(`${quoted(address)} is not [HOST:]PORT`, "write 8080, 0.0.0.0:8080 or [::1]:8080");
  const names = [at.name];
  for (const given of options.allowHost ?? []) {
    const name = splitAuthority(given)?.name;
    if (name === undefined) return usage(`${quoted(given)} is not a host name`, "write --allow-host remit.example.com");
    names.push(name);
  }
  const tls = readCertificate(options);
  if (isRefusal(tls)) return tls;
  const token = process.env.REMIT_TOKEN?.trim() || undefined;
  if (token !== undefined && !/^[\x21-\x7e]+$/.test(token))
    return usage("REMIT_TOKEN cannot be sent as a bearer token", "use ASCII letters, digits and signs, with no space");
  const host = withoutBrackets(at.name);
  const credentials = { operator: newOperatorToken(), token, confined, hasCallers: options.callers !== undefined };
  return { host, port: Number(at.port), names, tls, credentials };
}

/** The link as it works on this machine. The token is in the fragment, which a browser sends to no server. */
function consoleLink({ url }: Server, { credentials }: Site): string {
  const local = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
  return `${local}/console#token=${credentials.operator}`;
}

/** Listens until a signal says to stop, then drains. */
export async function listenUntilStopped(
  gate: Gate,
  options: ListenOptions,
  drainMs: number,
  ports: readonly Port[],
): Promise<void> {
  const { redactor, log } = gate;
  const { asked, stop } = onShutdown(drainMs);
  setMaxListeners(0, stop);
  const outOfTime = once(stop, "abort").then(() => sleep(FINAL_REPLY_MS, undefined, { ref: false }));
  const confined = ports.some(({ is }) => is === "proxy");
  const started: Readonly<{ is: Port["is"]; site: Site; server: Server }>[] = [];
  const closeAll = (): Promise<unknown> =>
    Promise.all(started.map(({ server }) => server.close())).then(() => ended.abort());
  const ended = new AbortController();
  if (ports.some(({ is }) => is !== "console")) await watchService(gate, ended.signal);
  for (const { is, at, start } of ports) {
    const site = readSite(at, options, confined);
    if (isRefusal(site)) return closeAll().then(() => fail(site));
    for (const secret of [site.credentials.operator, site.credentials.token]) if (secret) redactor.add(secret);
    const server = await start(gate, site, stop);
    if (!server.ok) return closeAll().then(() => fail(server));
    started.push({ is, site, server });
  }
  for (const { is, site, server } of started) {
    // On stdout, and so apart from the log, which must never hold the token.
    print(is === "proxy" ? `proxy: ${server.url}` : `console: ${consoleLink(server, site)}`);
    log("info", is === "proxy" ? "proxy listening" : "listening", { url: server.url });
  }
  await asked;
  await Promise.race([Promise.all(started.map(({ server }) => server.drain())), outOfTime]);
  await closeAll();
}
