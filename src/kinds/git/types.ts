import type { Tool } from "../../model/tool.ts";
import type { CommandEffect, CommandRequest } from "../command/types.ts";

export const GIT_VERBS = ["status", "log", "diff", "show"] as const;
export type GitVerb = (typeof GIT_VERBS)[number];

/** A tool of `remit:git-read`. It is granted as a command, so the wrap's rules on arguments hold for it too. */
export type GitEffect = { readonly kind: "git"; readonly verb: GitVerb; readonly command: CommandEffect };

export type GitRequest = {
  readonly kind: "git";
  readonly verb: GitVerb;
  /** With the arguments that the adapter has made. */
  readonly command: CommandRequest;
  readonly patch: boolean;
  /** Set when one file's content is asked for. The command then looks up its id. */
  readonly file?: string;
};

export const asCommand = (tool: Tool<"git">): Tool<"command"> => ({ ...tool, effect: tool.effect.command });
