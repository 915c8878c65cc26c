// Parts of a page that update by themselves, and buttons that ask first. docs/developers/development.md shows the markup.
(() => {
  const STILL_MS = 1200;
  const STILL_ON_A_BUTTON_MS = 8000;
  let pointer = { target: null, at: 0, down: false };

  for (const type of ["pointermove", "pointerdown", "pointerup", "pointercancel"]) {
    addEventListener(type, ({ target, buttons }) => (pointer = { target, at: Date.now(), down: buttons > 0 }), true);
  }

  // A row must not become another account's under a click, and text must not change while it is being copied.
  function inUse(part) {
    const selection = getSelection();
    const patience = pointer.target?.closest?.("button") ? STILL_ON_A_BUTTON_MS : STILL_MS;
    const aiming = pointer.down || Date.now() - pointer.at < patience;
    return (
      (aiming && part.contains(pointer.target)) ||
      (!selection.isCollapsed && selection.containsNode(part, true)) ||
      part.querySelector(":focus-visible, :checked:not(option)")
    );
  }

  // Changes only what differs, so that pictures, scrolling and open <details> stay as they are.
  function morph(shown, fresh) {
    if (shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
    if (shown.nodeType !== Node.ELEMENT_NODE) return void (shown.nodeValue = fresh.nodeValue);
    if (shown.isEqualNode(fresh)) return;
    // unfold wraps a changelist's table in a scroll bar of its own, which the server's HTML does not have.
    if (shown.matches("[data-simplebar=init]")) return morph(shown.querySelector("table"), fresh.querySelector("table"));
    for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open" || shown.getAttribute(name) === fresh.getAttribute(name)) continue;
      if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
      else shown.removeAttribute(name);
    }
    const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
    after.forEach((node, index) => (before[index] ? morph(before[index], node) : shown.append(node)));
    before.slice(after.length).forEach((node) => node.remove());
  }

  const parts = () => [...document.querySelectorAll("[data-live]")];

  async function update() {
    const reply = await fetch(location.href, { headers: { "X-Fragment": "1" }, signal: AbortSignal.timeout(30000) });
    if (reply.redirected) return location.reload(); // Signed out meanwhile.
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!reply.ok) {
      // The error page of a broken database or a full disk says why in its banner.
      const [shown, fresh] = [document, page].map((each) => each.getElementById("ac-banner"));
      if (shown && fresh) morph(shown, fresh);
      throw new Error(reply.statusText);
    }
    for (const part of parts()) {
      const fresh = page.getElementById(part.id);
      part.classList.remove("ac-stale");
      if (fresh && !inUse(part)) morph(part, fresh);
    }
    document.dispatchEvent(new Event("panel:updated"));
  }

  async function keepUpdating() {
    for (let took = 0; ; ) {
      const seconds = Math.min(...parts().map((part) => Number(part.dataset.live) || Infinity));
      if (seconds === Infinity) return;
      // A page that is slow to make is asked for less often.
      await new Promise((resolve) => setTimeout(resolve, Math.max(seconds * 1000, Math.min(took * 4, 15000))));
      if (document.hidden) continue;
      const began = Date.now();
      const reached = await update().then(() => true, () => false);
      if (!reached) parts().forEach((part) => part.id === "ac-banner" || part.classList.add("ac-stale"));
      document.getElementById("ac-unreachable")?.toggleAttribute("hidden", reached);
      took = Date.now() - began;
    }
  }

  addEventListener("DOMContentLoaded", keepUpdating);
  addEventListener("submit", (event) => {
    const action = event.target.querySelector("select[name=action]")?.value;
    const asker = action ? event.target.querySelector(`[data-action="${action}"]`) : event.submitter;
    const question = asker?.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });
  // The admin's script knows only the rows that were there when the page loaded.
  let knownRows = 0;
  document.addEventListener("panel:updated", () => {
    const boxes = document.querySelectorAll("[data-live] tr input.action-select");
    if (boxes.length === knownRows) return;
    knownRows = boxes.length;
    if (!knownRows) return;
    const parent = boxes[0].closest(".result-list-wrapper");
    parent.querySelector("[data-actions-icnt]").dataset.actionsIcnt = knownRows;
    window.Actions(boxes, { parent });
  });
  addEventListener("change", (event) => {
    if (event.target.matches(".ac-filters select")) event.target.form.requestSubmit();
  });
})();
