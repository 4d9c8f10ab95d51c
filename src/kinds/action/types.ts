import type { Glob } from "../../base/glob.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import type { Span } from "../../base/problem.ts";

/** Where one argument of a step comes from. */
export type StepValue =
  | { readonly from: "literal"; readonly value: Json }
  /** `$name`. An optional input that was not supplied leaves the argument out. */
  | { readonly from: "input"; readonly name: string }
  /** `$name.expression`: JMESPath over the result of the earlier step that is kept `as` that name. */
  | { readonly from: "step"; readonly name: string; readonly expression: string };

export type StepArgument = {
  /** The input of the step's tool. `owner-repo` has two, and its value is split between them at the `/`. */
  readonly inputs: readonly string[];
  readonly value: StepValue;
};

type StepBase = {
  /** The name of a tool of the same wrap: in `guard.inner` if it is there, else in `guard.tools`. */
  readonly tool: string;
  readonly args: readonly StepArgument[];
  readonly as?: string;
  readonly at: Span;
};

export type CallStep = StepBase & { readonly kind: "call" };

export type CollectStep = StepBase & {
  readonly kind: "collect";
  readonly pageInput: string;
  readonly limitInput: string;
  /** The size of a page: `limit` if it gives a value, else `defaultLimit`. */
  readonly limit?: StepValue;
  readonly defaultLimit: number;
  readonly maxPages: number;
};

export type PollStep = StepBase & {
  readonly kind: "poll";
  readonly until: string;
  readonly everyMs: number;
  readonly timeoutMs: number;
  /** For each input with a `default`: JMESPath over the first reply. */
  readonly defaults: readonly { readonly input: string; readonly expression: string }[];
};

export type ActionStep = CallStep | CollectStep | PollStep;

/** A `matches` that no plain rule can say: one with a message, or on a list, of which some value must match. */
export type InputMatch = {
  readonly input: string;
  readonly list: boolean;
  readonly globs: readonly Glob[];
  readonly message?: string;
  readonly at: Span;
};

/** An action reaches nothing by itself: each step is a call of another tool, through the whole gate. */
export type ActionEffect = {
  readonly kind: "action";
  /** One `collect`, one `poll`, or any number of `call`. */
  readonly steps: readonly ActionStep[];
  readonly demands: readonly InputMatch[];
  /** The result: the last step's, or an object of all that are kept `as` a name. */
  readonly gives: "last" | "named";
  /** JMESPath over the last result, with the inputs and the `as` names as variables. */
  readonly failWhen?: string;
};

export type ActionRequest = ActionEffect & { readonly inputs: JsonObject };
