// report.html: one debate, from the data that the page carries.
import { Debate } from "./debate.js";
import { h } from "./dom.js";
import { debateShell, themeButton } from "./shell.js";

const reported = new Debate().absorb(JSON.parse(document.getElementById("data").textContent));
const report = debateShell(reported, {
  unfinished: "This debate is incomplete. It was still running, or its process had died.",
});
document.body.append(
  h("div.masthead", h("span.brand", "Moot"), themeButton()),
  report.node,
  h("footer.colophon", `Run ${reported.result.id}. Language models wrote this debate.`),
);
addEventListener("hashchange", report.navigate);
report.navigate();
