// Conveniences only: every page works without this script.

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Browsers offer the clipboard only on HTTPS and on localhost.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}

// At phone width the navigation scrolls sideways.
const current = document.querySelector(".side nav [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - 48;
