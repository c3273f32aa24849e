// @ts-check
// Every page works without this script. It adds live updates, dialogs and live logs.

const refreshEvery = 2000;
const tailEvery = 1000;
/** The most characters of a log that a page keeps. */
const logRoom = 2_000_000;

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Response} response */
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

/** @param {Node} node */
function selected(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/**
 * Makes a node like its new version. What has not changed is left alone, and with
 * it scroll, focus and what has been typed. So is text while it is selected.
 * @param {Node} node
 * @param {Node} next
 */
function morph(node, next) {
  if (!(node instanceof Element && next instanceof Element)) {
    if (node.nodeValue !== next.nodeValue && !selected(node)) node.nodeValue = next.nodeValue;
    return;
  }
  if (node.hasAttribute("data-keep") || (node === document.activeElement && node.matches("select, input"))) return;
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }

  const wanted = [...next.childNodes];
  const ids = new Set(wanted.map(idOf));
  /** @type {Map<string, ChildNode>} */
  const known = new Map();
  for (const child of [...node.childNodes]) {
    const id = idOf(child);
    if (id && ids.has(id)) known.set(id, child);
    else if (id) child.remove();
  }
  let at = node.firstChild;
  for (const child of wanted) {
    const id = idOf(child);
    const old = id ? known.get(id) : at && !idOf(at) && at.nodeName === child.nodeName ? at : undefined;
    if (!old) {
      node.insertBefore(child, at);
      continue;
    }
    if (old === at || old.contains(document.activeElement) || selected(old)) {
      // Moving it would take its focus and selection, so those before it make way.
      while (at && at !== old) {
        const skipped = at;
        at = at.nextSibling;
        node.append(skipped);
      }
      at = old.nextSibling;
    } else {
      node.insertBefore(old, at);
    }
    morph(old, child);
  }
  while (at) {
    const extra = at;
    at = at.nextSibling;
    extra.remove();
  }
}

/** Fetches the page again, and shows what is new. */
async function refresh() {
  const { search } = location;
  const patience = new AbortController();
  setTimeout(() => patience.abort(), 15_000);
  try {
    const response = await fetch(location.href, { headers: { "Tender-Refresh": "1" }, signal: patience.signal });
    if (response.status === 401) return location.reload();
    if (response.status >= 500) throw new Error(response.statusText);
    const next = await parse(response);
    if (search !== location.search) return; // a newer search is on its way
    // An error has come or gone.
    if (next.body.dataset.live !== document.body.dataset.live) return location.reload();
    morph(document.body, next.body);
    byId("outdated").hidden = true;
  } catch {
    byId("outdated").hidden = false;
  }
}

async function keepLive() {
  for (await sleep(refreshEvery); "live" in document.body.dataset; await sleep(refreshEvery)) {
    if (!document.hidden) await refresh();
  }
}

/**
 * Appends what a task writes to its log.
 * @param {HTMLElement} log
 */
async function follow(log) {
  byId("following").hidden = false;
  log.scrollTop = log.scrollHeight;
  let length = log.textContent?.length ?? 0;
  for (let state = ""; state !== "ended"; ) {
    if (state !== "more") await sleep(tailEvery);
    state = "";
    if (document.hidden) continue;
    try {
      const response = await fetch(`${log.dataset.tail}&offset=${log.dataset.offset}`);
      if (response.status >= 500) continue;
      if (!response.ok) break;
      const text = await response.text();
      state = response.headers.get("Tender-Log") ?? "";
      log.dataset.offset = response.headers.get("Tender-Offset") ?? "";
      if (text === "") continue;
      const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 8 && !selected(log);
      log.append(text);
      for (length += text.length; length > logRoom && log.firstChild; log.firstChild.remove()) {
        length -= log.firstChild.textContent?.length ?? 0;
      }
      if (atEnd) log.scrollTop = log.scrollHeight;
    } catch {
      // The page says that the server is away, and the log goes on when it is back.
    }
  }
  byId("following").hidden = true;
}

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));

/**
 * Shows the question that a link leads to, or else goes there.
 * @param {HTMLAnchorElement} link
 */
async function ask(link) {
  const form = await fetch(link.href).then(parse).then((page) => page.querySelector("#question")?.parentElement, () => null);
  if (!form) return location.assign(link.href);
  dialog.replaceChildren(form);
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // The second click of a double one would answer a question unread, or replace an action's result by its refusal as stale.
  if (event.detail > 1 && event.target.closest("[data-ask], form[method=post] button")) return event.preventDefault();
  const link = event.target.closest("a");
  if (link && "ask" in link.dataset) {
    event.preventDefault();
    ask(link);
  } else if (link && "close" in link.dataset && dialog.open) {
    event.preventDefault();
    dialog.close();
  }
  const menu = document.querySelector(".menu[open]");
  if (menu && !menu.contains(event.target)) menu.removeAttribute("open");
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

let typing = 0;
document.addEventListener("input", (event) => {
  const form = event.target instanceof Element && event.target.closest("form.filters");
  if (!(form instanceof HTMLFormElement)) return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const url = new URL(form.action);
    for (const [name, value] of new FormData(form)) {
      if (value !== "") url.searchParams.set(name, String(value));
    }
    history.replaceState(null, "", url);
    refresh();
  }, 150);
});

// The notice of an action is for its author, not for those who get the link.
if (!byId("notice").hidden) {
  const url = new URL(location.href);
  url.searchParams.delete("done");
  url.hash = "";
  history.replaceState(null, "", url);
  sleep(4000).then(() => (byId("notice").hidden = true));
}

const log = document.getElementById("log");
if (log?.dataset.tail) follow(log);
keepLive();
