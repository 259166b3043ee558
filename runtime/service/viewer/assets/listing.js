// The server's debates, newest first.
import { aside, badge, fill, h, redraw } from "../../../workspace/report/assets/dom.js";
import { moment, statusTone, titled } from "../../../workspace/report/assets/format.js";
import { ask } from "./server.js";

const LISTING_MS = 4000;

export async function listingPage(page, signal, before) {
  const path = `v1/debates${before ? `?before=${encodeURIComponent(before)}` : ""}`;
  const list = h("div");
  const line = ({ id, question, protocol, status, created }) =>
    h(
      "a.listed",
      { href: `#debates/${id}/verdict` },
      h("span.asked", { dir: "auto" }, question),
      badge(status, statusTone(status)),
      h("span.quiet", `${titled(protocol)} · ${moment(created * 1000)}`),
    );

  async function draw() {
    const { debates, next } = await ask(path, { signal });
    redraw(
      list,
      debates.length
        ? debates.map(line)
        : aside("There are none yet. ", h("a", { href: "#new" }, "Start the first.")),
      next && h("p", h("a", { href: `#before/${next}` }, "Older debates")),
    );
  }

  await draw();
  // A list that cannot be refreshed is still worth showing.
  const timer = setInterval(() => document.hidden || draw().catch(() => {}), LISTING_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  fill(page, h("div.column", h("h1", "Debates"), list));
}
