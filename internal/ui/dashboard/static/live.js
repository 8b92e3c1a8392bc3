// Keeps a page current: fetches it again and updates the parts marked data-live. Pages work without this script.
"use strict";

const interval = 2000;
const timeout = 10000;
const pause = document.getElementById("pause");
const connection = document.getElementById("connection");
const log = document.getElementById("log");
const parts = [...document.querySelectorAll("[data-live]")];
let paused = false;
// The log shows its end until someone scrolls up.
let following = true;

function follow() {
  if (following) log.scrollTop = log.scrollHeight;
}

// update makes a node the same as a fresh one, and touches only what differs. So whatever is selected, focused, open,
// typed or scrolled to stays as it is.
function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  // A child with an id is matched by that, and any other by its place.
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const named = new Map();
  for (const child of [...node.children]) {
    if (child.id && wanted.has(child.id)) named.set(child.id, child);
    else if (child.id) child.remove();
  }
  let next = node.firstChild;
  const drop = () => {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  };
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? named.get(child.id) : next && !next.id && next.nodeName === child.nodeName && next;
    named.delete(child.id);
    while (match && next && next !== match && !next.id) drop();
    if (match && match === next) next = next.nextSibling;
    else node.insertBefore(match || child, next);
    if (match) update(match, child);
  }
  while (next) drop();
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(timeout) });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    // The log's lines move up, which would change the text under a selection.
    if (!fresh || (part === log && !selection.isCollapsed && log.contains(selection.anchorNode))) continue;
    update(part, fresh);
    if (part === log) follow();
  }
  // An order that has had its effect is not asked about again.
  if (new URLSearchParams(location.search).has("order") && !page.getElementById("asked")) history.replaceState(null, "", location.pathname);
}

async function tick() {
  if (!paused && !document.hidden) {
    try {
      await refresh();
      connection.textContent = "";
    } catch {
      connection.textContent = "Not updating";
    }
  }
  setTimeout(tick, interval);
}

pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume updates" : "Pause updates";
});
if (log) {
  log.addEventListener("scroll", () => {
    following = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  });
  addEventListener("resize", follow);
  follow();
}
setTimeout(tick, interval);
