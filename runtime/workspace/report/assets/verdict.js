// The first view, for whoever has to decide: the answer, the dissent, and how far to trust them.
import { aside, badge, fold, h, section } from "./dom.js";
import { flagNotice } from "./evidence.js";
import { counted, figure, money, titled } from "./format.js";
import { movementSection } from "./movement.js";
import { seatName } from "./seats.js";
import { firstHand, plainText, textBlock } from "./text.js";

const HEADLINE_LENGTH = 240;
const FIRST_FLAGS = 2;

export function verdictView(debate) {
  const quotes = debate.turns.flatMap((turn) => turn.quotes);
  const { verdict } = debate;
  return h(
    "div.document",
    h("div.decision", verdict ? decision(debate) : undecided(debate), firstFlags(debate)),
    h("aside.checks", { "aria-label": "How far to trust it" }, checks(debate, quotes)),
    h(
      "div.column",
      movementSection(debate),
      debate.summary && summarySection(debate, quotes),
      briefSection(debate),
    ),
  );
}

function decision(debate) {
  const { answer, confidence, change, dissent } = debate.verdict;
  const brief = plainText(answer).length <= HEADLINE_LENGTH;
  const objection = ({ seat, reason }) => [
    h("dt", seatName(debate, seat)),
    h("dd", textBlock(reason)),
  ];
  return [
    h(
      "section.verdict",
      h("h2", "Verdict ", confidence && badge(`confidence: ${confidence}`)),
      h(brief ? "div.answer.headline" : "div.answer", textBlock(answer)),
      change && h("div.change", h("h3", "What would change it"), textBlock(change)),
    ),
    section(
      "Dissent",
      dissent.length ? h("dl.dissent", dissent.map(objection)) : aside("None was recorded."),
    ),
  ];
}

function undecided(debate) {
  const step = debate.steps.at(-1);
  const open = ["queued", "running", "paused"].includes(debate.result.status);
  return h(
    "section.verdict.open",
    h("h2", "Verdict"),
    h("div.answer.headline", open ? "No verdict yet" : "No verdict"),
    aside(
      step ? `Latest phase: ${debate.stepTitle(step)}. ` : "The debate has not begun. ",
      debate.turns.length > 0 && h("a", { href: debate.link("transcript") }, "Read what was said."),
    ),
  );
}

/** The alerts stand above the tabs. These are the lesser flags. */
function firstFlags(debate) {
  const notes = debate.result.flags.filter((flag) => !flag.alert);
  if (!notes.length) return null;
  const notices = (flags) => () => flags.map((flag) => flagNotice(debate, flag));
  const rest = notes.slice(FIRST_FLAGS);
  return section(
    "Flags",
    notices(notes.slice(0, FIRST_FLAGS))(),
    rest.length > 0 &&
      fold("flags", h("span.quiet", counted(rest.length, "more flag")), notices(rest)),
  );
}

function summarySection({ summary, result }, quotes) {
  const text = textBlock(summary, quotes);
  const title = text.querySelector("h3:first-child");
  if (title?.textContent.endsWith(result.question)) title.remove(); // It heads the page already.
  return h("section.summary", h("h2", "Summary ", h("code", result.summary)), text);
}

function checks(debate, quotes) {
  const { audit, movement, usage, turns } = debate.result;
  const verified = quotes.filter((quote) => quote.source).length;
  const bare = movement.filter((move) => !move.evidence).length;
  const calls = counted(debate.calls.size, "model call");
  const check = (name, view, tone, text) => [
    h("dt", name),
    h(`dd.${tone}`, view ? h("a", { href: debate.link(view) }, text) : text),
  ];
  const own = quotes.filter(firstHand).length;
  const whose = `${figure(own)} from your material, ${figure(verified - own)} from seats`;
  const found = quotes.length
    ? `${figure(verified)} of ${figure(quotes.length)} verified: ${whose}`
    : "None made";
  const held = audit?.order_sensitive ? "The verdict changed" : "The verdict held";
  const moved = counted(movement.length, "move") + (bare ? `, ${bare} with no new evidence` : "");
  return h(
    "dl",
    check("Quotations", "evidence", verified < quotes.length ? "warn" : "plain", found),
    audit &&
      check("Judged again, in reverse", "evidence", audit.order_sensitive ? "warn" : "plain", held),
    movement.length > 0 && check("Positions", "", bare ? "warn" : "plain", moved),
    check("Debate", "transcript", "plain", counted(turns, "turn")),
    check("Cost", "calls", "plain", `${titled(money(usage.cost))}, ${calls}`),
  );
}

function briefSection(debate) {
  const group = (name, entries) => entries.length > 0 && [h("h3", name), entries];
  const seat = ({ name, model, dropped }) =>
    h("p", seatName(debate, name), " ", h("span.quiet", model, dropped && ` · Left: ${dropped}`));
  const source = ({ name, size }) => h("p", name, " ", h("span.quiet", counted(size, "character")));
  const example = ({ name, text }) => fold(`case/${name}`, name, () => textBlock({ text }));
  return section(
    "What went in",
    h(
      "div.inputs",
      group("Documents", debate.documents.map(source)),
      group("Cases", debate.cases.map(example)),
      group(
        "Constraints and notes",
        debate.constraints.map((text) => h("p", text)),
      ),
      group("Seats", debate.result.seats.map(seat)),
    ),
  );
}
