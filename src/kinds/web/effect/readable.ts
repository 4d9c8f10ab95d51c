import { Worker } from "node:worker_threads";
import { cancelled, failed, type Refusal } from "../../../base/failure.ts";
import { packagePath } from "../../../system/package.ts";

const HEAP_MIB = 192;
/** Longer than any honest page takes, and short enough that a hostile one does not keep the others waiting for long. */
const MAX_MS = 10_000;
/** Of a longer page, only this many characters are read. */
export const MAX_HTML = 4 * 1024 * 1024;

/** How far in a `base` element is looked for. */
const HEAD = 16_384;

const SKIPPED = ["script", "style", "template", "svg", "img", "iframe", "object", "[hidden]", "[aria-hidden=true]"];
/** The library takes these for inline, and would run their words together. */
const BLOCKS = "tr caption dt dd option figure figcaption details summary address legend".split(" ");
const OPTIONS = {
  wordwrap: false,
  // The whole document, so that its title is kept.
  baseElements: { selectors: [] },
  limits: { maxDepth: 256 },
  selectors: [
    ...SKIPPED.map((selector) => ({ selector, format: "skip" })),
    ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
    { selector: "title", format: "paragraph" },
    ...BLOCKS.map((selector) => ({ selector, format: "block" })),
    ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { prefix: " | ", suffix: "" } })),
  ],
};

// Links are made absolute, so that an agent can fetch them.
const CONVERTER = `
const { parentPort, workerData: { from, html, url, options } } = require("node:worker_threads");
const { convert } = require("node:module").createRequire(from)("html-to-text");
const pathRewrite = (href) => (href.startsWith("#") || !URL.canParse(href, url) ? href : new URL(href, url).href);
options.selectors.push({ selector: "a", options: { pathRewrite, hideLinkHrefIfSameAsText: true } });
parentPort.postMessage(convert(html, options));
`;

/** What the page's relative links start from. */
function baseOf(html: string, url: string): string {
  const [, href = ""] = /<base\s[^<>]{0,256}?href\s*=\s*["']?([^"'\s<>]+)/i.exec(html.slice(0, HEAD)) ?? [];
  return URL.canParse(href, url) ? new URL(href, url).href : url;
}

export type HtmlPage = { readonly html: string; readonly url: string; readonly deadline: number };

function convert(page: HtmlPage, signal: AbortSignal | undefined): Promise<string | Refusal> | Refusal {
  const { html, url, deadline } = page;
  const unreadable = (cause: string): Refusal =>
    failed("web.unreadable", `the page could not be made into text (${cause})`, "fetch a smaller or plainer page");
  const timeoutMs = Math.min(deadline - Date.now(), MAX_MS);
  if (signal?.aborted) return cancelled();
  if (timeoutMs <= 0) return unreadable("timeout");
  const worker = new Worker(CONVERTER, {
    eval: true,
    execArgv: [],
    env: {},
    workerData: {
      from: packagePath("package.json"),
      html: html.slice(0, MAX_HTML),
      url: baseOf(html, url),
      options: OPTIONS,
    },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB },
  });
  return new Promise((resolve) => {
    const finish = (result: string | Refusal): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      void worker.terminate();
      resolve(result);
    };
    const cancel = (): void => finish(cancelled());
    const timer = setTimeout(() => finish(unreadable("timeout")), timeoutMs);
    signal?.addEventListener("abort", cancel);
    worker.on("message", finish);
    worker.on("error", (error) => finish(unreadable("code" in error ? String(error.code) : error.name)));
  });
}

export type Converter = (page: HtmlPage, signal: AbortSignal | undefined) => Promise<string | Refusal>;

/** HTML as text. Pages are converted in turn on another thread, so that none can stall other tools or use up memory. */
export function converter(): Converter {
  let last: Promise<unknown> = Promise.resolve();
  return (page, signal) => {
    const turn = last.then(() => convert(page, signal));
    last = Promise.allSettled([turn]).then(() => {});
    return turn;
  };
}
