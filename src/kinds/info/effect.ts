import { jsonReply } from "../../model/outcome.ts";
import type { Runner } from "../effects.ts";

export const createRunner = (): Runner<"info"> => ({ run: ({ info }) => jsonReply(info) });
