import { jsonReply, type Outcome } from "../../../../model/outcome.ts";
import { FLUSH, pktLine } from "../../../git-remote/policy/protocol.ts";
import type { Remote } from "../../types.ts";
import { type Advertised, agreed, badReply, bandOf, commitsAmong, Origin, readList, shallowLines } from "./remote.ts";
import { stop, type WritableRepository } from "./repository.ts";

/** How many of the newest local commits the server is told of, so that it leaves out what they hold. */
const MAX_HAVES = 500;
const [HEADS, TRACKING] = ["refs/heads/", "refs/remotes/origin/"];

const foldersOf = (ref: string): string[] => [...ref.matchAll(/\//g)].map(({ index }) => ref.slice(0, index));

async function download(
  repository: WritableRepository,
  origin: Origin,
  said: Advertised,
  wants: readonly string[],
  common: Iterable<string>,
): Promise<void> {
  const capabilities = agreed(said, "side-band-64k", "ofs-delta", "no-progress");
  if (!capabilities.includes("side-band-64k")) stop(badReply("does not offer side-band-64k"));
  const recent = await repository.line(["rev-list", `--max-count=${MAX_HAVES}`, "--remotes", "--branches"]);
  const haves = new Set([...common, ...recent.split("\n").filter(Boolean)]);
  const first = [
    ...wants.map((id, at) => `want ${id}${at === 0 ? ` ${capabilities.join(" ")}` : ""}`),
    ...shallowLines(repository),
  ];
  const frame = (lines: readonly string[]): string => lines.map((line) => pktLine(`${line}\n`)).join("");
  const body = frame(first) + FLUSH + frame([...[...haves].map((id) => `have ${id}`), "done"]);
  const { lines } = readList(await origin.request("fetch", { advertise: false }, Buffer.from(body)));
  const pack = bandOf(lines, 1);
  if (pack.length === 0 || lines.some(([band]) => band === 3)) stop(badReply("has no whole pack"));
  await repository.run(["index-pack", "--stdin"], pack);
}

/** Moves only `origin/NAME`: no local branch, no tag and no file. */
export async function fetchOrigin(repository: WritableRepository, remotes: readonly Remote[]): Promise<Outcome> {
  const origin = new Origin(repository, remotes);
  const said = await origin.advertised("fetch");
  const listing = await repository.line(["for-each-ref", "--format=%(refname) %(objectname)", TRACKING]);
  const tracked = new Map(listing.split("\n").map((line) => line.split(" ") as [string, string]));
  const heads = [...said.refs].flatMap(([ref, id]) =>
    ref.startsWith(HEADS) && ref !== `${HEADS}HEAD` ? [{ name: ref.slice(HEADS.length), id }] : [],
  );
  const moved = heads.filter(({ name, id }) => tracked.get(TRACKING + name) !== id);
  if (moved.length === 0) return jsonReply({ updated: [] });
  const common = await commitsAmong(
    repository,
    heads.map(({ id }) => id),
  );
  const wants = [...new Set(moved.map(({ id }) => id))].filter((id) => !common.has(id));
  if (wants.length > 0) await download(repository, origin, said, wants, common);
  // No ref may point at history that is not all there.
  await repository.run(
    ["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"],
    moved.map(({ id }) => `${id}\n`).join(""),
  );
  // `fix` and `fix/a` cannot both be refs, so the one that origin no longer has must go first.
  const refs = new Set(moved.map(({ name }) => TRACKING + name));
  const folders = new Set([...refs].flatMap(foldersOf));
  const stale = [...tracked.keys()].filter((ref) => folders.has(ref) || foldersOf(ref).some((one) => refs.has(one)));
  if (stale.length > 0)
    await repository.run(["update-ref", "--stdin"], stale.map((ref) => `option no-deref\ndelete ${ref}\n`).join(""));
  const updates = moved.map(({ name, id }) => `option no-deref\nupdate ${TRACKING}${name} ${id}\n`);
  await repository.run(["update-ref", "-m", "fetch", "--stdin"], updates.join(""));
  return jsonReply({ updated: moved.map(({ name, id }) => ({ branch: `origin/${name}`, commit: id })) });
}
