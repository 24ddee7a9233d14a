// The reader's theme, which is kept for all reports where the browser lets a file keep anything.

const KEY = "scorebox-theme";
const { dataset } = document.documentElement;

export function restoreTheme() {
  try {
    dataset.theme = localStorage.getItem(KEY) ?? "";
  } catch {
    // A sandboxed frame has no storage, and follows the system.
  }
}

export function switchTheme() {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  try {
    localStorage.setItem(KEY, dataset.theme);
  } catch {
    // The choice then lasts until the page is left.
  }
}
