import { canonicalJson, entries, type Json, own } from "../../base/json.ts";
import { scalarText } from "../../base/schema/schema.ts";
import { counted, listed } from "../../base/text.ts";
import { showValue, type Template, valuesOf } from "../../model/value.ts";
import { memberOf, schemaAt } from "../../review/calls/inputs.ts";
import { allows, callWith, type Side } from "../../review/calls/witness.ts";
import { added, alike, byField, SKIP } from "../../review/diff/alike.ts";
import { brief, type Finding, narrower, shown, unknown, wider } from "../../review/diff/change.ts";
import { asTemplates, compareSent, insteadOf, templateWords } from "../../review/diff/values.ts";
import { httpKind } from "./policy/index.ts";
import type { BodyTemplate, HttpEffect, Named, Parameter } from "./types.ts";

export type Http = Side & { readonly effect: HttpEffect };

function compareTarget(before: HttpEffect, after: HttpEffect): Finding[] {
  // Where the base ends and the path begins makes no difference to a request.
  const address = ({ base, method, path }: HttpEffect): unknown =>
    base && "origin" in base ? [method, base.origin, base.path + path] : [method, base, path];
  if (alike(address(before), address(after))) return [];
  const words = (effect: HttpEffect): string =>
    effect.base && "value" in effect.base
      ? `${effect.method} ${templateWords([effect.base.value])}${effect.path}`
      : brief(httpKind.words(effect));
  const [origin] = httpKind.reaches(after);
  const moved = !alike(originOf(before), originOf(after)) && origin?.kind === "host";
  const secrets = moved ? [...new Set(origin.values.map(showValue))] : [];
  const along = secrets.length === 0 ? "" : `, and takes ${listed(secrets, "and")} there`;
  return [wider("destination", `now sends ${insteadOf(words(before), words(after))}${along}`)];
}

const originOf = ({ base }: HttpEffect): unknown => (base && "origin" in base ? base.origin : base);

/** Whether the old tool let its caller choose `value` for `input`: then fixing it only takes choices away. */
export function couldChoose(before: Side, input: string | undefined, value: Json | undefined): boolean {
  if (input === undefined || value === undefined) return false;
  const { guard, tool } = before;
  // Under a rule on several inputs, one call with the value says nothing of the others.
  const tied = tool.rules.some(
    (rule) =>
      (rule.kind === "set" || rule.kind === "at-most-one") &&
      rule.inputs.length > 1 &&
      rule.inputs.flat().includes(input),
  );
  return !tied && allows(guard, tool.name, callWith(before, { [input]: value }), guard.tools.get(tool.name) !== tool);
}

/** The text of a value that the guardfile spells out. */
export function literalText(template: Template): string | undefined {
  const [value] = valuesOf(template);
  const [source] = value?.sources ?? [];
  const plain = template.length === 1 && source?.provider === "literal" && !source.exec && !value?.fromQuery;
  return plain && !value?.credential ? source.address : undefined;
}

function compareQuery(before: Http, after: Http): Finding[] {
  const fixed = ({ query, fixedQuery }: HttpEffect): Named<Template> => [
    ...[...new URLSearchParams(fixedQuery)].map(([name, text]): [string, Template] => [name, [text]]),
    ...asTemplates(query),
  ];
  const inputFor = (name: string): string | undefined =>
    before.effect.parameters.find((one) => one.in === "query" && one.name === name && one.pinned === undefined)?.input;
  const taken = fixed(after.effect).filter(([name, template]) =>
    couldChoose(before, inputFor(name), typeof template[0] === "string" ? template[0] : literalText(template)),
  );
  return [
    ...compareSent("query parameter", fixed(before.effect), added(taken, fixed(after.effect))),
    ...taken.map(([name, template]) => narrower("input", `now fixes ${shown(name)} to ${templateWords(template)}`)),
  ];
}

