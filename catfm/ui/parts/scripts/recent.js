// Follows stage.js. The strip of recent results lives in this browser alone, for as long as the app has their files.
const MOST_RECENT = 12, LASTS_MS = 6 * 3600e3, strip = element.querySelector('.recent');
const recent = () => (kept('localStorage', name) ?? []).filter(entry => Date.now() - entry.at < LASTS_MS);

function drawRecent() {
  const entries = recent();
  strip.hidden = !entries.length;
  strip.lastChild.replaceChildren(...entries.map(entry => {
    const button = Object.assign(document.createElement('button'), {className: 'tile', title: `Go back to: ${entry.title}`});
    button.append(Object.assign(new Image(), {src: entry.url, alt: entry.title, loading: 'lazy'}));
    button.onclick = () => {
      if (shown.running) trigger('stop');
      show({...entry, began: shown.began + 1e-3, status: ''});
      keep('sessionStorage', name, entry);
      window.catfmRecalled = entry.form;
      trigger('undo');
    };
    return button;
  }));
}

element.addEventListener('catfm-made', ({detail: entry}) => {
  const picture = body.querySelector('img'), title = body.querySelector('h4, figcaption')?.textContent;
  if (!picture) return;
  const others = recent().filter(old => old.body !== entry.body);
  keep('localStorage', name, [{...entry, url: picture.getAttribute('src'), title, at: Date.now()}, ...others].slice(0, MOST_RECENT));
  drawRecent();
});
// The app has a new name for what is kept each time that it starts, and the results before that are gone.
try {
  Object.keys(localStorage).filter(key => /^catfm-/.test(key) && !key.startsWith(KEPT)).forEach(key => localStorage.removeItem(key));
} catch {}
drawRecent();
