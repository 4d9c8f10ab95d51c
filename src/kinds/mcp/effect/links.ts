import type { Refusal } from "../../../base/failure.ts";
import { capped } from "../../../base/limits.ts";
import type { Means } from "../../../gate/capability/index.ts";
import type { Guard } from "../../../model/guard.ts";
import { mayNotReach, withCredential } from "../policy/index.ts";
import type { Upstream } from "../types.ts";
import { Supervisor } from "./supervisor.ts";

/** The links of one gate, by the key of their upstream. */
class Links {
  readonly #links = new Map<string, Supervisor>();
  readonly #retired = new Set<Supervisor>();

  find({ key }: Upstream): Supervisor | undefined {
    return this.#links.get(key);
  }

  /** The only way to a link, and so to a process or a connection: the profile's ceiling is checked first. */
  open(upstream: Upstream, means: Means): Supervisor | Refusal {
    const { guard } = means;
    const limits = capped(upstream.limits, guard.profile.limits);
    const refusal = mayNotReach(guard, upstream);
    if (refusal !== undefined) return refusal;
    const link = this.find(upstream) ?? new Supervisor({ ...withCredential(upstream, guard.profile), limits }, means);
    this.#links.set(upstream.key, link);
    return link;
  }

  /** After a reload, ends the upstreams that are gone, once their calls in flight have had their time. */
  retain({ upstreams }: Guard): void {
    for (const [key, link] of this.#links) {
      if (upstreams.some((upstream) => upstream.key === key)) continue;
      this.#links.delete(key);
      this.#retired.add(link);
      void link.closeWhenIdle().then(() => this.#retired.delete(link));
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#links.values(), ...this.#retired].map((link) => link.close()));
  }
}

export function linksOf({ keep }: Pick<Means, "keep">): Links {
  return keep("upstream links", () => new Links());
}
