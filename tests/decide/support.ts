export const set = (name, members, flags = "") =>
  `options ${name} ${flags} {\ndescribe "Some ${name}."\n${members.map((one) => `member ${JSON.stringify(one)}`).join("\n")}\n}`;
export const encyclopedia = (titles, base = "wiki.example", flags = "") => `${set("titles", titles, flags)}
wrap ward mcp encyclopedia {
    base-url "${base}"
    auth none
    restrict title in titles
    can get article_summary { path "/page/summary/{title}" }
}`;
