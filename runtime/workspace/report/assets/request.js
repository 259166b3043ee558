// What a model was sent and what it gave back, from the recorded call.
import { aside, badge, fold, h } from "./dom.js";
import { counted, duration, money, titled } from "./format.js";
import { opening, plainText, textBlock, unescaped } from "./text.js";

export function requestBlocks(debate, call) {
  const blocks = debate.request(call).map(([label, body], index) => {
    const shown = debate.texts[body];
    const name = blockName(debate, plainText(debate.texts[label]));
    const summary = [h("b", name), " ", h("span.quiet", opening(shown, 90))];
    return fold(`block/${call.seq}/${index}`, summary, () => textBlock(shown));
  });
  return h("div.blocks", aside("The whole request, in the order that the model read it."), blocks);
}

/** A label is the inside of a block's opening tag, such as `turn author="critic" phase="x"`. */
function blockName(debate, label) {
  if (!label) return "Instruction";
  const pairs = [...label.matchAll(/(\w+)="([^"]*)"/g)];
  const has = Object.fromEntries(pairs.map(([, k, v]) => [k, unescaped(v)]));
  if (has.phase && has.name && has.author === "lead") return has.name;
  return [
    has.phase ? debate.phaseTitle(has.phase) : titled(label.split(" ")[0]),
    has.round && `, round ${has.round}`,
    has.author && ` by ${debate.title(has.author)}`,
    has.to && ` to ${debate.title(has.to)}`,
    has.name && `: ${has.name}`,
  ]
    .filter(Boolean)
    .join("");
}

export const tokensIn = ({ usage }) =>
  (usage.input ?? 0) + (usage.cache_read ?? 0) + (usage.cache_write ?? 0);

export const purposeName = (purpose) => (purpose === "review" ? "Moderation" : titled(purpose));

export function callName(row) {
  if (row.type === "tool_call") return `Tool: ${row.tool}`;
  if (row.type === "call_failed") return "Failed attempt";
  if (row.type === "call_reserved") return "No reply yet";
  return purposeName(row.purpose) + (/\/try\d+(\/|$)/.test(row.key) ? ", tried again" : "");
}

export function callDetail(debate, row) {
  const part = (name, build, open) => fold(`${name}/${row.seq}`, name, build, open);
  const text = (number) => () => textBlock(debate.texts[number]);
  const facts = (...more) => aside(h("code", row.key), " · ", more.filter(Boolean).join(" · "));
  const took = duration(row.seconds ?? 0);
  switch (row.type) {
    case "tool_call":
      return [
        facts(took, row.failed && "failed"),
        part("Arguments", text(row.arguments), true),
        part("Result", text(row.result)),
      ];
    case "call_failed":
      return [
        facts(row.model, took, row.retry_in != null && `retried after ${duration(row.retry_in)}`),
        h("p.notice.bad", row.error),
      ];
    case "call_reserved":
      return facts(row.model);
    default:
      return [
        facts(
          row.model,
          took,
          `${counted(tokensIn(row), "token")} in, ${row.usage.output ?? 0} out`,
          row.cost == null ? "price unknown" : money(row.cost),
          row.unsettled > 0 && `up to ${money(row.unsettled)} unsettled`,
        ),
        row.stop !== "end" && h("p", badge(`stopped: ${row.stop}`, "warn")),
        part("Request", () => requestBlocks(debate, row)),
        part("Reply", text(row.reply)),
      ];
  }
}
