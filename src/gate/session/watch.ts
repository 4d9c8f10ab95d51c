import { isRefusal, type Refusal } from "../../base/failure.ts";
import { checkNewHold } from "../../decide/flow/judge.ts";
import { flowOf } from "../../model/flow.ts";
import type { History } from "../../model/history.ts";
import type { AllowedCall } from "../call.ts";
import { resultCleared } from "./cleared.ts";
import { sessionName } from "./name.ts";

/** How soon a label that another process gave is seen. One that this process gives is seen before its call is made. */
const POLL_MS = 500;

/**
 * For a call that is streamed: calls `cut` when a rule begins to hold it while it `isSending` what the agent writes, or
 * when its label is cleared. It does so until the function that it returns is called. `since` is the session as it was
 * at the call's record.
 */
export function watchSession(
  call: AllowedCall,
  since: History | undefined,
  cut: (why: Refusal) => void,
  isSending: () => boolean,
): () => void {
  const { holds, labels } = flowOf(call.guard, call.tool);
  const matters = (): boolean => labels.length > 0 || (holds.length > 0 && isSending());
  if (since === undefined || !matters()) return () => {};
  const whyCut = (history: History): Refusal | undefined => {
    if (labels.length > 0 && history.cleared !== since.cleared) return resultCleared();
    return isSending() ? checkNewHold(call, since.labels, history.labels) : undefined;
  };
  const [{ sessions }, own] = [call.runtime.services.state, sessionName(call.runtime.services, call.caller.principal)];
  const check = (history: History | Refusal = since): void => {
    const refusal = isRefusal(history) ? history : whyCut(history);
    if (refusal !== undefined && matters()) cut(refusal);
  };
  const unwatch = sessions.watch((name, history) => name === own && check(history));
  const timer = setInterval(() => void sessions.read(own).then(check), POLL_MS);
  check(sessions.peek(own));
  return () => {
    unwatch();
    clearInterval(timer);
  };
}
