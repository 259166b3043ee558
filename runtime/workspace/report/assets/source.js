// A quotation or a figure where it stands in its source.
import { aside, badge, h, section } from "./dom.js";
import { counted } from "./format.js";
import { messageCard } from "./message.js";
import { seatName } from "./seats.js";
import { highlightWords } from "./text.js";

const ORIGINS = {
  source: ["from your material", "good"],
  calculation: ["calculated", "live"],
  estimate: ["estimate", "warn"],
  target: ["target", "plain"],
  untraced: ["untraced", "bad"],
};

export const originBadge = ({ origin }) => badge(...ORIGINS[origin]);

export function originOf({ origin, source, place, formula, name, basis, check, problem }) {
  return {
    source: `Stated in ${source}, ${place}.`,
    calculation: `Code redid the sum: ${formula}`,
    estimate: `${name}. Basis: ${basis} Check: ${check}`,
    target: `A threshold or a limit that its author proposes: ${name}`,
    untraced: problem || "Code found no origin for it.",
  }[origin];
}

/** `key` is a turn's key, then the number of one of its quotations. */
export function passageView(debate, key) {
  const cut = key.lastIndexOf("/");
  const turn = debate.messages.get(key.slice(0, cut));
  const quote = turn?.quotes?.[key.slice(cut + 1)];
  if (!quote?.source) return aside("This debate has no such passage.");
  const link = h("a", { href: debate.link("message", turn.key) }, debate.stepTitle(turn.step));
  return h(
    "div.column",
    h(
      "div.citing",
      aside("Quoted by ", seatName(debate, turn.sender), " in ", link),
      h("q", { dir: "auto" }, quote.text),
    ),
    inSource(debate, quote),
  );
}

export function figureView(debate, number) {
  const traced = debate.verdict?.figures[number];
  if (!traced) return aside("The verdict has no such figure.");
  const context = h("p", { dir: "auto" }, traced.context);
  return h(
    "div.column",
    h(
      "div.citing",
      h("h2", traced.text, " ", originBadge(traced)),
      context,
      aside(originOf(traced)),
      traced.origin === "calculation" && traced.estimated && aside("It rests on an estimate."),
    ),
    traced.origin === "source" && inSource(debate, traced),
  );
}

function inSource(debate, { source, place, passage }) {
  const turn = debate.messages.get(passage?.item);
  if (turn) {
    const card = messageCard(debate, turn);
    highlightWords(card.querySelector(":scope > .prose"), passage.text);
    return h("div.sheet-of-source", card);
  }
  const title = h("h2", h("span", source), " ", h("span.quiet", place));
  if (!passage) return [title, aside("This page does not hold that text.")];
  const body =
    passage.whole == null ? excerptOf(passage) : wholeText(debate, passage.whole, [passage]);
  return [title, body, debate.shared && aside("A shared page holds only the cited passages.")];
}

const excerptOf = ({ before, text, after }) =>
  h("div.source.verbatim", { dir: "auto" }, before, h("mark", text), after);

/** Offsets count code points. */
function wholeText(debate, number, passages) {
  const { text = "", omitted } = debate.texts[number];
  const [characters, pieces] = [[...text], []];
  let done = 0;
  for (const { start = 0, text: words } of passages.toSorted(
    (a, b) => (a.start ?? 0) - (b.start ?? 0),
  )) {
    const end = start + [...words].length;
    if (end <= done) continue;
    const from = Math.max(start, done);
    pieces.push(characters.slice(done, from).join(""));
    pieces.push(h("mark", characters.slice(from, end).join("")));
    done = end;
  }
  const rest = omitted && `The run folder has ${counted(omitted, "more character")}.`;
  return [
    h(
      "div.source.verbatim.sheet-of-source",
      { dir: "auto", tabindex: 0 },
      pieces,
      characters.slice(done).join(""),
    ),
    rest && aside(`Shortened for this page. ${rest}`),
  ];
}

/** A document, with every passage that was cited from it. */
export function sourceView(debate, name) {
  if (!debate.documents.some((each) => each.name === name)) {
    return aside("This debate has no such document.");
  }
  const cited = [...debate.turns.flatMap((turn) => turn.quotes), ...(debate.verdict?.figures ?? [])]
    .map(({ passage }) => passage)
    .filter((passage) => passage?.item === `document/${name}`);
  const number = debate.sources.get(name);
  const held = (passage) => number != null && passage.whole === number;
  const apart = new Map(cited.filter((each) => !held(each)).map((each) => [each.text, each]));
  return h(
    "div.column",
    section(
      name,
      aside(
        debate.shared
          ? "A shared page holds only the cited passages."
          : "What the debate cited is highlighted.",
      ),
      number != null && wholeText(debate, number, cited.filter(held)),
      [...apart.values()].map(excerptOf),
    ),
  );
}
