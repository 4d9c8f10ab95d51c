import { delimiter } from "node:path";
import { isRefusal } from "../../base/failure.ts";
import { isWithin } from "../../base/paths.ts";
import { quoted } from "../../base/text.ts";
import type { ResourcesNeed } from "../../model/sandbox.ts";
import { realPath } from "../../system/files.ts";
import { packagePath } from "../../system/package.ts";
import type { Invocation } from "../../system/process.ts";
import { findProgram, firstBytesOf } from "../../system/programs.ts";
import { runProcess } from "../../system/run.ts";
import { closeAll, linkAt } from "../../system/sandbox/paths.ts";
import { relayed } from "../../system/sandbox/relay.ts";
import { inBubblewrap } from "./bubblewrap.ts";
import type { Ability, Mechanism, Obstacle, Probe, ProbeResult } from "./select.ts";

const SHELL = "/bin/sh";
/** A trial does not depend on what remit's own PATH holds. */
const ENV = { PATH: "/usr/bin:/bin", LC_ALL: "C" };

const PROGRAMS = { bubblewrap: "bwrap", prlimit: "prlimit", unshare: "unshare" } as const;
const PACKAGES = { bubblewrap: "bubblewrap", prlimit: "util-linux", unshare: "util-linux" } as const;
const UPGRADE_BUBBLEWRAP =
  "install bubblewrap 0.10 or later. Ubuntu 22.04 has 0.6: there, take conda-forge's with `micromamba create -p ~/bwrap -c conda-forge bubblewrap`, and put ~/bwrap/bin first on PATH";

/** The steps that let this program make a user namespace, by what the host's settings and its own words say. */
function namespaceFix(program: string, said: string): string {
  const setting = (name: string): string => firstBytesOf(`/proc/sys/${name}`, 16).trim();
  const profile = `printf 'abi <abi/4.0>,\\nprofile remit-sandbox "%s" flags=(unconfined) { userns, }\\n' ${quoted(realPath(program))}`;
  const appArmor = `where AppArmor forbids it, as on Ubuntu 24.04, run: ${profile} | sudo tee /etc/apparmor.d/remit-sandbox && sudo apparmor_parser -r /etc/apparmor.d/remit-sandbox`;
  if (setting("kernel/apparmor_restrict_unprivileged_userns") === "1" || /uid map|RTM_NEWADDR/.test(said))
    return `let it create user namespaces; ${appArmor}`;
  if (setting("user/max_user_namespaces") === "0")
    return "allow user namespaces: sudo sysctl -w user.max_user_namespaces=15000";
  if (setting("kernel/unprivileged_userns_clone") === "0")
    return "allow user namespaces: sudo sysctl -w kernel.unprivileged_userns_clone=1";
  return `let this user create user namespaces: in a container, its seccomp and AppArmor profiles must allow that; ${appArmor}`;
}

// Each trial is a script that does what the mechanism must prevent, and says "held" only if all of it was prevented.
const OWN_NETWORK = 'net=$(readlink /proc/self/ns/net) && [ "$net" != "$1" ]';
const TRIALS = {
  bubblewrap: `${OWN_NETWORK} && [ ! -e /etc/passwd ] && [ -r "$2" ] && ! true 2>/dev/null >>"$2" &&
    while read -r name value; do [ "$name$value" = CapEff:0000000000000000 ] && echo held; done </proc/self/status`,
  unshare: `${OWN_NETWORK} && echo held`,
  prlimit: `[ "$(ulimit -t)" = 7 ] && [ "$(ulimit -f)" != unlimited ] &&
    dd if=/dev/zero of=/dev/null bs=1M count=1 && ! dd if=/dev/zero of=/dev/null bs=64M count=1 && echo held`,
} as const;

function trialOf(name: Mechanism["name"], ability: Ability, program: string): Invocation | undefined {
  const file = realPath(packagePath("package.json"));
  const argv = [SHELL, "-c", TRIALS[name], "sh", linkAt("/proc/self/ns/net") ?? "", file];
  if (name === "unshare") return { argv: withoutNetwork(program, argv), env: ENV };
  if (name === "prlimit")
    return {
      argv: withResourceLimits(program, { memoryBytes: 2 ** 24, cpuSeconds: 7, fileBytes: 2 ** 24 }, argv),
      env: ENV,
    };
  const inner = ability === "egress" ? relayed({ argv, env: ENV }, "trial") : { argv, env: ENV };
  const mounts = [{ path: file, writable: false }];
  const executables = inner.argv.slice(0, 1);
  const trial = inBubblewrap(program, inner, { mounts, masks: [], cwd: "/", executables, network: "none" });
  return isRefusal(trial) ? undefined : trial;
}

