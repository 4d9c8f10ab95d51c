import { isRefusal, type Refusal } from "../../base/failure.ts";
import type { Guard } from "../../model/guard.ts";
import { firstDocument, issuerMetadata, resourceMetadataUrls } from "../../secrets/tokens/discovery.ts";
import type { GuardOptions } from "../load.ts";
import { withLogin } from "./sign-in.ts";

/**
 * Whether a server that answered 401 publishes OAuth metadata. `guard` has its one wrap, with `auth oauth`.
 * Whether that metadata is sound shows at the login, by when there is a guardfile in which to mend it.
 */
export async function offersLogin(guard: Guard, { error }: Refusal, options: GuardOptions): Promise<boolean> {
  const found = await withLogin(guard, undefined, options, "issuer-metadata", async (access) => {
    const server = access.source.server ?? "";
    const { origin } = new URL(server);
    const urls = resourceMetadataUrls(new URL(server), String(error.details.www_authenticate ?? ""));
    const own = await firstDocument(access, urls, server, "authorization_servers");
    return (!isRefusal(own) && own.document !== undefined) || !isRefusal(await issuerMetadata(access, origin, server));
  });
  return found === true;
}
