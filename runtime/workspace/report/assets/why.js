// The exchange behind one recommendation, or one seat's case.
import { aside, h, section } from "./dom.js";
import { directExchanges, exchangePair } from "./exchanges.js";
import { verdictText } from "./memo.js";
import { messageCard } from "./message.js";
import { entryCard, quoteOf, rowsOf, valuesOf } from "./parts.js";
import { seatName } from "./seats.js";
import { highlightWords } from "./text.js";

export function whyView(debate, key) {
  const [name, which] = key.split("/");
  const body = name === "seat" ? seatCase(debate, which) : entryCase(debate, name, which);
  if (!body) return aside("The verdict has no such part.");
  return [h("p.links", h("a", { href: debate.link("verdict") }, "← The decision")), body];
}

const lastWord = (debate, seat) =>
  debate.turns.findLast((turn) => turn.sender === seat && !debate.phase(turn.phase).direct);

function seatCase(debate, seat) {
  const dissent = debate.verdict?.dissent.find((each) => each.seat === seat);
  if (!debate.seats.has(seat)) return null;
  const last = lastWord(debate, seat);
  return [
    h(
      "div.column",
      dissent && h("article.entry", seatName(debate, seat), verdictText(debate, dissent.reason)),
      last && section("Its case", messageCard(debate, last)),
    ),
    pairsSection(debate, "How it answered the others", ({ to }) => to === seat),
  ];
}

function entryCase(debate, name, number) {
  const part = debate.verdict?.parts.find((each) => each.name === name);
  const entry = part && rowsOf(part.value)?.[number - 1];
  if (!entry) return null;
  const cited = Map.groupBy(
    valuesOf("quote", entry)
      .map((value) => quoteOf(debate, value).passage)
      .filter((passage) => debate.messages.has(passage?.item)),
    ({ item }) => item,
  );
  // Each field that names seats is one side, such as those for it and those against.
  const sides = entry.fields
    .map(([, value]) => valuesOf("seat", value).map((seat) => seat.value))
    .filter((seats) => seats.length);
  const lastWords = [...new Set(sides.flat())].flatMap((seat) => lastWord(debate, seat) ?? []);
  const excerpts = cited.size
    ? [...cited].map(([key, passages]) => excerptCard(debate, key, passages))
    : lastWords.map((turn) => messageCard(debate, turn));
  const sideOf = (seat) => sides.findIndex((seats) => seats.includes(seat));
  const bears = ({ from, to, sides: turns }) => {
    const between = sideOf(from) >= 0 && sideOf(to) >= 0;
    const quoted = turns.some((turn) => cited.has(turn?.key));
    return (
      quoted || (between && (sideOf(from) !== sideOf(to) || (!cited.size && sides.length < 2)))
    );
  };
  return [
    h("div.column", entryCard(debate, entry)),
    excerpts.length > 0 && section("What the seats said", h("div.pair", excerpts)),
    pairsSection(debate, "The exchanges behind it", bears, cited),
  ];
}

/** Only the paragraphs that hold the quoted words. */
function excerptCard(debate, key, passages) {
  const card = messageCard(debate, debate.messages.get(key));
  const prose = card.querySelector(":scope > .prose");
  for (const { text } of passages) highlightWords(prose, text);
  if (prose.querySelector("mark")) {
    for (const block of [...prose.children]) if (!block.querySelector("mark")) block.remove();
  }
  const whole = h("a.onward", { href: debate.link("message", key) }, "Read the whole turn");
  card.querySelector("footer").replaceWith(whole);
  return card;
}

function pairsSection(debate, title, wanted, cited = new Map()) {
  const pair = (exchange) => {
    const node = exchangePair(debate, exchange);
    exchange.sides.forEach((turn, index) => {
      for (const { text } of cited.get(turn?.key) ?? []) highlightWords(node.children[index], text);
    });
    return node;
  };
  const pairs = directExchanges(debate).filter(wanted);
  return pairs.length > 0 && section(title, pairs.map(pair));
}
