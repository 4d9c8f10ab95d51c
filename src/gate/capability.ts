import type { Socket } from "node:net";
import { isRefusal, type Log, type Refusal, type Sent, withSent } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import { lazy } from "../base/lazy.ts";
import type { Limits } from "../base/limits.ts";
import { type Call, decide, decideEvent, type Permit, spend } from "../decide/decide.ts";
import { type Event, namesSource, namesValue } from "../decide/events.ts";
import { stepsOf } from "../kinds/policies.ts";
import type { PageSize } from "../model/client.ts";
import type { Hiding } from "../model/guard.ts";
import { type Outcome, type Result, sentOf } from "../model/outcome.ts";
import { type Reach, valuesReadFor } from "../model/reach.ts";
import type { TokenSource } from "../model/token.ts";
import { printsDirectly } from "../model/tool.ts";
import type { Template } from "../model/value.ts";
import type { Launcher } from "../programs/launch.ts";
import type { SandboxServices } from "../programs/sandbox/confine.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { fill, type Readers, runProvider } from "../secrets/sources.ts";
import type { Opened } from "../system/client/reply.ts";
import type { Eventually } from "../system/eventually.ts";
import { addressed, type Message, type Sending } from "./address.ts";
import type { AllowedCall, CallContext, ProxyExchange, Relay } from "./call.ts";
import type { OpenDatabase } from "./database.ts";
import { behalfOf, type Subject } from "./facts.ts";
import { answerChallenge, type IssuerAccess, issuerAccess, tokenFrom } from "./issuer.ts";
import type { Owner, Parent, PassStep, Work } from "./owner.ts";
import { checkBeforeSending } from "./recheck.ts";
import { type OpenRecord, recordEvent } from "./record.ts";
import { watchSession } from "./session/watch.ts";
import type { Passage, Streaming } from "./stream.ts";
import type { Change } from "./types.ts";

const launcher = lazy(() => import("../programs/launch.ts"));
const streams = lazy(() => import("./stream.ts"));

/**
 * What an effect gets in place of the guard: the means to reach what one permit names, and nothing else. It can be made
 * only from a permit that is unspent and a record that is stored.
 */
export class Capability {
  readonly limits: Limits;
  readonly hiding: Hiding;
  readonly redactor: Redactor;
  readonly log: Log;
  readonly note: (text: string) => void;
  readonly signal?: AbortSignal;
  readonly progress?: CallContext["progress"];
  /** For an effect that gives its result in pages. */
  readonly page: PageSize;
  readonly relay?: Relay;
  /** A command may take over the terminal's stdio, and its output then passes no redactor. */
  readonly terminal: boolean;
  /** The call was read from a request at the proxy, which wants the upstream's own reply. */
  readonly proxied: boolean;
  sent: Sent = "no";
  readonly #permit: Permit<unknown>;
  readonly #record: OpenRecord;
  readonly #owner: AllowedCall | Owner;
  readonly #pass?: PassStep;

