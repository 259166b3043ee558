// Forms whose entries outlive a reload, for as long as the tab is open.
import { aside, fill, h } from "../../../workspace/report/assets/dom.js";

/** One form's entries, by name. */
export class Entries {
  #key;
  #values;
  onchange = () => {};

  constructor(key) {
    this.#key = `moot/form/${key}`;
    this.#values = new Map(JSON.parse(sessionStorage.getItem(this.#key)));
  }

  get(name, otherwise = "") {
    return this.#values.get(name) ?? otherwise;
  }

  /** Returns false if the browser has no room to keep it. */
  set(name, value) {
    this.#values.set(name, value);
    this.onchange();
    try {
      sessionStorage.setItem(this.#key, JSON.stringify([...this.#values]));
      return true;
    } catch {
      sessionStorage.removeItem(this.#key);
      return false;
    }
  }

  forget() {
    sessionStorage.removeItem(this.#key);
  }

  /** Tie a control to the entry `name`. */
  bind(name, control, otherwise = "") {
    const property = control.type === "checkbox" ? "checked" : "value";
    control[property] = this.get(name, otherwise);
    control.addEventListener("input", () => this.set(name, control[property]));
    return control;
  }
}

export const labelled = (name, control, hint) =>
  h("div.field", h("label", h("b", name), control), hint && aside(hint));

export const picker = (options) =>
  h(
    "select",
    options.map(([value, text]) => h("option", { value }, text)),
  );

export const button = (text, onclick) => h("button", { type: "button", onclick }, text);

export const problemLine = () => h("p.notice.bad", { role: "alert", hidden: true });

/** A form's `onsubmit`, which does `work` instead of loading another page. */
export const onSubmit = (work) => (event) => {
  event.preventDefault();
  work();
};

/** Do `work` with the container's buttons disabled, and put any failure in `problem`. */
export async function attempt(container, problem, work) {
  const buttons = [...container.querySelectorAll("button:enabled")];
  for (const each of buttons) each.disabled = true;
  problem.hidden = true;
  try {
    await work();
  } catch (error) {
    fill(problem, error.field && h("b", `${error.field}: `), error.message).hidden = false;
    problem.scrollIntoView({ block: "nearest" });
  }
  for (const each of buttons) each.disabled = false;
}

/** Files to upload, kept in `entries` as `files`. `read` gives the content to send for one. */
export function uploads(entries, read) {
  const [list, problem] = [h("ul.files"), problemLine()];
  const files = () => entries.get("files", []);
  const show = (kept = true) => {
    const drop = (file) =>
      show(
        entries.set(
          "files",
          files().filter((each) => each !== file),
        ),
      );
    const line = (file) =>
      h(
        "li",
        file.name,
        button("Remove", () => drop(file)),
      );
    fill(
      list,
      files().map(line),
      !kept && h("li.quiet", "These are too large to outlive a reload."),
    );
  };
  async function add() {
    const chosen = [...input.files];
    input.value = "";
    for (const file of chosen) {
      const added = { name: file.name, ...(await read(file)) };
      show(entries.set("files", [...files().filter(({ name }) => name !== file.name), added]));
    }
  }
  const onchange = () => attempt(list, problem, add);
  const input = h("input", {
    type: "file",
    multiple: true,
    "aria-label": "Add documents",
    onchange,
  });
  show();
  return h("div.field", h("b", "Documents"), list, input, problem);
}
