// The replies that are being written just now.
import { h } from "../../../workspace/report/assets/dom.js";
import { seatName } from "../../../workspace/report/assets/seats.js";

const DRAFT_TAIL = 600;

export function draftStrip(debate) {
  const node = h("div.drafts", { role: "group", "aria-label": "Being written", tabindex: 0 });
  const [texts, cards] = [new Map(), new Map()];

  function paint(key) {
    const text = texts.get(key)?.slice(-DRAFT_TAIL).join("");
    if (cards.has(key)) cards.get(key).querySelector(".verbatim").textContent = text || "…";
  }

  /** `at` counts code points, so a draft is kept as a list of them. */
  function write({ key, at, text }) {
    texts.set(key, (texts.get(key) ?? []).slice(0, at).concat([...text]));
    paint(key);
  }

  function update() {
    node.hidden = debate.result.status !== "running";
    for (const [key, card] of cards) {
      if (debate.pending.has(key)) continue;
      card.remove();
      cards.delete(key);
    }
    for (const [key, { seat, phase }] of debate.pending) {
      if (cards.has(key)) continue;
      const header = h(
        "header",
        seatName(debate, seat),
        " ",
        h("span.quiet", debate.phaseTitle(phase)),
      );
      cards.set(
        key,
        node.appendChild(h("div.draft", header, h("div.tail", h("div.verbatim", { dir: "auto" })))),
      );
      paint(key);
    }
  }

  return { node, write, update };
}
