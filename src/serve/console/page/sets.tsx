import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Members, SetCard } from "../wire.ts";
import { useAnswer } from "./ask.ts";
import { counted, Trouble } from "./parts.tsx";

function summary({ matches, exact, members }: Members, words: string): string {
  const shown = matches > members.length ? `, the first ${members.length} shown` : "";
  if (words === "") return counted(matches, "member") + shown;
  return `${counted(matches, "match", "matches")}${shown}. As typed, it is ${exact ? "a member" : "not a member"}.`;
}

/** The server searches, so that a set of any size costs the page one screenful. */
export function SetSearch({ set, digest }: { set: SetCard; digest: string }): VNode {
  const [words, setWords] = useState("");
  const path = `sets/${encodeURIComponent(set.name)}?${new URLSearchParams({ find: words })}`;
  const { value, error } = useAnswer<Members>(path, undefined, digest);
  return (
    <article class="card">
      <div class="heading">
        <h3>
          <code>{set.name}</code>
        </h3>
        <input
          type="search"
          aria-label={`Search ${set.name}`}
          placeholder={`Search ${counted(set.count, "member")}`}
          maxLength={1000}
          onInput={(event) => setWords(event.currentTarget.value)}
        />
      </div>
      {set.description && <p>{set.description}</p>}
      <Trouble error={error} />
      <ul class="members">
        {value?.members.map((member) => (
          <li key={member}>{member}</li>
        ))}
      </ul>
      <small role="status">{value && summary(value, words)}</small>
    </article>
  );
}
