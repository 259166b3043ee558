// The first view, for whoever has to decide: the memo, what lies behind it, and how far to trust it.
import { aside, fold, h, section } from "./dom.js";
import { flagNotice } from "./evidence.js";
import { counted, figure, money, titled } from "./format.js";
import { decisionCard, memoOpening, memoReasoning } from "./memo.js";
import { movementSection } from "./movement.js";
import { mainParts, otherParts, qualifiers } from "./parts.js";
import { seatName } from "./seats.js";
import { firstHand, linkedText, textBlock } from "./text.js";

const FIRST_FLAGS = 2;

export function verdictView(debate) {
  const quotes = debate.turns.flatMap((turn) => turn.quotes);
  const decided = Boolean(debate.verdict);
  return h(
    "div.document",
    h("div.decision", decided ? memoWithParts(debate) : undecided(debate)),
    h("aside.checks", { "aria-label": "How far to trust it" }, checks(debate, quotes)),
    h(
      "div.column",
      decided && mainParts(debate, "advice"),
      firstFlags(debate),
      laterQuestions(debate),
      decided && otherParts(debate),
      movementSection(debate),
      debate.summary && summarySection(debate, quotes),
      briefSection(debate),
    ),
  );
}

const memoWithParts = (debate) => [
  decisionCard(debate, qualifiers(debate.verdict)),
  mainParts(debate, "places"),
  memoOpening(debate),
  mainParts(debate, "scores"),
  memoReasoning(debate),
];

function undecided(debate) {
  const step = debate.steps.at(-1);
  const open = ["queued", "running", "paused"].includes(debate.result.status) && !debate.damage;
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

function laterQuestions({ asked }) {
  const entry = ({ id, question, answer }) =>
    h("article.entry", h("b", { dir: "auto" }, question), textBlock(answer), aside(`Run ${id}`));
  return asked.length > 0 && section("Asked since", asked.map(entry));
}

function summarySection(debate, quotes) {
  const { summary, result, verdict } = debate;
  const text = linkedText(debate, summary, quotes);
  const title = text.querySelector("h3:first-child");
  if (title?.textContent.endsWith(result.question)) title.remove(); // It heads the page already.
  const name = ["Summary ", h("code", result.summary)];
  if (verdict)
    return h(
      "section.summary.repeats",
      fold("summary", name, () => text),
    );
  return h("section.summary", h("h2", name), text);
}

function checks(debate, quotes) {
  const { audit, movement, usage, turns, parent, flags } = debate.result;
  const verified = quotes.filter((quote) => quote.source).length;
  const bare = movement.filter((move) => !move.evidence).length;
  const check = (name, view, tone, text) => [
    h("dt", name),
    h(`dd.${tone}`, view ? h("a", { href: debate.link(view) }, text) : text),
  ];
  const own = quotes.filter(firstHand).length;
  const whose = `${figure(own)} from your material, ${figure(verified - own)} from seats`;
  const found = quotes.length
    ? `${figure(verified)} of ${figure(quotes.length)} verified: ${whose}`
    : "None made";
  const figures = debate.verdict?.figures ?? [];
  const traced = figures.filter(({ origin }) => origin !== "untraced").length;
  const guessed = figures.filter(({ estimated }) => estimated).length;
  const origins = `${traced} of ${figures.length} traced${guessed ? `, ${guessed} to an estimate` : ""}`;
  const held = audit?.order_sensitive ? "The verdict changed" : "The verdict held";
  const moved = counted(movement.length, "move") + (bare ? `, ${bare} with no new evidence` : "");
  const lesser = flags.filter((flag) => !flag.alert).length;
  // A fork's usage counts what it took over.
  const reused = parent?.kind === "fork" ? parent : { reused_calls: 0, reused_cost: 0 };
  const calls = Object.values(usage.calls).reduce((a, b) => a + b, 0) - reused.reused_calls;
  const cost = usage.cost == null ? null : Math.max(usage.cost - reused.reused_cost, 0);
  const hosted = flags.some(({ kind }) => kind === "host");
  const unsettled = usage.unsettled > 0 ? ` and up to ${money(usage.unsettled)} unsettled` : "";
  const spent = `${hosted && !cost ? "Not counted" : titled(money(cost))}${unsettled}, ${counted(calls, "model call")}`;
  return h(
    "dl",
    check("Quotations", "evidence", verified < quotes.length ? "warn" : "plain", found),
    figures.length > 0 &&
      check("Figures", "evidence", traced < figures.length ? "warn" : "plain", origins),
    audit &&
      check("Judged again, in reverse", "evidence", audit.order_sensitive ? "warn" : "plain", held),
    movement.length > 0 && check("Positions", "", bare ? "warn" : "plain", moved),
    lesser > 0 && check("Flags", "", "plain", `${lesser}, further down`),
    check("Debate", "transcript", "plain", counted(turns, "turn")),
    check("Cost", debate.shared ? "" : "calls", "plain", spent),
  );
}

function briefSection(debate) {
  const group = (name, entries) => entries.length > 0 && [h("h3", name), entries];
  const seat = ({ name, model, dropped }) =>
    h("p", seatName(debate, name), " ", h("span.quiet", model, dropped && ` · Left: ${dropped}`));
  const source = ({ name, size }) =>
    h(
      "p",
      h("a", { href: debate.link("source", name) }, name),
      " ",
      h("span.quiet", counted(size, "character")),
    );
  const example = ({ name, text }) => fold(`case/${name}`, name, () => textBlock({ text }));
  const choices = (debate.verdict?.memo?.remarks ?? []).filter(({ kind }) => kind !== "note");
  const chosen = ({ kind, text, about }) =>
    h("p", kind === "edit" ? `Set to be argued: ${text}` : `Set aside: ${about[0]}. ${text}`);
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
      group("Choices at gates", choices.map(chosen)),
      group("Seats", debate.result.seats.map(seat)),
    ),
  );
}
