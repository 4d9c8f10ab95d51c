import { gained } from "../../base/alike.ts";
import { listedUpTo } from "../../base/text.ts";
import type { Guard } from "../../model/guard.ts";
import { type AppSource, tokenSourcesOf } from "../../model/token.ts";
import { type Finding, narrower, shown, wider } from "./change.ts";

const appsOf = ({ values }: Guard): AppSource[] => tokenSourcesOf(values).filter((one) => one.kind === "github-app");

function compareApp({ repositories: was }: AppSource, { name, repositories: now }: AppSource): Finding[] {
  const token = `for ${shown(name)} a token`;
  if (now === undefined) return was === undefined ? [] : [wider("scope", `now gets ${token} for every repository`)];
  if (was === undefined) return [narrower("scope", `no longer gets ${token} for every repository`)];
  const [before, after] = [new Set(was), new Set(now)];
  const say = (as: typeof wider, does: string, names: readonly string[]): Finding[] =>
    names.length === 0
      ? []
      : [as("scope", `${does} ${token} for the repository ${listedUpTo(1, names, "and", shown)}`)];
  return [...say(wider, "now gets", gained(before, after)), ...say(narrower, "no longer gets", gained(after, before))];
}

/** The repositories of an app's token bound a tool that no set binds too, such as a search. */
export function compareAppTokens(before: Guard, after: Guard): Finding[] {
  const was = appsOf(before);
  return appsOf(after).flatMap((now) => {
    const namesakes = was.filter(({ name }) => name === now.name).map((old) => compareApp(old, now));
    return namesakes.some(({ length }) => length === 0) ? [] : namesakes.flat();
  });
}
