// Building the page. Strings become text nodes; only text.js inserts HTML.

/** `h("a.quiet", {href}, "text")`. Keys are attributes, `on…` listeners or `--…` style variables. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) node.style.setProperty(key, value);
    else node.setAttribute(key, value === true ? "" : value);
  }
  return fill(node, children);
}

/** Replace a node's children. Lists are flattened, and all that is falsy is left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

const unfolded = new Set();

/** A disclosure whose content is built when it opens. It stays open when it is drawn again. */
export function fold(id, summary, build, open = false) {
  const node = h("details", h("summary", { "data-focus": id }, summary));
  const show = () => node.children.length === 1 && node.append(h("div.folded", build()));
  node.addEventListener("toggle", () => {
    if (node.open) show();
    if (!open) unfolded[node.open ? "add" : "delete"](id);
  });
  node.open = open || unfolded.has(id);
  if (node.open) show();
  return node;
}

/** Draw again without taking the keyboard's place away. */
export function redraw(node, ...children) {
  const mark = (each) => each.dataset.focus ?? each.getAttribute("href");
  const held = node.contains(document.activeElement) && mark(document.activeElement);
  fill(node, children);
  if (!held) return;
  const again = [...node.querySelectorAll("a, summary")].find((each) => mark(each) === held);
  again?.focus({ preventScroll: true });
}

export const section = (title, ...children) => h("section", h("h2", title), children);

export const aside = (...children) => h("p.quiet", children);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

/** The first cell of each row heads it. */
export function table(kind, heads, rows) {
  const line = ([first, ...rest]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", cell)),
    );
  const top = h(
    "tr",
    heads.map((head) => h("th", { scope: "col" }, head)),
  );
  return h("div.scrolls", h(`table.${kind}`, h("thead", top), h("tbody", rows.map(line))));
}

export function choice(label, options, onchange) {
  const entries = options.map(([value, text]) => h("option", { value }, text));
  return h("select", { "aria-label": label, onchange }, entries);
}

/** A long list, drawn a page at a time as the reader nears its end, and whole for printing. */
export function paged(draw, page) {
  const list = h("div");
  const more = h("button.more", { type: "button", onclick: () => grow(items.length) });
  let items = [];
  let wanted = page;

  function grow(by) {
    wanted += by;
    list.append(...items.slice(list.children.length, wanted).map(draw));
    more.hidden = wanted >= items.length;
    more.textContent = `Show the other ${items.length - wanted}`;
  }

  /** Nodes that `draw` gives again are left in place, with whatever is selected in them. */
  function show(next) {
    items = next;
    const nodes = items.slice(0, wanted).map(draw);
    const kept = new Set(nodes);
    for (const old of [...list.children]) if (!kept.has(old)) old.remove();
    let at = list.firstChild;
    for (const node of nodes) {
      if (node === at) at = at.nextSibling;
      else list.insertBefore(node, at);
    }
    grow(0);
  }

  const near = (entries) => entries.at(-1).isIntersecting && grow(page);
  new IntersectionObserver(near, { rootMargin: "1200px" }).observe(more);
  return { node: h("div", list, more), show };
}

/** What is built only for printing. */
export function onPaper(build) {
  const node = h("div.on-paper");
  node.addEventListener("print", () => fill(node, build()), { once: true });
  return node;
}

addEventListener("beforeprint", () => {
  for (const node of document.querySelectorAll(".on-paper")) node.dispatchEvent(new Event("print"));
  for (const more of document.querySelectorAll("button.more")) more.click();
  for (const folded of document.querySelectorAll(
    ".document section:not(.repeats) details:not([open])",
  )) {
    folded.open = true;
    folded.dispatchEvent(new Event("toggle")); // The browser's own would come after the printing.
  }
});
