// Conveniences only: every page works without this script.

for (const button of document.querySelectorAll("[data-without-script]")) button.hidden = true;

for (const control of document.querySelectorAll("[data-submits]")) {
  control.addEventListener("change", () => control.form.requestSubmit());
}

const zone = document.querySelector("[data-zone]");
if (zone) zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
