import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { counted, decodeText } from "../../base/text.ts";
import {
  type Checkpoint,
  checkpointProblem,
  fingerprintOf,
  isPassedOver,
  parseCheckpoints,
  parseKey,
  signHead,
} from "../../state/audit/checkpoint.ts";
import { CopyCheck } from "../../state/audit/copy.ts";
import type { OnHash, Verification } from "../../state/audit/verify.ts";
import type { State } from "../../state/state.ts";
import { errorCode } from "../../system/attempt.ts";
import { chunksOf } from "../../system/files.ts";
import { Lines } from "../../system/lines.ts";
import { missingState } from "../load.ts";
import { readOptionFile, unreadableFile } from "../option-file.ts";
import { print, printJson, sayNo, tell } from "../output.ts";
import { ocsfCheck } from "./ocsf.ts";

export type VerifyOptions = Readonly<{
  json?: boolean;
  head?: string;
  copy?: string;
  checkpoint?: string;
  key?: string;
}>;

const FILE_BYTES = 64 * 1024 * 1024;
const LINE_BYTES = 1024 * 1024;

function readAs<T>(file: string, option: string, parse: (text: string) => T | Refusal): T | Refusal {
  const bytes = readOptionFile(option, file, FILE_BYTES, "check its name");
  return isRefusal(bytes) ? bytes : parse(decodeText(bytes) ?? "");
}

export function report(
  verdict: Verification,
  { json, copy }: VerifyOptions,
  checkpoints: readonly Checkpoint[] = [],
): undefined {
  const { intact, records, head, pruned, problem } = verdict;
  const [newest, signers] = [checkpoints[0], [...new Set(checkpoints.map(fingerprintOf))]];
  const gone = checkpoints.find((one) => isPassedOver(one, verdict));
  const checkpoint =
    intact && newest ? { seq: newest.seq, time: newest.time, signers, passed_over_through: gone?.time } : undefined;
  if (!intact) sayNo();
  if (json) return void printJson({ ok: intact, records, head, pruned_through: pruned, problem, checkpoint });
  if (!intact)
    return void print(
      `broken: ${problem}${newest ? "" : `\n${counted(records, "record")} before that can be trusted`}`,
    );
  const start = pruned ? `, ${copy === undefined ? "pruned through" : "beginning after"} entry ${pruned}` : "";
  print(`intact: ${counted(records, "record")}${start}\nhead ${head}`);
  if (checkpoint)
    print(`unchanged through entry ${checkpoint.seq} since ${checkpoint.time}, signed by ${signers.join(", ")}`);
  if (gone) print(`passed over, as their entries are gone: the checkpoints up to that of ${gone.time}`);
}

async function checkCopy(file: string, head: string | undefined, onHash: OnHash): Promise<Verification | Refusal> {
  const check = new CopyCheck({ head, onHash, agrees: ocsfCheck() });
  const lines = new Lines(LINE_BYTES, { line: (text) => check.add(text), tooLong: () => check.add("…") });
  try {
    for await (const chunk of file === "-" ? process.stdin : chunksOf(file)) {
      lines.push(chunk);
      if (check.isBroken) break;
    }
  } catch (error) {
    return unreadableFile("--copy", errorCode(error), "check its name");
  }
  lines.end();
  return check.end();
}

export async function verify(state: State, options: VerifyOptions): Promise<Refusal | undefined> {
  const { head, copy, checkpoint, key } = options;
  if (key !== undefined && checkpoint === undefined)
    return invalid("usage.invalid", "--key says who must have signed a checkpoint", "add --checkpoint FILE");
  const checkpoints = checkpoint === undefined ? [] : readAs(checkpoint, "--checkpoint", parseCheckpoints);
  if (isRefusal(checkpoints)) return checkpoints;
  const signer = key === undefined ? undefined : readAs(key, "--key", (pem) => parseKey(pem, "public"));
  if (isRefusal(signer)) return signer;
  const hashes = new Map<number, string | undefined>(checkpoints.map(({ seq }) => [seq, undefined]));
  const onHash: OnHash = (seq, hash) => void (hashes.has(seq) && hashes.set(seq, hash));
  const verdict = await (copy === undefined
    ? (missingState(state) ?? state.audit.verify({ head, onHash }))
    : checkCopy(copy, head, onHash));
  if (isRefusal(verdict)) return verdict;
  const problem = verdict.problem ?? checkpointProblem(checkpoints, verdict, hashes, signer);
  report({ ...verdict, intact: problem === undefined, problem }, options, checkpoints);
  if (problem === undefined && checkpoint !== undefined && signer === undefined)
    tell("note: anyone can sign a checkpoint. Add --key with the signer's public key, unless that file was kept safe");
  return undefined;
}

/** Signs the head of a chain that holds. */
export async function makeCheckpoint(state: State, keyFile: string): Promise<Refusal | undefined> {
  const key = readAs(keyFile, "--key", (pem) => parseKey(pem, "private"));
  if (isRefusal(key)) return key;
  const verdict = missingState(state) ?? (await state.audit.verify());
  if (isRefusal(verdict)) return verdict;
  if (verdict.intact) return void print(JSON.stringify(signHead({ seq: verdict.seq, hash: verdict.head }, key)));
  tell(`Nothing was signed, as the chain is broken: ${verdict.problem}`);
  return sayNo();
}
