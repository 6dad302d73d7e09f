// Light or dark: the system's choice, until the user makes another.

const CHOICE = "depsilo.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(CHOICE) ?? "system";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(CHOICE) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, next);
  applyTheme();
}
