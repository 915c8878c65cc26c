// Posts a one-time link's fragment, which the browser does not send by itself, and takes it out of the address bar.
for (const type of ["DOMContentLoaded", "hashchange"]) {
  addEventListener(type, () => {
    if (!location.hash) return;
    const form = document.getElementById("password-link");
    form.elements.code.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    document.getElementById("page").style.visibility = "hidden";
    form.submit();
  });
}
