// Options against weighted criteria, with the evidence for each score.
import { aside, badge, h, table } from "./dom.js";
import { verdictText } from "./memo.js";
import { seatColour } from "./seats.js";

export function scorecardTable(debate, card) {
  const { criteria, options, possible, winner, runner_up: second, best } = card;
  const standing = ({ name, ruled_out: out }) => {
    if (out) return badge("ruled out", "bad");
    return name === winner ? badge("winner", "good") : name === second && badge("runner-up");
  };
  const head = (option) => [
    h("a", { href: debate.link("why", `seat/${option.seat}`) }, option.name),
    h("div", standing(option)),
  ];
  const meter = (option, value, most, label) =>
    h("div.score", { "--share": value / most, "--seat": seatColour(debate, option.seat) }, label);
  const cell = (option, { score, evidence }) => [
    meter(option, score, best, String(score)),
    h("div.quiet", verdictText(debate, evidence)),
  ];
  const lines = criteria.map(({ name, weight }, index) => [
    [name, aside(`Weight ${weight}`)],
    ...options.map((option) => cell(option, option.cells[index])),
  ]);
  const totals = options.map((option) => meter(option, option.total, possible, `${option.total}`));
  return [
    table("matrix", ["", ...options.map(head)], [[`Total, of ${possible}`, ...totals], ...lines]),
    h(
      "ul.points.quiet",
      [...scorecardNotes(card)].map((note) => h("li", note)),
    ),
  ];
}

function* scorecardNotes({ options, runner_up: second, sensitive_to: close, runner_up_wins_if }) {
  for (const { name, ruled_out: out } of options) if (out) yield `${name} is ruled out: ${out}`;
  if (second && !close.length) yield "The winner stays the same if any one weight moves by 1.";
  const changes = close.length ? close : [runner_up_wins_if].filter(Boolean);
  for (const { criterion, before, after, leaders } of changes) {
    const outcome = `${leaders.join(" and ")} would ${leaders.length > 1 ? "tie" : "win"}`;
    yield `With ${criterion} at ${after} instead of ${before}, ${outcome}.`;
  }
}
