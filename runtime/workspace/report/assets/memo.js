// The decision memo. What a reader must not miss comes first: the decision, the steps, the dissent.
import { aside, badge, h, section, table } from "./dom.js";
import { figure } from "./format.js";
import { seatName } from "./seats.js";
import { linkedText, plainText } from "./text.js";

const HEADLINE_LENGTH = 240;

/** A text of the verdict, with its figures, quotations and documents linked. */
export const verdictText = (debate, shown) =>
  shown && linkedText(debate, shown, debate.messages.get(debate.verdict.turn)?.quotes);

export function decisionCard(debate, qualifiers) {
  const { answer, confidence, memo } = debate.verdict;
  const stated = memo?.answer ?? answer;
  const brief = plainText(stated).length <= HEADLINE_LENGTH;
  return h(
    "section.verdict",
    h(
      "h2",
      memo ? "Decision " : "Answer ",
      confidence && badge(`confidence: ${confidence}`),
      qualifiers.map(({ name, value }) => badge(`${name}: ${value.value}`)),
    ),
    memo?.update && h("div.update", verdictText(debate, memo.update)),
    h(brief ? "div.answer.headline" : "div.answer", verdictText(debate, stated)),
    memo?.rests_on && h("div.basis", verdictText(debate, memo.rests_on)),
  );
}

export function memoOpening(debate) {
  const { memo, dissent } = debate.verdict;
  if (!memo && !dissent.length) return null;
  const { actions = [], against } = memo ?? {};
  const step = (action) => h("li", verdictText(debate, action));
  const objection = ({ seat, reason }) => [
    h("dt", seatName(debate, seat)),
    h(
      "dd",
      verdictText(debate, reason),
      h("a.onward", { href: debate.link("why", `seat/${seat}`) }, "Read its case"),
    ),
  ];
  const repeats = against && dissent.some(({ reason }) => plainText(reason) === plainText(against));
  return [
    actions.length > 0 && section("Next steps", h("ol.steps", actions.map(step))),
    section(
      "Dissent",
      against && !repeats && h("div.against", verdictText(debate, against)),
      dissent.length
        ? h("dl.dissent", dissent.map(objection))
        : aside("No seat rejects the decision."),
    ),
  ];
}

export function memoReasoning(debate) {
  const { memo } = debate.verdict;
  if (!memo) return null;
  const text = (shown) => verdictText(debate, shown);
  const noted = (main, label, note) =>
    h("li", text(main), note && h("div.note", h("span", label), text(note)));
  const listed = (title, entries) => entries.length > 0 && section(title, h("ul.points", entries));
  const outcome = (each) => [h("dt", plainText(each.name)), h("dd", text(each.outcome))];
  return [
    listed(
      "Why",
      memo.reasons.map(({ reason, source }) => noted(reason, "Source", source)),
    ),
    memo.would_change_if && section("What would reverse it", text(memo.would_change_if)),
    memo.for_cases.length > 0 && section("Each case", h("dl.cases", memo.for_cases.map(outcome))),
    (memo.costs.length > 0 || memo.cost_note) &&
      section("What it costs", costTable(memo, text), text(memo.cost_note)),
    listed(
      "What we do not know",
      memo.unknowns.map(({ unknown, check }) => noted(unknown, "Check", check)),
    ),
    memo.changed && section("What the debate changed", text(memo.changed)),
    debate.verdict.figures.concat(memo.costs).some(({ estimated }) => estimated) &&
      h("p.quiet.footnote", "† marks an estimate, or a figure computed from one."),
  ];
}

function costTable({ costs, cost_unit: unit, cost_limit: limit, total: sum }, text) {
  if (!costs.length) return null;
  const amount = (value, estimated) => figure(value) + (estimated ? "†" : "");
  const guessed = costs.some(({ estimated }) => estimated);
  const gap = amount(Math.abs(limit - sum), guessed);
  const allowed = limit != null && `the ${figure(limit)} allowed`;
  const room =
    allowed &&
    (sum > limit ? h("b.over", `${gap} over ${allowed}`) : `Leaves ${gap} of ${allowed}`);
  const line = (cost) => [text(cost.item), text(cost.basis), amount(cost.amount, cost.estimated)];
  return table(
    "costs",
    ["Item", "Basis", unit ? `In ${unit}` : "Amount"],
    [...costs.map(line), ["Total", room, amount(sum, guessed)]],
  );
}
