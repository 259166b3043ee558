// The server's debates, newest first.
import { aside, badge, fill, h, redraw } from "../../../workspace/report/assets/dom.js";
import { moment, statusTone, titled } from "../../../workspace/report/assets/format.js";
import { attempt, button, problemLine } from "./forms.js";
import { ask, send } from "./server.js";

const LISTING_MS = 4000;

export async function listingPage(page, signal, before = "") {
  const list = await debateList({ before }, signal, (lines) =>
    lines.length
      ? lines
      : aside("There are none yet. ", h("a", { href: "#new" }, "Start the first.")),
  );
  fill(page, h("div.column", h("h1", "Debates"), list));
}

/** The debates that `query` selects, kept up to date. `frame` gives what to show for their lines. */
export async function debateList(query, signal, frame) {
  const [list, problem] = [h("div"), problemLine()];
  let drawn;

  function line({ id, question, protocol, parent, status, created, stop }) {
    const kind = protocol === "ask" ? "Question" : parent ? "Revisit" : titled(protocol);
    const remove = () => attempt(list, problem, () => deleteDebate(id, question).then(draw));
    return h(
      "div.listed",
      h("a.asked", { href: `#debates/${id}/verdict`, dir: "auto" }, question),
      badge(stop?.label ?? status, statusTone(status)),
      h("span.quiet", `${kind} · ${moment(created * 1000)}`),
      button("Delete", remove),
      stop && h("span.stopped", stop.reason),
    );
  }

  async function draw() {
    const { debates, next } = await ask(`page/debates?${new URLSearchParams(query)}`, { signal });
    // Drawing the same again would take the keyboard's place away.
    if (drawn === JSON.stringify(debates)) return;
    drawn = JSON.stringify(debates);
    const older = next && h("p", h("a", { href: `#before/${next}` }, "Older debates"));
    redraw(list, frame(debates.map(line)), older);
  }

  await draw();
  // A list that cannot be refreshed is still worth showing.
  const timer = setInterval(() => document.hidden || draw().catch(() => {}), LISTING_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  return h("div", problem, list);
}

/** Returns whether the user went through with it. */
export async function deleteDebate(id, question) {
  if (!confirm(`Delete this debate and all its files for good?\n\n${question.slice(0, 200)}`))
    return false;
  await send(`v1/debates/${encodeURIComponent(id)}`, { method: "DELETE" });
  return true;
}
