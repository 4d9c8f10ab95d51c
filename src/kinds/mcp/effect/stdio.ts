import { failed, isRefusal, type Refusal } from "../../../base/failure.ts";
import { isObject, parseJson, stringifyJson } from "../../../base/json.ts";
import { MESSAGE_BYTES } from "../../../base/limits.ts";
import { cutText, quoted } from "../../../base/text.ts";
import type { Means } from "../../../gate/capability/index.ts";
import type { Confined } from "../../../programs/sandbox/confine.ts";
import { Lines } from "../../../system/lines.ts";
import { type Exit, type Invocation, startProcess } from "../../../system/process.ts";
import { idAtEdge } from "../protocol.ts";
import type { StdioServer, Upstream } from "../types.ts";
import { MAY_HAVE_RUN, type Receiver, type Transport, tooLarge } from "./transport.ts";

const GRACE_MS = 400;
const LOG_LINE_BYTES = 2048;
const MAX_UNREAD = 16 * MESSAGE_BYTES;

async function programOf(name: string, server: StdioServer, means: Means): Promise<Confined | Refusal> {
  const env: Record<string, string> = {};
  for (const key of server.passEnv) if (typeof process.env[key] === "string") env[key] = process.env[key];
  for (const [key, value] of server.env) {
    const text = await means.fill([value]);
    if (isRefusal(text)) return text;
    env[key] = text;
  }
  const program: Invocation = { argv: server.argv, cwd: server.cwd, env };
  if (server.sandbox === undefined) return { program, coverage: {}, release: () => {}, recheck: async () => undefined };
  return (await import("../../../programs/sandbox/confine.ts")).confine(program, server.sandbox, means, name);
}

function whyEnded(name: string, { status, exitCode, cause }: Exit): Refusal {
  if (status === "launch-failed") {
    const hint = "check its command and cwd, and that the program is on PATH";
    return failed("upstream.cannot-start", `the upstream ${quoted(name)} could not be started (${cause})`, hint, {
      cause,
    });
  }
  const message = `the upstream ${quoted(name)} ended (${cause ?? `exit code ${exitCode}`})`;
  return failed("upstream.ended", message, `${MAY_HAVE_RUN}; the operator's log has what it said`);
}

/** Starts a server, and speaks to it in lines. */
export async function openStdio(
  upstream: Upstream,
  server: StdioServer,
  means: Means,
  to: Receiver,
): Promise<Transport | Refusal> {
  const confined = await programOf(upstream.name, server, means);
  if (isRefusal(confined)) return confined;
  const { name, limits } = upstream;
  const { child, ended, end } = startProcess(confined.program, "pipe");
  const say = (line: string): void => {
    if (line.trim() !== "")
      means.log("info", cutText(means.redactor.text(line.trimEnd()), LOG_LINE_BYTES), { upstream: name });
  };
  const messages = new Lines(limits.bodyBytes, {
    tooLong: (head, tail) => to.failed(parseJson(idAtEdge(head, tail) ?? ""), tooLarge(limits.bodyBytes)),
    line(text) {
      const message = parseJson(text);
      // A banner, or any other stray line, is no reason to give up.
      if (isObject(message) && message.jsonrpc === "2.0") to.message(message);
      else say(text);
    },
  });
  const remarks = new Lines(64 * 1024, { line: say, tooLong: () => say("(a line too long to log)") });
  child?.stdin?.on("error", () => {});
  child?.stdout?.on("data", (chunk: Buffer) => messages.push(chunk));
  child?.stderr?.on("data", (chunk: Buffer) => remarks.push(chunk)).on("end", () => remarks.end());
  const drained = new Promise((resolve) => child?.on("close", resolve));

  const gone = ended.then(async (ending) => {
    // Its last reply may still be in the pipe; but a process that escaped the group could hold that open for good.
    await Promise.race([drained, new Promise((resolve) => setTimeout(resolve, 100))]);
    for (const stream of child?.stdio ?? []) stream?.destroy();
    to.closed(whyEnded(name, ending));
    await confined.release();
  });
  return {
    streams: false,
    coverage: confined.coverage,
    recheck: (now) => confined.recheck(now),
    send(message) {
      // Calls that were recorded together leave in one write.
      child?.stdin?.cork();
      process.nextTick(() => child?.stdin?.uncork());
      child?.stdin?.write(`${stringifyJson(message)}\n`);
      if ((child?.stdin?.writableLength ?? 0) > MAX_UNREAD) end();
    },
    close() {
      child?.stdin?.end();
      end(GRACE_MS);
      return gone;
    },
  };
}
