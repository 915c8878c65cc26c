// Follow the light or dark mode that was chosen in the panel, and fold the contents on a narrow screen.
document.documentElement.dataset.theme = JSON.parse(localStorage.getItem("adminTheme")) ?? "auto";

addEventListener("DOMContentLoaded", () => {
  const contents = document.getElementById("contents");
  const wide = matchMedia("(min-width: 56rem)");
  const fit = () => (contents.open = wide.matches);
  wide.addEventListener("change", fit);
  contents.addEventListener("click", ({ target }) => target.matches("a") && fit());
  fit();
  const current = contents.querySelector("[aria-current]");
  if (current) contents.scrollTop = current.offsetTop - contents.clientHeight / 3;
});
