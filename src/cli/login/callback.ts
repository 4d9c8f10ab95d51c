import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { blocked, isRefusal, type Refusal } from "../../base/failure.ts";
import { showDuration } from "../../base/limits.ts";
import { withoutBrackets } from "../../base/url.ts";
import { listen } from "../../system/listener.ts";
import { tell } from "../output.ts";

const WAIT_MS = 600_000;
/** The same port each time lets an issuer know the redirect URL, and SSH forward it. */
const USUAL_PORT = 47_821;

/** Where the issuer's answer comes back to. */
export type Callback = {
  readonly redirectUri: string;
  /** The query of the answer with this `state`: from the browser, or pasted. `finish` gives the browser its page. */
  answer<T>(state: string, finish: (query: URLSearchParams) => Promise<T | Refusal>): Promise<T | Refusal>;
  close(): Promise<void>;
};

/** Listens on loopback, at the guardfile's `redirect-url` if it has one. */
export async function openCallback(written: string | undefined): Promise<Callback | Refusal> {
  const { hostname, port, pathname } = new URL(written ?? `http://127.0.0.1:${USUAL_PORT}/callback`);
  let take = (_query: URLSearchParams): Promise<boolean> | undefined => undefined;
  const open = (at: number): ReturnType<typeof listen> =>
    listen(
      {
        host: /^[\d[]/.test(hostname) ? withoutBrackets(hostname) : "127.0.0.1",
        port: at,
      },
      {
        async request({ url = "" }, response) {
          const [path, query] = url.split(/\?(.*)/s);
          const done = path === pathname ? await take(new URLSearchParams(query)) : undefined;
          const text = done
            ? "You are signed in, and can close this page."
            : "You are not signed in. The terminal says more.";
          response
            .writeHead(done ? 200 : 400, { "content-type": "text/plain; charset=utf-8", connection: "close" })
            .end(`${text}\n`);
        },
      },
    );
  const first = await open(Number(port));
  const listener = first.ok || written !== undefined ? first : await open(0);
  if (!listener.ok)
    return blocked(
      "listen.failed",
      `cannot listen on port ${port} (${listener.fault})`,
      "free the port of `redirect-url`",
      { fault: listener.fault },
    );

  const answer: Callback["answer"] = (state, finish) =>
    new Promise((resolve, reject) => {
      const lines = createInterface({ input: process.stdin, terminal: false });
      const late = blocked("login.failed", `nobody signed in within ${showDuration(WAIT_MS)}`, "run the command again");
      const timer = setTimeout(() => end() ?? resolve(late), WAIT_MS);
      const end = (): undefined => {
        take = () => undefined;
        clearTimeout(timer);
        // Closed while it gives a line, a pipe is read on, and would keep remit from ending.
        setImmediate(() => lines.close());
      };
      // Any page can ask this port, so what lacks the state is passed over and ends nothing.
      take = (query) => {
        if (query.get("state") !== state) return undefined;
        end();
        const finished = finish(query);
        finished.then(resolve, reject);
        return finished.then(
          (result) => !isRefusal(result),
          () => false,
        );
      };
      lines.on("line", (line) => {
        const query = /\?([^#\s"']*)/.exec(line)?.[1];
        if (line.trim() !== "" && take(new URLSearchParams(query)) === undefined)
          tell("that is not the address of this login; paste the whole of the one that the browser ends at");
      });
    });
  const close = async (): Promise<void> => {
    // Time for the browser to get its page.
    await Promise.race([listener.drain(), sleep(500, undefined, { ref: false })]);
    await listener.close();
  };
  return { redirectUri: written ?? `http://127.0.0.1:${listener.port}/callback`, answer, close };
}
