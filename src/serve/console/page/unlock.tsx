import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { FailureView } from "../wire.ts";
import { ask } from "./ask.ts";
import { Trouble } from "./parts.tsx";

export function UnlockView({ onUnlocked }: { onUnlocked(): void }): VNode {
  const [state, setState] = useState<{ readonly busy?: boolean; readonly error?: FailureView }>({});
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.select(), [state]);
  const unlock = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    setState({ busy: true });
    const { error } = await ask("unlock", JSON.stringify({ password: field.current?.value }));
    if (error === undefined) onUnlocked();
    else setState({ error });
  };
  return (
    <form class="card unlock" onSubmit={unlock}>
      <h2>The vault is locked</h2>
      <p>This guard reads its secrets from the vault. remit answers no call until it is unlocked.</p>
      <div class="field">
        <label for="password">Password</label>
        <input ref={field} id="password" type="password" autocomplete="current-password" required />
      </div>
      <Trouble error={state.error} />
      <div class="actions">
        <button type="submit" class="primary" disabled={state.busy}>
          Unlock
        </button>
        <small>
          Lost it? Run <code>remit vault recover</code>.
        </small>
      </div>
    </form>
  );
}
