// The replies that are being written just now, and the calls that are being tried again.
import { fill, h } from "../../../workspace/report/assets/dom.js";
import { duration } from "../../../workspace/report/assets/format.js";
import { seatName } from "../../../workspace/report/assets/seats.js";

export function draftStrip(debate) {
  const node = h("div.drafts", { role: "group", "aria-label": "Being written", tabindex: 0 });
  const cards = new Map();

  function newCard({ seat, phase }) {
    const title = h("span.quiet", debate.phaseTitle(phase));
    const header = h("header", seatName(debate, seat), " ", title);
    return node.appendChild(h("div.draft", header, h("div")));
  }

  /** `texts` has the end of each draft, by the key of its call. */
  function update(texts = {}) {
    node.hidden = debate.result.status !== "running";
    const failures = retried(debate.rows);
    const calls = new Map([...failures, ...debate.pending]);
    for (const [key, card] of cards) {
      if (calls.has(key)) continue;
      card.remove();
      cards.delete(key);
    }
    for (const [key, call] of calls) {
      if (!cards.has(key)) cards.set(key, newCard(call));
      const [body, failure] = [cards.get(key).lastChild, !texts[key] && failures.get(key)];
      body.className = failure ? "retry" : "tail";
      if (failure) fill(body, retryNotice(failure, debate.pending.has(key)));
      else fill(body, h("div.verbatim", { dir: "auto" }, texts[key] || "…"));
    }
  }

  return { node, update };
}

/** The latest failure of each call that is still being tried, by key. */
function retried(rows) {
  const failures = new Map();
  for (const row of rows) {
    if (row.type === "call_failed" && row.retry_in != null)
      failures.set(row.key, { ...row, attempt: (failures.get(row.key)?.attempt ?? 0) + 1 });
    else if (row.type === "call_failed" || row.type === "model_call") failures.delete(row.key);
    else if (row.type === "concluded" || row.type === "run_resumed") failures.clear();
  }
  return failures;
}

function retryNotice({ attempt, retry_in: wait, error }, sent) {
  const when = sent ? "now" : `after ${duration(wait)}`;
  return [h("b", `Attempt ${attempt} failed. Trying again ${when}.`), h("div", error)];
}