async function attempt(name: Mechanism["name"], ability: Ability, program: string): Promise<ProbeResult> {
  const trial = trialOf(name, ability, program);
  const ran = trial && (await runProcess(trial, { timeoutMs: 10_000, maxBytes: 4096 }));
  closeAll(trial?.descriptors ?? []);
  if (ran?.stdout === "held\n") return { program };
  const said = ran?.stderr ?? "";
  if (/(unknown|unrecognized) option/i.test(said)) {
    return {
      reason: `${name} is too old`,
      fix: name === "bubblewrap" ? UPGRADE_BUBBLEWRAP : "install util-linux 2.35 or later",
    };
  }
  if (name !== "prlimit" && /namespace|not permitted|uid map|permission denied/i.test(said))
    return { reason: `${name} may not create namespaces here`, fix: namespaceFix(program, said) };
  if (ability === "egress" && /shared librar/.test(said))
    return {
      reason: "this Node cannot start inside a sandbox",
      fix: "run remit on a Node from nodejs.org or the system",
    };
  return { reason: `${name} did not hold in a trial`, fix: `check that ${PROGRAMS[name]} on PATH is the system's own` };
}

// A mechanism starts outside the sandbox, so a sandbox must not be able to supply it, as in node_modules/.bin.
function findMechanism(name: Mechanism["name"], written: readonly string[]): string | Obstacle {
  const folders = (process.env.PATH ?? "").split(delimiter);
  let passedOver = false;
  for (const folder of folders) {
    const program = findProgram(PROGRAMS[name], folder);
    if (program === undefined) continue;
    const spellings = [program, realPath(folder), realPath(program)];
    if (!spellings.some((path) => written.some((outer) => isWithin(outer, path)))) return program;
    passedOver = true;
  }
  if (!passedOver) return { reason: `${name} is not on PATH`, fix: `install ${PACKAGES[name]}` };
  return { reason: `${name} lies where a sandbox may write`, fix: "narrow the sandbox's write paths" };
}

/**
 * Tries mechanisms on this host, as a call would use them. A program is looked for each time. A trial that held is
 * remembered for that program; one that failed is made again, so that a mended host needs no restart.
 */
export function prober(written: readonly string[] = [], platform: NodeJS.Platform = process.platform): Probe {
  const trials = new Map<string, Promise<ProbeResult>>();
  return async (name, ability) => {
    if (platform !== "linux") {
      const system = { darwin: "macOS", win32: "Windows" }[platform as string] ?? platform;
      const fix = "run remit on Linux, or write prefer to run unconfined";
      return { reason: `there is no sandbox mechanism for ${system} yet`, fix };
    }
    const program = findMechanism(name, written);
    if (typeof program !== "string") return program;
    const key = `${ability === "egress"} ${program}`;
    const trial = trials.get(key) ?? attempt(name, ability, program);
    trials.set(key, trial);
    const measured = await trial;
    if (!("program" in measured)) trials.delete(key);
    return measured;
  };
}

type ResourceLimits = Pick<ResourcesNeed, "memoryBytes" | "cpuSeconds" | "fileBytes">;

/** Memory is bounded as data and not as address space, of which runtimes such as Node reserve gigabytes. */
export function withResourceLimits(prlimit: string, bounds: ResourceLimits, argv: readonly string[]): string[] {
  const limits = { data: bounds.memoryBytes, cpu: bounds.cpuSeconds, fsize: bounds.fileBytes, core: 0 };
  const options = Object.entries(limits).flatMap(([name, most]) => (most === undefined ? [] : [`--${name}=${most}`]));
  return [prlimit, ...options, "--", ...argv];
}

/** The user namespace keeps even root from joining the host's network again. */
export function withoutNetwork(unshare: string, argv: readonly string[]): string[] {
  return [unshare, "--user", "--map-current-user", "--net", "--", ...argv];
}

/** What to do where no sandbox can hold an agent. */
export const agentFix = ({ fix }: Obstacle): string =>
  process.platform === "linux" ? fix : "run the agent in a container, behind `remit serve --proxy`";
