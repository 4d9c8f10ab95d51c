// The articles' two tools on Node's own HTTP client.
import http from "node:http";
import { serve } from "./rpc.mjs";

const [url, , listen] = process.argv.slice(2);
const { hostname, port } = new URL(url);
const headers = { authorization: `Bearer ${process.env.API_TOKEN}` };

function ask(method, path, body) {
  return new Promise((resolve, reject) => {
    const request = http.request({ hostname, port, method, path, headers }, (reply) => {
      let text = "";
      reply.on("data", (chunk) => (text += chunk)).on("end", () => resolve(text));
    });
    request.on("error", reject).end(body);
  });
}

/** `around` is given each request's method and path, and the function that sends it. */
export function serveArticles(around) {
  const call = (method, path, body) => around(`${method} ${url}${path}`, () => ask(method, path, body));
  const tools = {
    get_article: ({ title }) => call("GET", `/articles/${encodeURIComponent(title)}`),
    comment_article: ({ title, text }) =>
      call("POST", `/articles/${encodeURIComponent(title)}/comments`, JSON.stringify({ text })),
  };
  serve(tools, listen);
}
