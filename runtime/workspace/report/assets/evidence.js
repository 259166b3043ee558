// What code checked: the audit, the figures and the ledger of quotations.
import { aside, fold, h, paged, section } from "./dom.js";
import { figure } from "./format.js";
import { quotationLine } from "./message.js";
import { seatName } from "./seats.js";
import { originBadge, originOf } from "./source.js";
import { firstHand } from "./text.js";

export function evidenceView(debate) {
  const { audit } = debate.result;
  const ledger = debate.turns.flatMap((turn) => turn.quotes.map((quote) => ({ turn, quote })));
  const part = (title, lines) => {
    if (!lines.length) return null;
    const list = paged((line) => ledgerLine(debate, line), 100);
    list.show(lines);
    return [h("h3", `${title} (${figure(lines.length)})`), list.node];
  };
  return h(
    "div.column",
    audit && auditSection(debate, audit),
    figuresSection(debate),
    section(
      "Quotations",
      aside(
        "Code looked for each quotation in what its author could see. ",
        "“Verified” means that the words are there, not that they are true.",
      ),
      !ledger.length && h("p", "No turn quoted anything."),
      part(
        "Not found",
        ledger.filter(({ quote }) => !quote.source),
      ),
      part(
        "Verified in your material",
        ledger.filter(({ quote }) => firstHand(quote)),
      ),
      part(
        "Verified in what the seats wrote",
        ledger.filter(({ quote }) => quote.source && !firstHand(quote)),
      ),
    ),
  );
}

export function flagNotice(debate, { text, turn, alert }) {
  const link =
    debate.messages.has(turn) && h("a", { href: debate.link("message", turn) }, "Read it");
  return h(alert ? "p.notice.warn" : "p.notice.plain", text, " ", link);
}

function auditSection(debate, { first, second, order_sensitive: changed }) {
  const named = (answer) => h("dd", debate.seats.get(answer)?.title ?? answer);
  const again = debate.rows.findLast((row) => row.kind === "audit");
  return section(
    changed ? "Audit: the verdict changed" : "Audit: the verdict held",
    aside("It was judged again, with the order reversed and the names hidden."),
    h(
      "dl.dissent",
      h("dt", "First ruling"),
      named(first),
      h("dt", h("a", { href: debate.link("message", again.key) }, "Second ruling")),
      named(second),
    ),
  );
}

function figuresSection(debate) {
  const line = (traced, number) =>
    h(
      "div.ledger",
      h("div", h("a", { href: debate.link("figure", number) }, traced.text)),
      h("div", originBadge(traced), " ", h("span.quiet", originOf(traced))),
    );
  const lines = (debate.verdict?.figures ?? []).map(line);
  const distinct = new Map(lines.map((each) => [each.textContent, each]));
  const list = () => [...distinct.values()];
  const summary = "Where each figure of the verdict came from";
  return lines.length > 0 && section("Figures", fold("figures", summary, list));
}

function ledgerLine(debate, { turn, quote }) {
  const where = h(
    "a.quiet",
    { href: debate.link("message", turn.key) },
    debate.stepTitle(turn.step),
  );
  return h(
    "div.ledger",
    h("div", seatName(debate, turn.sender), where),
    h("div", quotationLine(quote)),
  );
}
