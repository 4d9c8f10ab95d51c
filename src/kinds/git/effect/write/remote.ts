import { Writable } from "node:stream";
import { blocked, failed, type Refusal } from "../../../../base/failure.ts";
import type { JsonObject } from "../../../../base/json.ts";
import { showSize } from "../../../../base/limits.ts";
import { namesIn } from "../../../../base/path-template.ts";
import { listed } from "../../../../base/text.ts";
import type { ProxyExchange } from "../../../../gate/call.ts";
import { inParent } from "../../../../system/scoped-files.ts";
import { valuesInPath } from "../../../git-remote/policy/index.ts";
import { checkRefName, splitHead } from "../../../git-remote/policy/protocol.ts";
import type { GitOperation } from "../../../git-remote/types.ts";
import type { Remote } from "../../types.ts";
import { or, stop, type WritableRepository } from "./repository.ts";

// remit speaks git's protocol itself, in its first version, and each request is a step through the gate.

const URL_FORM = /^(?<scheme>[a-z+]+):\/\/(?:[^/]*@)?(?<host>\[[^\]]+\]|[^:/]+)(?::\d+)?(?<path>\/.*)$/i;
const SSH_FORM = /^(?:[^@/:]+@)?(?<host>[^:/]+):\/?(?<path>.*)$/;

export const badReply = (why: string): Refusal =>
  failed("http.broken-reply", `the git server's reply ${why}`, "check that the git-remote's path is a repository");

/** The pkt-lines of one list, and the bytes after it. */
export function readList(bytes: Uint8Array): { lines: Buffer[]; rest: Uint8Array } {
  const head = splitHead(bytes, 0xffff);
  if (typeof head !== "object") return stop(badReply("is not in git's protocol"));
  return {
    lines: head.lines.map((line) => Buffer.from(line.buffer, line.byteOffset, line.length)),
    rest: bytes.subarray(head.length),
  };
}

/** The repository's `origin` says which repository is meant. Whether it may be reached is for the gate. */
function choose(repository: WritableRepository, remotes: readonly Remote[]): { remote: Remote; values: JsonObject } {
  const url = repository.setting("remote.origin.url");
  const { scheme = "ssh", host = "", path = "" } = (URL_FORM.exec(url ?? "") ?? SSH_FORM.exec(url ?? ""))?.groups ?? {};
  const fitting = remotes.flatMap((remote) => {
    const isFixed = url === undefined && namesIn(remote.template).length === 0;
    const values = isFixed ? {} : valuesInPath(remote.template, `/${path.replace(/^\/|\/$/g, "")}`);
    return values === undefined ? [] : [{ remote, values }];
  });
  const isHttp = /^https?$/i.test(scheme) && URL.canParse(url ?? "");
  const sameHost = fitting.filter(({ remote: { origin } }) =>
    isHttp ? origin === new URL(url ?? "").origin : new URL(origin).hostname === host.toLowerCase(),
  );
  // In SSH form the host may be an alias.
  const [first] = sameHost.length > 0 ? sameHost : !isHttp && fitting.length === 1 ? fitting : [];
  if (first !== undefined) return first;
  const granted = listed(
    remotes.map(({ origin, template }) => origin + template),
    "or",
  );
  const why =
    url === undefined
      ? "the repository has no remote named origin"
      : "the repository's origin is no git-remote of the guardfile";
  return stop(blocked("git.no-remote", why, `ask a person to point origin at ${granted}`));
}

/** What a server says first: its refs with their ids, and what it can do. */
export type Advertised = { readonly refs: ReadonlyMap<string, string>; readonly capabilities: readonly string[] };

/** The repository's `origin`, through one `git-remote`. */
export class Origin {
  readonly #repository: WritableRepository;
  readonly #remote: Remote;
  readonly #values: JsonObject;

  constructor(repository: WritableRepository, remotes: readonly Remote[]) {
    this.#repository = repository;
    ({ remote: this.#remote, values: this.#values } = choose(repository, remotes));
  }

  /** Takes one request through the gate, and gives the body of its reply. */
  async request(operation: GitOperation, args: JsonObject, body = new Uint8Array()): Promise<Buffer> {
    const { capability } = this.#repository;
    const { bodyBytes, timeoutMs } = capability.limits;
    const [chunks, giveUp] = [[] as Buffer[], new AbortController()];
    let size = 0;
    const sink = new Writable({
      write(chunk: Buffer, _encoding, done) {
        size += chunk.length;
        if (size <= bodyBytes) chunks.push(chunk);
        else
          giveUp.abort(
            failed(
              "http.too-large",
              `the git server sent more than ${showSize(bodyBytes)}`,
              "raise body-bytes in `limits`",
            ),
          );
        done();
      },
    });

    const exchange: ProxyExchange = {
      headers: { "user-agent": "git/remit" },
      start: body,
      respond: () => sink,
      join: () => Promise.reject(new Error("bug: git opens no tunnel")),
      bound: { timeoutMs, signal: giveUp.signal },
    };
    const result = await capability.step(this.#remote.tools[operation] ?? "", { ...this.#values, ...args }, exchange);
    or(giveUp.signal.aborted ? giveUp.signal.reason : result);
    return Buffer.concat(chunks);
  }

  async advertised(operation: "fetch" | "refs"): Promise<Advertised> {
    const first = readList(await this.request(operation, { advertise: true }));
    const { lines } = first.lines[0]?.toString().startsWith("# service=") ? readList(first.rest) : first;
    const parts = lines.map((line) => line.toString().trimEnd().split("\0"));
    const refs = parts.flatMap(([line = ""]): [string, string][] => {
      const [, id, ref] = /^([\da-f]{40}|[\da-f]{64}) (refs\/\S+)$/.exec(line) ?? [];
      return id === undefined || ref === undefined || checkRefName(ref) ? [] : [[ref, id]];
    });
    return { refs: new Map(refs), capabilities: parts[0]?.[1]?.split(" ") ?? [] };
  }
}

/** Those of `wanted` that the server has, and its hash. */
export const agreed = ({ capabilities }: Advertised, ...wanted: string[]): string[] =>
  capabilities.filter((one) => wanted.includes(one) || /^object-format=\w+$/.test(one));

/** Those of `ids` that are commits of this repository. */
export async function commitsAmong(repository: WritableRepository, ids: Iterable<string>): Promise<Set<string>> {
  const found = await repository.run(["cat-file", "--batch-check"], [...new Set(ids)].map((id) => `${id}\n`).join(""));
  return new Set([...found.stdout.matchAll(/^(\w+) commit /gm)].map(([, id = ""]) => id));
}

/** The commits at which a shallow clone ends, as lines of the protocol. */
export function shallowLines({ session }: WritableRepository): string[] {
  const list = inParent(session.commonDir, "shallow", (folder, name) => folder.read(name, 1024 * 1024));
  return typeof list === "string"
    ? []
    : (list.bytes.toString().match(/^[\da-f]{40,64}$/gm) ?? []).map((id) => `shallow ${id}`);
}

/** What came on one side band: 1 is the data, 2 progress, and 3 an error. */
export const bandOf = (lines: readonly Buffer[], band: 1 | 2 | 3): Buffer =>
  Buffer.concat(lines.filter(([first]) => first === band).map((line) => line.subarray(1)));
