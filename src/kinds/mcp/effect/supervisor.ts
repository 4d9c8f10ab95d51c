import { setTimeout as sleep } from "node:timers/promises";
import { failed, isRefusal, type Refusal, upstreamDown } from "../../../base/failure.ts";
import { type JsonObject, stringifyJson } from "../../../base/json.ts";
import { cutText, quoted } from "../../../base/text.ts";
import type { Means } from "../../../gate/capability/index.ts";
import { LOG_LEVELS } from "../protocol.ts";
import type { Upstream } from "../types.ts";
import { McpConnection } from "./connection.ts";
import { handshake } from "./handshake.ts";
import { openHttp } from "./http.ts";
import { newsListeners } from "./news.ts";
import { Peer } from "./peer.ts";
import { openStdio } from "./stdio.ts";
import { MAY_HAVE_RUN } from "./transport.ts";

const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 30_000;
/** A call waits out a back-off this short, and is refused during a longer one. */
const MAX_WAIT_MS = 500;
/** A connection that lasted this long wipes out the failures before it. */
const STEADY_MS = 10_000;

const stopped = (): Refusal => failed("upstream.ended", "remit has ended its connection to the upstream", MAY_HAVE_RUN);

/** Supervises one upstream: connects when it is needed, again after a failure with back-off, and ends it at last. */
export class Supervisor {
  /** Present while the upstream is up. */
  current: McpConnection | undefined;
  readonly #upstream: Upstream;
  readonly #means: Means;
  readonly #watched = new Set<string>();
  readonly #ending = new Set<Promise<unknown>>();
  #peer: Peer | undefined;
  #connecting: Promise<McpConnection | Refusal> | undefined;
  #down: { readonly why: Refusal; readonly until: number } | undefined;
  #failures = 0;
  #probe = true;
  #closed = false;

  /** `means` must belong to no one call, as the connection serves them all. */
  constructor(upstream: Upstream, means: Means) {
    this.#upstream = upstream;
    this.#means = means;
  }

  async connect(): Promise<McpConnection | Refusal> {
    if (this.current !== undefined) return this.current;
    this.#connecting ??= this.#comeUp().finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  async closeWhenIdle(): Promise<void> {
    while (this.current?.peer.calls.length) await sleep(MAX_WAIT_MS, undefined, { ref: false });
    await this.close();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#peer?.closed(stopped());
    await Promise.all(this.#ending);
  }

  async #comeUp(): Promise<McpConnection | Refusal> {
    const wait = (this.#down?.until ?? 0) - Date.now();
    if (this.#down !== undefined && wait > MAX_WAIT_MS) {
      const { message, code } = this.#down.why.error;
      const hint = `call again in ${Math.ceil(wait / 1000)}s; its other tools are down too, and no others`;
      return upstreamDown(`${quoted(this.#upstream.name)} is down: ${message}`, hint, wait, code);
    }
    if (wait > 0) await sleep(wait);
    let made = await this.#attempt(this.#probe);
    // Some older servers exit, or hang, when they meet anything before `initialize`.
    if (isRefusal(made) && made.error.code === "upstream.ended" && this.#probe) {
      const plain = await this.#attempt(false);
      if (!isRefusal(plain)) [made, this.#probe] = [plain, false];
    } else if (isRefusal(made)) this.#probe = !this.#probe || made.error.code !== "upstream.timeout";
    if (!isRefusal(made)) return made;
    this.#backOff(made);
    return { ...made, error: { ...made.error, hint: made.error.hint.replace(MAY_HAVE_RUN, "no call was sent") } };
  }

  async #attempt(probe: boolean): Promise<McpConnection | Refusal> {
    if (this.#closed) return stopped();
    const [upstream, means, began] = [this.#upstream, this.#means, Date.now()];
    const peer: Peer = new Peer(
      (method, params) => this.#hear(method, params),
      (why) => {
        this.#release(peer);
        if (this.current?.peer !== peer) return;
        this.current = undefined;
        if (Date.now() - began > STEADY_MS) this.#failures = 0;
        this.#backOff(why);
      },
    );
    this.#peer = peer;
    const { server } = upstream;
    const wire =
      server.transport === "http"
        ? openHttp(upstream, server, means, peer)
        : await openStdio(upstream, server, means, peer);
    if (isRefusal(wire)) return wire;
    peer.transport = wire;
    if (peer.ended !== undefined) this.#release(peer);
    const met = await handshake(peer, upstream, probe);
    if (!met.ok) peer.closed(met);
    if (!met.ok || peer.ended !== undefined) return peer.ended ?? stopped();
    this.current = new McpConnection(upstream, peer, met, this.#watched);
    return this.current;
  }

  #release({ transport }: Peer): void {
    const ending: Promise<unknown> = Promise.resolve(transport?.close()).finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
  }

  #backOff(why: Refusal): void {
    if (this.#closed) return;
    const delay = Math.min(FIRST_DELAY_MS * 2 ** this.#failures++, MAX_DELAY_MS);
    this.#down = { why, until: Date.now() + delay };
    this.#means.log("warning", why.error.message, { upstream: this.#upstream.name, retry_after_ms: delay });
  }

  #hear(method: string, params: JsonObject): void {
    const { name, key } = this.#upstream;
    const { log, redactor } = this.#means;
    if (method === "notifications/tools/list_changed" && this.current !== undefined) this.current.stale = true;
    if (method !== "notifications/message") for (const hear of newsListeners(this.#means)) hear(key, method, params);
    else if (LOG_LEVELS.indexOf(params.level ?? null) >= LOG_LEVELS.indexOf("warning"))
      log("warning", cutText(redactor.text(stringifyJson(params.data ?? null)), 2048), { upstream: name });
  }
}
