// Who challenged whom: a grid that opens each message beside its answer.
import { aside, h, onPaper, paged, section, table } from "./dom.js";
import { counted } from "./format.js";
import { messageCard } from "./message.js";
import { debaters, seatName } from "./seats.js";
import { opening } from "./text.js";

export function exchangesView(debate, chosen) {
  const direct = directExchanges(debate);
  const all = direct.length ? direct : quotedExchanges(debate);
  if (!all.length) return aside("No debater has written to another, or quoted one correctly.");
  const pairs = new Map();
  for (const each of all) {
    const pair = `${each.from}/${each.to}`;
    pairs.set(pair, [...(pairs.get(pair) ?? []), each]);
  }
  const open = pairs.has(chosen) ? chosen : pairs.keys().next().value;
  const names = debaters(debate).map((seat) => seat.name);
  const cell = (from, to) => {
    const found = pairs.get(`${from}/${to}`);
    if (!found) return h("span.none", { "aria-label": "none" }, "–");
    const attributes = {
      href: debate.link("exchanges", `${from}/${to}`),
      "aria-current": `${from}/${to}` === open && "true",
      "aria-label": `${debate.title(from)} to ${debate.title(to)}`,
    };
    const [size, unit] = counted(found.length, direct.length ? "exchange" : "turn").split(" ");
    const tally = h(
      found.length > 1 ? "span.count" : "span.count.single",
      size,
      h("span.unit", ` ${unit}`),
    );
    return h("a", attributes, h("span.gist", opening(found[0].gist, 90)), tally);
  };
  const pair = (exchange) => exchangePair(debate, exchange);
  const heading = (each) => h("h2", `${debate.title(each.from)} to ${debate.title(each.to)}`);
  const list = paged(pair, 10);
  list.show(pairs.get(open));
  return [
    section(
      direct.length ? "Who challenged whom" : "Who quoted whom",
      aside("Each row is an author. Choose a cell to read both sides."),
      table(
        "grid",
        [h("span.quiet", "From \\ to"), ...names.map((name) => seatName(debate, name))],
        names.map((row) => [seatName(debate, row), ...names.map((column) => cell(row, column))]),
      ),
    ),
    h(
      "section.on-screen",
      { "data-chosen": open === chosen },
      heading(pairs.get(open)[0]),
      list.node,
    ),
    onPaper(() =>
      [...pairs.values()].map((each) => h("section", heading(each[0]), each.map(pair))),
    ),
  ];
}

export function exchangePair(debate, { sides }) {
  const side = (turn) => (turn ? messageCard(debate, turn) : aside("No answer is recorded."));
  return h("div.pair", sides.map(side));
}

/** Each direct message, with the first that its recipient then sent back. */
export function directExchanges(debate) {
  const exchanges = [];
  const waiting = new Map();
  for (const turn of debate.turns) {
    const { direct, answers } = debate.phase(turn.phase);
    if (!direct) continue;
    const asked = waiting.get(`${turn.recipient}/${turn.sender}`);
    if (asked && !asked.sides[1] && asked.sides[0].phase === answers) {
      asked.sides[1] = turn;
      continue;
    }
    const gist = debate.texts[turn.text];
    const awaited = debate.phases.some((phase) => phase.answers === turn.phase);
    exchanges.push({
      from: turn.sender,
      to: turn.recipient,
      gist,
      sides: awaited ? [turn, null] : [turn],
    });
    waiting.set(`${turn.sender}/${turn.recipient}`, exchanges.at(-1));
  }
  return exchanges;
}

/** Without direct messages, a debater takes on another by quoting it: the quoted turn comes first. */
function quotedExchanges(debate) {
  const names = new Set(debaters(debate).map((seat) => seat.name));
  const exchanges = [];
  for (const turn of debate.turns.filter(({ sender }) => names.has(sender))) {
    for (const [item, quote] of new Map(turn.quotes.map((each) => [each.passage?.item, each]))) {
      const quoted = debate.messages.get(item);
      if (!names.has(quoted?.sender) || quoted.sender === turn.sender) continue;
      const gist = { text: `“${quote.text}”` };
      exchanges.push({ from: turn.sender, to: quoted.sender, gist, sides: [quoted, turn] });
    }
  }
  return exchanges;
}
