// Shows the draft for the map's point. One request is under way at most, and the next is for the latest position.
const [panel, image, caption, about, form] = ['.walk', 'img', 'figcaption', '.mix', 'form'].map(part => element.querySelector(part));
let [content] = JSON.parse(props.value).pictures, point = null, asking = false, stale = false;

function show({draft, about: html = '', sites = []}, at) {
  const url = draft ?? content?.url;
  image.hidden = !url;
  if (url) image.src = url;
  caption.textContent = draft ? 'Draft' : 'Your picture';
  about.innerHTML = html;
  for (const button of form.querySelectorAll('button')) button.disabled = !at;
  document.dispatchEvent(new CustomEvent('catfm-drafted', {detail: {point: at, sites}}));
}

async function follow() {
  panel.classList.remove('painting');
  stale = true;
  if (asking) return;
  panel.ariaBusy = asking = true;
  while (stale) {
    stale = false;
    const at = point, answer = at ? await server.draft({point: at, content}).catch(() => null) : {};
    show(answer ?? {about: '<p class="problem">The app did not answer. Check that it is still running.</p>'}, at);
  }
  panel.ariaBusy = asking = false;
}

document.addEventListener('catfm-point', ({detail}) => { point = detail; follow(); });
document.addEventListener('catfm-picked', ({target, detail}) => {
  if (target.closest('#map-content')) ([content] = detail.pictures, follow());
});
form.addEventListener('submit', event => event.preventDefault());
form.addEventListener('click', ({target: {value, type}}) => {
  if (type === 'text' || !value) return;
  if (value === 'submit') panel.classList.add('painting');
  trigger(value, {point, name: form.elements.style.value});
});
follow();