function compareParameters(before: Http, after: Http): Finding[] {
  const [was, now] = [before.effect.parameters, after.effect.parameters];
  const where = (one: Parameter): string => `the ${one.in} parameter ${shown(one.name)}`;
  const value = ({ pinned = null }: Parameter): string => brief(scalarText(pinned) ?? canonicalJson(pinned));
  const twin = (list: readonly Parameter[], one: Parameter): Parameter | undefined =>
    list.find((other) => other.in === one.in && other.name === one.name);
  const come = added(was, now).flatMap((one) => {
    const old = twin(was, one);
    if (one.pinned !== undefined) {
      const chosen = old?.pinned === undefined && couldChoose(before, old?.input, one.pinned);
      return [(chosen ? narrower : old ? wider : unknown)("scope", `now fixes ${where(one)} to ${value(one)}`)];
    }
    // An input that is new shows in the schema.
    if (memberOf(before.tool.schema, one.input, true) === false) return [];
    return [wider("scope", `now sends ${shown(one.input)} as ${where(one)}${old ? ", spelt another way" : ""}`)];
  });
  const gone = added(now, was).flatMap((one) => {
    if (one.pinned !== undefined)
      return twin(now, one)?.pinned === undefined
        ? [wider("scope", `no longer fixes ${where(one)} to ${value(one)}`)]
        : [];
    const dropped =
      memberOf(after.tool.schema, one.input, true) !== false && !now.some(({ input }) => input === one.input);
    return dropped ? [wider("scope", `no longer sends ${shown(one.input)} as ${where(one)}`)] : [];
  });
  return [...come, ...gone];
}

function compareFixed(before: Http, was: BodyTemplate, now: BodyTemplate): Finding[] {
  const words = (name: string, value: Json): string => `${shown(name)} to ${brief(canonicalJson(value))} in its body`;
  const come = entries(now.fixed).flatMap(([name, value]) => {
    const old = own(was.fixed, name);
    if (alike(old, value, true)) return [];
    if (old !== undefined) return [wider("scope", `now fixes ${words(name, value)}, not ${brief(canonicalJson(old))}`)];
    const field = was.fields.find((one) => one.name === name && one.input.length === 1);
    const chosen = couldChoose(before, field?.input[0], value);
    return [(chosen ? narrower : wider)("scope", `now fixes ${words(name, value)}`)];
  });
  const gone = entries(was.fixed).filter(([name]) => own(now.fixed, name) === undefined);
  return [...come, ...gone.map(([name, value]) => wider("scope", `no longer fixes ${words(name, value)}`))];
}

const NO_BODY = { fields: [], fixed: {}, whole: undefined, required: undefined };

function compareBody(before: Http, after: Http): Finding[] {
  const was = before.effect.body ?? { ...after.effect.body, ...NO_BODY };
  const now = after.effect.body ?? { ...was, ...NO_BODY };
  const known = (side: Side, { input }: BodyTemplate["fields"][number]): boolean =>
    schemaAt(side.tool.schema, input) !== false;
  return byField<BodyTemplate>("its body", was, now, {
    fixed: () => compareFixed(before, was, now),
    fields: () => {
      const moved = added(was.fields, now.fields).filter((field) => known(before, field));
      const unsent = added(now.fields, was.fields).filter((field) => known(after, field));
      const names = new Set([...moved, ...unsent].map(({ input }) => shown(input.join("."))));
      const subject = names.size > 5 ? counted(names.size, "input") : listed([...names], "and");
      return names.size === 0 ? [] : [wider("scope", `now sends ${subject} in another way`)];
    },
    // With the tool's other paths.
    files: SKIP,
  });
}

export function compareHttp(before: Http, after: Http): Finding[] {
  const lowered = (headers: Named<Template>): Named<Template> =>
    headers.map(([name, template]) => [name.toLowerCase(), template]);
  return [
    ...compareTarget(before.effect, after.effect),
    ...compareQuery(before, after),
    ...byField("its request", before.effect, after.effect, {
      base: SKIP,
      method: SKIP,
      path: SKIP,
      query: SKIP,
      fixedQuery: SKIP,
      raw: SKIP,
      // With the calls that it refuses.
      restricted: SKIP,
      headers: (was, now) => compareSent("header", lowered(was), lowered(now)),
      parameters: () => compareParameters(before, after),
      body: () => compareBody(before, after),
      redirects: (_was, now) =>
        now === "same-origin"
          ? [wider("scope", "now follows a redirect to any path of its origin")]
          : [narrower("scope", "now follows a redirect only to what it may reach anyway")],
      proxy: (_was, now) => [
        wider(
          "destination",
          now ? `now goes through the proxy ${templateWords([now])}` : "no longer goes through a proxy",
        ),
      ],
    }),
  ];
}