  constructor(permit: Permit<unknown>, record: OpenRecord, owner: AllowedCall | Owner, pass?: PassStep) {
    spend(permit);
    [this.#permit, this.#record, this.#owner, this.#pass] = [permit, record, owner, pass];
    ({ limits: this.limits, hiding: this.hiding } = permit);
    ({ redactor: this.redactor, log: this.log } = owner.runtime.services);
    this.note = record.note;
    const page = "caller" in owner && owner.call.via === undefined ? owner.caller.page : undefined;
    this.page = { lines: Infinity, ...page, bytes: Math.min(page?.bytes ?? Infinity, permit.limits.resultBytes) };
    this.proxied = "caller" in owner && owner.caller.exchange !== undefined;
    this.terminal = "caller" in owner && owner.caller.terminal === true && printsDirectly(owner.tool);
    if ("caller" in owner) ({ signal: this.signal, progress: this.progress, relay: this.relay } = owner.caller);
    else this.signal = owner.signal;
  }

  /** Notes how one exchange went. Over several, `unknown` outweighs `yes`, and that outweighs `no`. */
  markSent(sent: Sent): void {
    if (this.sent !== "unknown" && sent !== "no") this.sent = sent;
  }

  /** Why the call may not go on, if it may not. It is asked after every wait, before anything more is sent. */
  recheck(): Eventually<Refusal | undefined> {
    return "caller" in this.#owner ? checkBeforeSending(this.#owner) : this.#owner.cause?.recheck();
  }

  /** Reads the values in a template, and has each secret among them masked from then on. */
  fill(template: Template): Eventually<string | Refusal> {
    if (!template.every((part) => typeof part === "string" || namesValue(this.#permit, part)))
      throw new Error("bug: the permit names no such value");
    const { redactor, log, vault } = this.#owner.runtime.services;
    const run: Readers["runProvider"] = (name, program) =>
      this.#event({ event: "provider", program }, name, runProvider);
    const token: Readers["token"] = (source) => tokenFrom(this.issuer(source));
    return fill(template, { profile: this.#owner.guard.profile, runProvider: run, token, redactor, log, vault });
  }

  /** The way to the issuer of one of the permit's tokens. */
  issuer(source: TokenSource): IssuerAccess {
    if (!namesSource(this.#permit, source)) throw new Error("bug: the permit names no such token");
    return issuerAccess(this, this.#owner, source, (event, work) => this.#event(event, undefined, work));
  }

  /** Sends to the permit's host, with the permit's path and credential. `read` takes the reply. */
  async send<T>(message: Message, read: (opened: Opened, url: Sending) => Promise<T | Refusal>): Promise<T | Refusal> {
    const host = this.#reach("host", message.method);
    const request = await addressed(host, message, this);
    if (isRefusal(request)) return withSent(request, "no");
    const stale = await this.recheck();
    if (stale !== undefined) return withSent(stale, "no");
    const opened = await this.#owner.runtime.services.client.open(request);
    const challenge = await answerChallenge(this, host, message, opened);
    if (challenge === "again") return this.send({ ...message, isRepeat: true }, read);
    const reply = challenge ?? (isRefusal(opened) ? opened : await read(opened, request));
    this.markSent(isRefusal(reply) ? (reply.error.sent ?? "unknown") : "yes");
    return reply;
  }

  /** Sends on what came through the proxy, as `send` does, and streams the reply back. */
  async stream(how: Streaming): Promise<Outcome> {
    const masked = valuesReadFor(this.#reach("host")).some(Boolean);
    return (await streams()).streamThrough(this, this.#passage(), how, masked);
  }

  /** Joins the proxy's client to the permit's host. */
  async tunnel(): Promise<Outcome> {
    const dial = (signal: AbortSignal) => this.#dial(this.#reach("host", "CONNECT").origin, signal);
    return (await streams()).tunnelThrough(this, this.#passage(), dial);
  }

  /** The permit's program, found, checked and ready to start. */
  async program(): Promise<Launcher | Refusal> {
    const { state } = this.#owner.runtime.services;
    const egress: SandboxServices["egress"] = (endpoint, signal) =>
      this.#event({ event: "egress", endpoint }, undefined, () => this.#dial(endpoint, signal));
    return (await launcher()).prepareLaunch(this.#reach("program"), this, { state, egress });
  }

  /** The permit's database, with its address read and checked. */
  async database(): Promise<OpenDatabase | Refusal> {
    return (await import("./database.ts")).openDatabase(this.#reach("database"), this, this.#dial.bind(this));
  }

  /** Records that an upstream is started or contacted. `open` gets a capability that outlives this call. */
  connect<T>(name: string, open: Work<T>): Promise<T | Refusal> {
    return this.#event({ event: "connect" }, name, open);
  }

  /** Takes one of the permit's steps through the whole gate. One that streams, as git's do, needs an `exchange`. */
  async step(name: string, args: JsonObject, exchange?: ProxyExchange): Promise<Result> {
    const [call, pass] = [this.#owner, this.#pass];
    const tool = "caller" in call ? stepsOf(call.guard, call.tool).find((step) => step.name === name) : undefined;
    if (!("caller" in call) || pass === undefined || tool === undefined)
      throw new Error("bug: the permit has no such step");
    const step: Call = { tool: name, args, via: "step" };
    const take = async (): Promise<Result> => (await this.recheck()) ?? pass(step, exchange);
    const result = await (call.caller.journal?.step(tool, take, args) ?? take());
    this.markSent(sentOf(result));
    return result;
  }

  /** Whether this caller would be allowed a call of an inner tool. */
  wouldAllow(tool: string, args: JsonObject): boolean {
    return "caller" in this.#owner && decide(this.#owner.guard, this.#owner.caller, { tool, args, via: "inner" }).ok;
  }

  /** The definition that any node first saw under this name. `now` is stored, if it is the first. */
  baseline(name: string, now?: string): Promise<string | undefined | Refusal> {
    const { shared } = this.#owner.runtime.services.state;
    return now === undefined ? shared.get(`baseline 1 ${name}`) : shared.first(`baseline 1 ${name}`, now);
  }

  notify(change: Change): void {
    this.#owner.runtime.services.notify(change);
  }

  #dial(endpoint: string, signal: AbortSignal): Promise<Socket | Refusal> {
    return this.#owner.runtime.services.client.connect(endpoint, "allow-loopback", signal);
  }

  #passage(): Passage {
    const call = this.#owner;
    if (!("caller" in call) || !call.caller.exchange) throw new Error("bug: the call did not come through the proxy");
    return { exchange: call.caller.exchange, watch: watchSession.bind(null, call, this.#record.history) };
  }

  #reach<K extends Reach["kind"]>(kind: K, method?: string): Reach & { kind: K } {
    const found = this.#permit.reaches.find(
      (reach) => reach.kind === kind && (!method || ("method" in reach && reach.method === method)),
    );
    if (found === undefined) throw new Error(`bug: the permit names no such ${kind}`);
    return found as Reach & { kind: K };
  }

  async #event<T>(event: Event, given: string | undefined, work: Work<T>): Promise<T | Refusal> {
    const [owner, parent] = [this.#owner, { capability: this, permit: this.#permit, seq: this.#record.seq }];
    const name = given ?? ("caller" in owner ? owner.tool.name : owner.name);
    // A provider ends with the call that waits for it.
    const signal = event.event === "provider" ? ("caller" in owner ? this : owner.cause)?.signal : undefined;
    return (await this.recheck()) ?? passEvent({ ...owner, name, signal }, event, parent, work);
  }
}

/** An event is decided and recorded like a call, and then gets a capability of its own. */
export async function passEvent<T>(
  subject: Subject & Owner,
  event: Event,
  parent: Parent | undefined,
  work: Work<T>,
): Promise<T | Refusal> {
  const { runtime, guard, name, signal } = subject;
  const permit = decideEvent(guard, parent?.permit, event);
  const record = await recordEvent(subject, { event, permit, tool: name, parent: parent?.seq });
  if (isRefusal(permit)) return permit;
  if (!record.ok) return record;
  const lasting: Owner = { runtime, guard, name, signal, behalf: behalfOf(subject, permit), cause: parent?.capability };
  const result = await work(new Capability(permit, record, lasting));
  lasting.cause = undefined;
  record.finish(isRefusal(result) ? result : "ok");
  return result;
}
