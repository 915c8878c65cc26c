// Settles an item without leaving the page. Without scripts, the same forms post and come back.
document.querySelector(".inbox").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const card = form.closest(".inbox-card");
  const outcome = card.querySelector(".inbox-outcome");
  const body = new FormData(form);
  body.set("choice", event.submitter.value);
  const disable = (disabled) => form.querySelectorAll("button").forEach((button) => (button.disabled = disabled));

  disable(true);
  try {
    const reply = await fetch(form.action, { method: "POST", body, headers: { Accept: "application/json" } });
    if (reply.redirected || reply.status === 403) return location.reload(); // Signed out meanwhile.
    const result = await reply.json();
    outcome.textContent = result.outcome;
    card.classList.toggle("closed", result.closed);
    disable(result.closed);
    if (result.closed) form.reset(); // A typed code does not stay on the page.
    showCount(result.open);
    // Closed items leave the list, so what was on the next page has moved up to this one.
    if (result.closed) document.querySelector(".inbox-next")?.setAttribute("href", location.href);
  } catch {
    outcome.textContent = form.closest(".inbox").dataset.unreachable;
    disable(false);
  }
});

function showCount(count) {
  const badge = document.querySelector(`#nav-sidebar-apps a[href="${location.pathname}"] > span:nth-of-type(3)`);
  if (count && badge) badge.textContent = count;
  else badge?.remove();
}
