import { join } from "node:path";
import { invalid, type Refusal } from "../base/failure.ts";
import { stateLocation } from "../state/location.ts";
import { openState, type State } from "../state/state.ts";
import { readWhole } from "../system/files.ts";
import { fail } from "./output.ts";

/** Opens the state for one command, reports the refusal that `use` gives, and closes it. */
export async function usingState(
  option: string | undefined,
  use: (state: State) => Promise<Refusal | undefined>,
): Promise<void> {
  const state = openState(stateLocation(option));
  try {
    const refusal = await use(state);
    if (refusal !== undefined) fail(refusal);
  } finally {
    await state.close();
  }
}

/** A mistyped folder must not pass for an empty log, nor be made by a command that only looks. */
export function missingState({ location }: State): Refusal | undefined {
  if (location.postgres !== undefined || readWhole(join(location.folder, "state.db"), 0) !== "missing")
    return undefined;
  return invalid("state.missing", "there is no state in that folder", "check --state; the first call makes the state");
}
