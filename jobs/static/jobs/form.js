// A click on a fault selects its line, and leaving with unsaved text asks first.
(() => {
  const form = document.getElementById("job-form");
  const text = document.getElementById("job-text");
  let unsaved = "unsaved" in form.dataset;

  form.addEventListener("input", () => (unsaved = true));
  form.addEventListener("submit", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

  form.addEventListener("click", (event) => {
    const number = Number(event.target.dataset.line);
    if (!number) return;
    event.preventDefault();
    const lines = text.value.split("\n");
    const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
    text.focus();
    text.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
    text.scrollTop = (number - 5) * parseFloat(getComputedStyle(text).lineHeight);
  });
})();
