import { readFileSync, readlinkSync } from "node:fs";
import { attempt, errorCode } from "./attempt.ts";

/** Where a process id means one thing: this boot of this kernel, in this namespace. Known on Linux only. */
function realm(): string | undefined {
  return attempt(
    () => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim() + readlinkSync("/proc/self/ns/pid"),
  );
}

/** When the process began, which tells it from a later one with the same id. A zombie has no such time. */
function birthOf(pid: string): string | undefined {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields?.[0] === "Z" ? "zombie" : fields?.[19];
}

/** Names a process, so that another can ask whether it still runs. */
export function processName(pid: number): string {
  const birth = birthOf(String(pid));
  return birth === undefined ? "" : `${realm() ?? ""} ${pid} ${birth}`;
}

export const thisProcess = (): string => processName(process.pid);

/** `undefined` where that cannot be known, as for a process on another machine. */
export function stillRuns(name: string): boolean | undefined {
  const [where, pid = "", birth] = name.split(" ");
  if (!where || where !== realm() || !/^[1-9]\d{0,8}$/.test(pid)) return undefined;
  const found = birthOf(pid);
  if (found !== undefined) return found === birth;
  try {
    // Signal 0 sends nothing. It tells a process that is gone from one that /proc hides.
    process.kill(Number(pid), 0);
    return undefined;
  } catch (error) {
    return errorCode(error) === "ESRCH" ? false : undefined;
  }
}
