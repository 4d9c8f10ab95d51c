import { blocked } from "../../base/failure.ts";
import { readWhole } from "../../system/files.ts";
import { packagePath } from "../../system/package.ts";
import type { Route, RouteResponse } from "../http/route.ts";

const ASSET_BYTES = 1024 * 1024;

const ASSETS = [
  ["/console", "index.html", "text/html; charset=utf-8"],
  ["/console/main.js", "main.js", "text/javascript; charset=utf-8"],
  ["/console/style.css", "style.css", "text/css; charset=utf-8"],
  ["/console/icon.svg", "icon.svg", "image/svg+xml"],
] as const;

// With no trusted type allowed, the browser itself refuses to turn any string into markup or script.
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
};

function asset(file: string, type: string): RouteResponse {
  const body = readWhole(packagePath(`dist/console/${file}`), ASSET_BYTES);
  if (typeof body === "string")
    return blocked("console.missing", "the console's page is not installed", "install remit again");
  return { ok: true, body, headers: { ...HEADERS, "content-type": type } };
}

/** The page holds no data, and must load before its script can read the token from the link. */
export function assetRoutes(): Route[] {
  return ASSETS.map(([path, file, type]) => ({
    method: "GET",
    path,
    access: "page",
    whileLocked: true,
    answer: () => asset(file, type),
  }));
}
