import { denied, isRefusal, notApproved, type Refusal } from "../base/failure.ts";
import { globWords } from "../base/glob.ts";
import { listed } from "../base/text.ts";
import { type Planning, type Policy, policyOf } from "../kinds/policies.ts";
import type { Request } from "../kinds/types.ts";
import { isSharedRule, type SharedRule } from "../model/rules.ts";
import type { Rule, Tool } from "../model/tool.ts";
import { checkInputRule, inputRuleWords } from "./input-rules.ts";
import { checkPathRule } from "./paths.ts";
import { checkRestrictedNames } from "./restricted-names.ts";

/** Checks a rule that any kind of tool can have. */
export function checkSharedRule(rule: SharedRule, { guard, caller, tool, args }: Planning): Refusal | undefined {
  switch (rule.kind) {
    case "restricted-names":
      return checkRestrictedNames(rule, tool, args);
    case "path":
      return checkPathRule(rule, args, guard.hiding);
    case "sources": {
      if (rule.surfaces.includes(caller.surface)) return undefined;
      const message = `${tool.name} may not be started from ${caller.surface}`;
      const hint = `start it from ${listed(rule.surfaces, "or")}`;
      return denied("tool.wrong-source", message, hint, { sources: rule.surfaces });
    }
    case "attended": {
      if (caller.principal.attended) return undefined;
      const does = tool.trait === "reads" ? "fetches the web" : "changes something";
      const hint = `use a key created with --attended, or add \`unattended "${tool.name}" { reason "…" }\` to the guardfile`;
      const message = `${tool.name} ${does}, and nobody is watching this key`;
      return notApproved("approval.unattended", tool.name, message, hint);
    }
    default:
      return checkInputRule(rule, args);
  }
}

/** `request` is what the call's kind has planned. A kind's own rule cannot pass a call that could not be planned. */
export function checkRule(rule: Rule, call: Planning, request: Request | Refusal): Refusal | undefined {
  if (isSharedRule(rule)) return checkSharedRule(rule, call);
  return isRefusal(request) ? request : ownRules(call.tool).check(rule, request, call);
}

function ownRules(tool: Tool): NonNullable<Policy["rules"]> {
  const { rules } = policyOf(tool);
  if (rules === null) throw new Error(`bug: ${tool.name} has a rule of another kind`);
  return rules;
}

/** A rule of `tool` in plain words, for the operator. */
export function ruleWords(rule: Rule, tool: Tool): string {
  if (!isSharedRule(rule)) return ownRules(tool).words(rule);
  switch (rule.kind) {
    case "restricted-names":
      return `no unchecked key inside its inputs may be named ${listed(rule.names, "or")}`;
    case "path":
      return `${rule.input.join(".")} stays inside the root, matches ${globWords(rule.globs)}, and is not hidden`;
    case "sources":
      return `only from ${listed(rule.surfaces, "or")}`;
    case "attended":
      return "only while a person is watching";
    default:
      return inputRuleWords(rule);
  }
}
