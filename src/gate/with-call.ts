import type { Gate } from "./types.ts";

/** The same gate, through every reload, but its calls go through `call` first. */
export const withCall = (gate: Gate, call: Gate["call"]): Gate => Object.create(gate, { call: { value: call } });
