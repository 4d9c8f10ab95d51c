import { blocked, invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { lazy } from "../../base/lazy.ts";
import { quoted } from "../../base/text.ts";
import { encode } from "../../base/url.ts";
import { loginFor } from "../../decide/logins.ts";
import { notApprover, scopeFor } from "../../decide/roles.ts";
import type { Gate } from "../../gate/types.ts";
import { LOCAL, NOBODY, type Principal } from "../../model/caller.ts";
import type { Callers } from "../../model/roles.ts";
import type { LoginSource } from "../../model/token.ts";
import type { Attempt, Prepared } from "../../secrets/tokens/login.ts";
import type { LoginAccess } from "../../secrets/tokens/types.ts";
import { statusOf } from "../http/reply.ts";
import type { HttpReply, Route, RouteRequest } from "../http/route.ts";
import { AnonymousSteps } from "./anonymous-steps.ts";
import { FlowCookie } from "./flow-cookie.ts";
import type { Verify } from "./verify.ts";

// Signing in from a browser. The company's issuer first says who it is. The person then goes on to the console, or to
// the issuer of a wrap, for a login of their own. No link names a person, so one that is passed on binds nobody else's
// account, and each answer counts only in the browser that began.

/** What discovery and registration gave is used again for this long. */
const PREPARED_MS = 3_600_000;

/** `wrap` is absent on the way to the console. `person` is known once the company's issuer has answered. */
type Flow = Readonly<{ attempt: Attempt; wrap?: string; person?: string }>;

const steps = lazy(() => import("../../secrets/tokens/login.ts"));

function page(status: number, text: string, headers: HttpReply["headers"]): HttpReply {
  return {
    ok: true,
    status,
    body: `${text}\n`,
    headers: { "content-type": "text/plain; charset=utf-8", "referrer-policy": "no-referrer", ...headers },
  };
}

class SignIn {
  readonly #gate: Gate;
  readonly #callers: () => Callers;
  readonly #company: Callers["issuer"];
  readonly #verify: Verify;
  readonly #origin: string;
  readonly #cookie: FlowCookie<Flow>;
  readonly #prepared = new WeakMap<LoginSource, { readonly value: Prepared; readonly until: number }>();
  readonly #anonymous = new AnonymousSteps();

  constructor(gate: Gate, callers: () => Callers, verify: Verify) {
    const { issuer } = callers();
    [this.#gate, this.#callers, this.#company, this.#verify] = [gate, callers, issuer, verify];
    this.#origin = new URL(issuer.resource).origin;
    this.#cookie = new FlowCookie(gate.state, this.#origin);
  }

  /** The wrap is looked up only once the person is known, so that a stranger learns no names. */
  async begin({ request }: RouteRequest, wrap?: string): Promise<HttpReply | Refusal> {
    const prepared =
      this.#kept(this.#company) ??
      this.#anonymous.take(request.socket.remoteAddress) ??
      (await this.#atIssuer(NOBODY, this.#company, (access) => this.#prepare(access, "/sign-in/callback")));
    const scope = scopeFor(this.#callers(), wrap === undefined ? "approver" : "caller");
    return isRefusal(prepared) ? prepared : this.#sendOn(prepared, { wrap: wrap?.slice(0, 256) }, scope);
  }

  async backFromCompany(asked: RouteRequest): Promise<HttpReply | Refusal> {
    const flow = await this.#flowOf(asked, undefined);
    if (isRefusal(flow)) return flow;
    const crowded = this.#anonymous.take(asked.request.socket.remoteAddress);
    if (crowded !== undefined) return crowded;
    const { redeem } = await steps();
    const token = await this.#atIssuer(NOBODY, this.#company, (access) =>
      redeem(access, flow.attempt, new URLSearchParams(asked.query)),
    );
    if (isRefusal(token)) return this.#forgetting(this.#company, token);
    const person = await this.#verify(token.access);
    if (isRefusal(person)) return person;
    if (flow.wrap !== undefined) return this.#toWrap(person, flow.wrap);
    if (!person.approves) return notApprover(person);
    // In the fragment, which a browser sends to no server.
    return page(303, "", {
      location: `${this.#origin}/console#token=${encode(token.access)}`,
      "set-cookie": this.#cookie.cleared,
    });
  }

  async backFromWrap(asked: RouteRequest): Promise<HttpReply | Refusal> {
    const flow = await this.#flowOf(asked, asked.parameter);
    if (isRefusal(flow)) return flow;
    const source = this.#ownLogin(LOCAL, asked.parameter);
    if (isRefusal(source)) return source;
    const [{ finishLogin }, person] = [await steps(), { ...NOBODY, name: flow.person ?? "" }];
    const done = await this.#atIssuer(person, source, (access) =>
      finishLogin(access, flow.attempt, new URLSearchParams(asked.query)),
    );
    if (isRefusal(done)) return this.#forgetting(source, done);
    return page(200, `${person.name} is signed in to ${quoted(source.name)}. You can close this page.`, {
      "set-cookie": this.#cookie.cleared,
    });
  }

  async #toWrap(person: Principal, wrap: string): Promise<HttpReply | Refusal> {
    const source = this.#ownLogin(person, wrap);
    if (isRefusal(source)) return source;
    const { earlierScope } = await steps();
    return this.#atIssuer(person, source, async (access) => {
      // Each issuer has a redirect URL of its own, so that one cannot pass off another's answer as its own.
      const prepared = this.#kept(source) ?? (await this.#prepare(access, `/login/${encode(wrap)}/callback`));
      if (isRefusal(prepared)) return prepared;
      const earlier = await earlierScope(access, prepared);
      return isRefusal(earlier) ? earlier : this.#sendOn(prepared, { wrap, person: person.name }, earlier);
    });
  }

  #ownLogin(person: Principal, wrap: string): LoginSource | Refusal {
    const source = loginFor(this.#gate.guard, person, wrap);
    if (isRefusal(source) || source.perCaller) return source;
    return invalid(
      "login.not-found",
      `all callers share the login of ${quoted(wrap)}`,
      "the operator makes it, with `remit login`",
    );
  }

  /** The flow that this browser began, if it is at this very step. `wrap` is absent for the company's answer. */
  async #flowOf({ request, query }: RouteRequest, wrap: string | undefined): Promise<Flow | Refusal> {
    const flow = await this.#cookie.read(request);
    if (isRefusal(flow)) return flow;
    const isHere = flow !== undefined && (flow.person === undefined ? undefined : flow.wrap) === wrap;
    if (isHere && flow.attempt.state === new URLSearchParams(query).get("state")) return flow;
    return blocked(
      "login.failed",
      "this browser did not begin this sign-in, or took over ten minutes",
      "open remit's own link again, in this browser",
    );
  }

  async #sendOn(
    prepared: Prepared,
    flow: Omit<Flow, "attempt">,
    scope?: readonly string[],
  ): Promise<HttpReply | Refusal> {
    const { url, attempt } = (await steps()).authorize(prepared, scope);
    const cookie = await this.#cookie.holding({ ...flow, attempt });
    return isRefusal(cookie) ? cookie : page(303, "", { location: url, "set-cookie": cookie });
  }

  #kept(source: LoginSource): Prepared | undefined {
    const kept = this.#prepared.get(source);
    return kept !== undefined && Date.now() < kept.until ? kept.value : undefined;
  }

  async #prepare(access: LoginAccess, path: string): Promise<Prepared | Refusal> {
    const value = await (await steps()).prepare(access, this.#origin + path, access.source !== this.#company);
    if (!isRefusal(value)) this.#prepared.set(access.source, { value, until: Date.now() + PREPARED_MS });
    return value;
  }

  /** An issuer that has forgotten remit's client is asked for a new one next time. */
  #forgetting(source: LoginSource, refusal: Refusal): Refusal {
    if (refusal.error.details.error === "invalid_client") this.#prepared.delete(source);
    return refusal;
  }

  #atIssuer<T>(
    principal: Principal,
    source: LoginSource,
    work: (access: LoginAccess) => Promise<T | Refusal>,
  ): Promise<T | Refusal> {
    return this.#gate.withIssuer({ principal, surface: "api" }, { event: "login", source }, (access) =>
      work({ ...access, source }),
    );
  }
}

export function signInRoutes(gate: Gate, callers: () => Callers, verify: Verify): Route[] {
  const signIn = new SignIn(gate, callers, verify);
  const route = (path: string, step: (asked: RouteRequest) => Promise<HttpReply | Refusal>): Route => ({
    method: "GET",
    path,
    access: "open",
    async answer(asked) {
      const reply = await step(asked);
      if (reply.ok) return reply;
      // A person reads this, and a 401 would only have the browser ask for a password.
      const { message, hint } = gate.redactor.json(reply.error);
      return page(Math.max(statusOf(reply.error), 403), `You are not signed in: ${message}.\nTo go on: ${hint}.`, {});
    },
  });
  return [
    route("/sign-in", (asked) => signIn.begin(asked)),
    route("/sign-in/callback", (asked) => signIn.backFromCompany(asked)),
    route("/login/{wrap}", (asked) => signIn.begin(asked, asked.parameter)),
    route("/login/{wrap}/callback", (asked) => signIn.backFromWrap(asked)),
  ];
}
