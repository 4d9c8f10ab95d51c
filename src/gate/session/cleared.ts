// A result from before a session was cleared would bring content into it that it has no label for.
import { denied, type Refusal } from "../../base/failure.ts";
import { labelsOfSteps } from "../../decide/flow/steps.ts";
import { flowOf } from "../../model/flow.ts";
import type { Guard } from "../../model/guard.ts";
import type { Tool } from "../../model/tool.ts";

export const mayLabel = (guard: Guard, tool: Tool): boolean =>
  guard.flow !== undefined && flowOf(guard, tool).labels.length + labelsOfSteps(guard, tool).length > 0;

export function resultCleared(): Refusal {
  const message = "the session was cleared after this began, so its result is not shown";
  return denied("flow.refused", message, "start it again, if that is safe");
}
