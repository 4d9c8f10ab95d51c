import { isUtf8 } from "node:buffer";
import { cancelled, invalid, type Refusal } from "../../base/failure.ts";
import { isObject, type JsonObject, parseJson } from "../../base/json.ts";
import { MESSAGE_BYTES, showSize } from "../../base/limits.ts";
import { joined } from "../../system/chunks.ts";
import { isTooHeavyMessage } from "../../system/json-weight.ts";
import type { Garbled, Incoming } from "../../system/listener.ts";

const JSON_TYPE = /^application\/json\s*(?:;\s*charset="?utf-?8"?\s*)?;?$/i;

function tooLarge(): Refusal {
  const message = `the request's body is larger than ${showSize(MESSAGE_BYTES)}`;
  return invalid("request.too-large", message, "send less in one request", { limit_bytes: MESSAGE_BYTES });
}

function decode(bytes: Buffer): string | Refusal {
  if (!isUtf8(bytes)) return invalid("request.malformed", "the request's body is not UTF-8", "send JSON in UTF-8");
  const text = bytes.toString();
  if (isTooHeavyMessage(text))
    return invalid("request.too-large", "the request's body has too many values", "send less in one request");
  return text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
}

/** Reads a JSON body as text. What follows a refusal is read and thrown away, so that the client gets the reply. */
export function readBody(request: Incoming): string | Refusal | Promise<string | Refusal> {
  const { "content-length": length = "0", "content-type": type = "", "content-encoding": coding } = request.headers;
  if (length === "0" && request.headers["transfer-encoding"] === undefined) return "";
  if (Number(length) > MESSAGE_BYTES) return tooLarge();
  if (!JSON_TYPE.test(type))
    return invalid("request.media-type", "the body is not declared as JSON", "send Content-Type: application/json");
  if (coding !== undefined && coding !== "identity")
    return invalid("request.media-type", "the body is compressed", "send it without Content-Encoding");
  if (request.destroyed) return cancelled();
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MESSAGE_BYTES) return void chunks.push(chunk);
      chunks.length = 0;
      resolve(tooLarge());
    });
    request.on("end", () => resolve(decode(joined(chunks))));
    request.on("error", () => resolve(cancelled()));
  });
}

/** An empty body counts as `{}`. */
export function parseBody(body: string): { readonly ok: true; readonly value: JsonObject } | Refusal {
  const value = body === "" ? {} : parseJson(body);
  if (isObject(value)) return { ok: true, value };
  const message = value === undefined ? "the body is not valid JSON" : "the body is not a JSON object";
  return invalid("request.malformed", message, 'send one object: {"name": "value"}');
}

export function garbledRequest(why: Garbled): Refusal {
  if (why === "too-large")
    return invalid("request.too-large", "the request line and headers are larger than 16 KiB", "put data in the body");
  if (why === "too-slow")
    return invalid("request.too-slow", "the request did not arrive in time", "send it whole within 30 seconds");
  return invalid("request.malformed", "the request is not valid HTTP", "speak HTTP/1.1, and check http against https");
}
