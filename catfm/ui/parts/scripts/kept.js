// What the browser keeps. A full or forbidden store only means that nothing is kept.
const KEPT = KEPT_PREFIX;
function kept(store, name) {
  try { return JSON.parse(window[store].getItem(KEPT + name)); } catch { return null; }
}
function keep(store, name, value) {
  try { window[store].setItem(KEPT + name, JSON.stringify(value)); } catch {}
}
