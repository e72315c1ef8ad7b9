// Light or dark: as the system says, until the button says otherwise.

import { recall, remember } from "./storage.js";

const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (systemIsDark.matches ? "dark" : "light");
const other = () => (root.dataset.theme === "dark" ? "light" : "dark");
const button = document.getElementById("theme");
let chosen = recall("theme");

function apply() {
  root.dataset.theme = chosen ?? system();
  button.textContent = other() === "dark" ? "Dark" : "Light";
  button.ariaLabel = `Use the ${other()} theme`;
}

button.addEventListener("click", () => {
  chosen = other() === system() ? null : other();
  remember("theme", chosen, { lasting: true });
  apply();
});
systemIsDark.addEventListener("change", apply);
apply();
