// The box in the board's heading ticks every account on the page.
addEventListener("change", ({ target }) => {
  if (!target.matches("[data-tick-all]")) return;
  for (const box of target.closest("table").querySelectorAll("[name=ticked]")) box.checked = target.checked;
});
