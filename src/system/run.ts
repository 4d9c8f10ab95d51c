import type { Readable } from "node:stream";
import { type Exit, type Invocation, startProcess } from "./process.ts";

export type Bounds = {
  readonly timeoutMs: number;
  /** For each stream. */
  readonly maxBytes: number;
  /** Past `maxBytes` the program is ended, unless it is to run on with only the end of its output kept. */
  readonly keep?: "tail";
  readonly signal?: AbortSignal;
  /** Without it, stdin is empty. */
  readonly input?: string | Uint8Array;
  /** The program reads remit's own stdin. Never set where that carries a protocol. */
  readonly sharesStdin?: boolean;
};

export type ProcessResult = Exit & {
  readonly stdout: string;
  readonly stderr: string;
  /** Exactly what the program wrote to stdout, for output that is not text. */
  readonly bytes: Uint8Array;
  /** Output went past `maxBytes`. */
  readonly cut: boolean;
};

/** How long a process that left the group may hold the pipes open after the program has ended. */
const LINGER_MS = 200;

function collect(stream: Readable | null | undefined, bounds: Bounds, overflow: () => void): Promise<Buffer> {
  const { maxBytes, keep } = bounds;
  const chunks: Buffer[] = [];
  let size = 0;
  return new Promise((resolve) => {
    if (!stream) return resolve(Buffer.alloc(0));
    stream.on("error", () => {});
    stream.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size <= maxBytes) return;
      overflow();
      if (keep === undefined) stream.destroy();
      else while (size - (chunks[0]?.length ?? 0) >= maxBytes && chunks.length > 1) size -= chunks.shift()?.length ?? 0;
    });
    stream.on("close", () => {
      const all = Buffer.concat(chunks);
      resolve(keep === undefined ? all.subarray(0, maxBytes) : all.subarray(Math.max(0, all.length - maxBytes)));
    });
  });
}

/** Runs a program to its end, within bounds. Nothing in its process group outlives the call. */
export async function runProcess(program: Invocation, bounds: Bounds): Promise<ProcessResult> {
  const { signal, input, timeoutMs, keep } = bounds;
  const nothing = { stdout: "", stderr: "", bytes: new Uint8Array(), cut: false };
  if (signal?.aborted) return { status: "signal", exitCode: null, cause: "SIGKILL", ...nothing };
  const stdin = bounds.sharesStdin ? "inherit" : input === undefined ? "ignore" : "pipe";
  const { child, ended, end } = startProcess(program, [stdin, "pipe", "pipe"]);
  let cut = false;
  let late = false;
  const stop = (): void => end();
  const overflow = (): void => {
    cut = true;
    if (keep === undefined) stop();
  };
  const outputs = Promise.all([collect(child?.stdout, bounds, overflow), collect(child?.stderr, bounds, overflow)]);
  child?.stdin?.on("error", () => {}).end(input);
  const deadline = setTimeout(() => {
    late = true;
    stop();
  }, timeoutMs);
  signal?.addEventListener("abort", stop);

  const ending = await ended;
  clearTimeout(deadline);
  signal?.removeEventListener("abort", stop);
  const release = (): void => {
    child?.stdout?.destroy();
    child?.stderr?.destroy();
  };
  // The immediate lets what is already in the pipes be read first, however late the timer fired.
  const linger = setTimeout(setImmediate, LINGER_MS, release);
  const [bytes, errors] = await outputs;
  clearTimeout(linger);
  // Decoding as a stream holds back a character that the cap cut in two.
  const decode = (output: Buffer): string =>
    new TextDecoder("utf-8", { ignoreBOM: true }).decode(output, { stream: cut });
  const status = late ? "timeout" : ending.status;
  return { ...ending, status, stdout: decode(bytes), stderr: decode(errors), bytes, cut };
}

/** Time to restore the terminal. */
const GRACE_MS = 2000;

/** Runs a program on remit's own stdin, stdout and stderr, for as long as it likes. */
export async function runAttached(program: Invocation, signal: AbortSignal | undefined): Promise<ProcessResult> {
  const { ended, end } = startProcess(program, "inherit");
  const stop = (): void => end(GRACE_MS);
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  const ending = await ended;
  signal?.removeEventListener("abort", stop);
  return { ...ending, stdout: "", stderr: "", bytes: new Uint8Array(), cut: false };
}
