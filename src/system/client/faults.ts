import { maxHeaderSize } from "node:http";
import { failed, type Refusal } from "../../base/failure.ts";
import { showDuration, showSize } from "../../base/limits.ts";
import { RefusalError } from "../../base/refusal-error.ts";

/** Only the code is passed on: a system error's text can hold an address or a URL. */
export function causeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "protocol error";
}

export function timedOut(timeoutMs: number): Refusal {
  const hint = "ask for less, or raise timeout in `limits`";
  return failed("http.timeout", `the upstream did not finish within ${showDuration(timeoutMs)}`, hint);
}

/** `midway` says that the upstream may have acted on the request, so it was not simply unreachable. */
export function connectionFailed(error: unknown, midway: boolean): Refusal {
  if (error instanceof RefusalError) return error.refusal;
  const cause = causeOf(error);
  if (cause === "HPE_HEADER_OVERFLOW") {
    const message = `the headers of the upstream's reply are larger than ${showSize(maxHeaderSize)}`;
    return failed("http.too-large", message, "start remit with NODE_OPTIONS=--max-http-header-size=BYTES", { cause });
  }
  if (midway) {
    const message = `the upstream's reply broke off, was corrupt or never came (${cause})`;
    return failed("http.broken-reply", message, "see the upstream's own log", { cause });
  }
  if (cause.startsWith("HPE_")) {
    const hint = "check the URL's scheme and port";
    return failed("http.broken-reply", `the upstream's reply is not valid HTTP (${cause})`, hint, { cause });
  }
  const hint =
    isTlsFault(cause) || cause.includes("EPROTO")
      ? "check the URL's scheme and the certificate; NODE_EXTRA_CA_CERTS adds an authority"
      : "check that the upstream is running, and its address";
  return failed("http.unreachable", `the upstream gave no reply (${cause})`, hint, { cause });
}

/** Whether an error's code is that of a handshake or a certificate. */
export const isTlsFault = (code: string): boolean => /CERT|TLS|SSL|SIGNATURE/.test(code);
