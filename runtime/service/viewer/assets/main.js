// The live page. Its addresses are `#`, `#before/ID`, `#new` and `#debates/ID/VIEW`.
import { fill, h } from "../../../workspace/report/assets/dom.js";
import { address, themeButton } from "../../../workspace/report/assets/shell.js";
import { button, labelled } from "./forms.js";
import { listingPage } from "./listing.js";
import { hasToken, keepToken } from "./server.js";
import { startPage } from "./start.js";
import { watchPage } from "./watch.js";

const stage = h("div.stage");
let visit = null;

async function route() {
  const [kind, id] = address().split("/");
  if (visit?.navigate && visit.id === id && kind === "debates") return visit.navigate();
  leave();
  const here = { id, control: new AbortController() };
  visit = here;
  const { signal } = here.control;
  const open = kind === "new" ? startPage : kind === "debates" && id ? watchPage : listingPage;
  try {
    here.navigate = await open(stage, signal, id);
  } catch (error) {
    if (signal.aborted) return;
    fill(stage, h("p.notice.bad", { role: "alert" }, error.message), button("Try again", route));
  }
}

function leave() {
  visit?.control.abort();
  visit = null;
  scrollTo(0, 0);
  document.title = "Moot";
}

function askForToken() {
  leave();
  const token = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "off",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(token.value.trim());
    route();
  };
  const form = h(
    "form.column",
    { onsubmit },
    h("h1", "This server needs its token"),
    hasToken() && h("p.notice.bad", { role: "alert" }, "The server did not accept that token."),
    labelled("Token", token, "The value of MOOT_TOKEN. It is kept only while this tab is open."),
    h("button.primary", "Continue"),
  );
  fill(stage, form);
  token.focus();
}

const places = [h("a", { href: "#" }, "Debates"), h("a", { href: "#new" }, "New debate")];
document.body.append(h("nav.masthead", h("span.brand", "Moot"), places, themeButton()), stage);
addEventListener("unauthorized", askForToken);
addEventListener("hashchange", route);
route();
