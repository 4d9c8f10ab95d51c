import { place } from "../../base/problem.ts";
import { checkClass, classOfEndpoint } from "../../decide/addresses.ts";
import { claimantsOf, openedOrigins, proxiedTools, tunnelEndpoints } from "../../decide/proxied.ts";
import { gitRequest } from "../../kinds/git-remote/review.ts";
import { spelledBase } from "../../kinds/http/review/endpoint.ts";
import { ROUTE_METHODS } from "../../kinds/http/types.ts";
import { type Remedy, reviewerOf } from "../../kinds/reviewers.ts";
import { goesAround } from "../../kinds/tunnel/policy.ts";
import { everyTool, type Guard } from "../../model/guard.ts";
import type { RawRequest } from "../../model/raw.ts";
import { endpointOfOrigin } from "../../model/sandbox.ts";
import type { Tool } from "../../model/tool.ts";
import { presetOf } from "../agent.ts";
import { decideRequest, requestOf } from "../calls/requests.ts";
import { hasCredential } from "../facts.ts";
import { freeName } from "../free-name.ts";
import { kdlString, plainWord } from "../kdl.ts";
import { isWhole } from "./usage.ts";

/** What a path template takes as itself. With anything else the agent could choose a wider line than its request. */
const LITERAL_PATH = /^(\/[\w!$&'()+,.:=@~%-]*)+$/;

/** Gives names that the guard does not have, each once, so that all the lines can be pasted together. */
export function namer(guard: Guard): (wanted: string) => string {
  const taken = [...everyTool(guard).map(({ name }) => name), ...guard.denials.keys()];
  return (wanted) => {
    // A wrap may put a prefix before it, and a `git-remote` an operation after it.
    const name = freeName(wanted, (tried) => taken.some((one) => one.includes(tried)));
    taken.push(name);
    return name;
  };
}

function forTunnel(guard: Guard, endpoint: string): Remedy {
  if (openedOrigins(guard).some((origin) => goesAround(endpoint, origin)))
    return { advice: "this host has grants, which a tunnel would go around; a wrap for that port could have a route" };
  const advice = "at the top of the file; a tunnel is not looked into, so for HTTPS a wrap with a route is tighter";
  return { line: `agent { allow ${kdlString(endpoint)}; }`, advice };
}

/** A tool whose wrap can take a line for this path. A preset cannot be edited, and a passed login serves routes only. */
function neighbour(guard: Guard, tools: readonly Tool[], path: string): { tool: Tool; below: string } | undefined {
  const open = tools.filter(
    (tool) => tool.trusted && !presetOf(guard, tool) && !reviewerOf(tool).flows(tool).assumed?.length,
  );
  const fitting = open.flatMap((tool) => {
    const base = spelledBase(tool)?.path;
    return base !== undefined && path.startsWith(`${base}/`) ? { tool, below: path.slice(base.length) } : [];
  });
  return fitting.sort((a, b) => a.below.length - b.below.length)[0];
}

function forHttp(guard: Guard, request: RawRequest, nameFor: (wanted: string) => string): Remedy {
  const { origin, method } = request;
  const tools = proxiedTools(guard).get(origin) ?? [];
  const git = gitRequest(tools, request);
  if (git?.remote && git.line) return { line: git.line, advice: `inside the git-remote at ${place(git.remote)}` };
  const [claimant] = claimantsOf(guard, request);
  if (claimant !== undefined)
    return {
      advice: `only ${claimant.tool.name} may decide this request, and does not take it from this caller or as it is spelt`,
    };
  const path = git?.repository ?? request.path;
  if (!ROUTE_METHODS.includes(method) || !LITERAL_PATH.test(path))
    return { advice: "no line can name this request alone; write a route with a {name} in its path" };
  if (tunnelEndpoints(guard).some((endpoint) => goesAround(endpoint, origin)))
    return { advice: "this host has a tunnel, and so can have no grants" };
  const beside = neighbour(guard, tools, path);
  const word = plainWord(path.split("/").findLast(Boolean) ?? "", "root").replaceAll("-", "_");
  const name = kdlString(nameFor(`${git ? "git" : method.toLowerCase()}_${word}`));
  const pathLine = `path ${kdlString(beside?.below ?? path)}`;
  const node = git
    ? `git-remote { name ${name}; ${pathLine}; ${git.line}; }`
    : `route ${name} { method ${kdlString(method)}; ${pathLine}; }`;
  const caveat = git ? "" : "; a route's query and body are not judged, as those of a `can` grant are";
  if (beside === undefined) {
    const line = `wrap ${name} { base-url ${kdlString(origin)}; auth "none"; ${node}; }`;
    return { line, advice: `at the top of the file${caveat}` };
  }
  const credential = hasCredential(beside.tool) ? ", whose credential it then gets" : "";
  return { line: node, advice: `beside ${place(beside.tool.at)}${credential}${caveat}` };
}

/** For a request at the proxy that was no tool's. The agent chose all of `target`. */
export function forRequest(guard: Guard, target: string | undefined, nameFor: (wanted: string) => string): Remedy {
  const [method = "", address = ""] = target?.split(" ") ?? [];
  const request = isWhole(target) ? requestOf(method, address) : undefined;
  if (request === undefined) return { advice: "the log does not have this request as it was sent" };
  if (decideRequest(guard, request).ok) return { advice: "the guardfile has changed since" };
  const found = classOfEndpoint(method === "CONNECT" ? request.origin : endpointOfOrigin(request.origin));
  if (found && checkClass(found, "allow-loopback"))
    return { advice: "no line of a guardfile would allow this address" };
  return method === "CONNECT" ? forTunnel(guard, request.origin) : forHttp(guard, request, nameFor);
}
