// Follows picker.js. A crop is [left, top, right, bottom] in per cent, and is chosen in a dialog.
const [cropButton, dialog, cropper, outline] = ['[data-crop]', 'dialog', '.easel', '.outline'].map(part => element.querySelector(part));
const edges = [...dialog.querySelectorAll('input')], WHOLE = [0, 0, 100, 100];
let corner = null;

const typed = () => edges.map(edge => Math.min(100, Math.max(0, Number(edge.value))));
function mark(box) {
  const [left, top, right, bottom] = box ?? typed();
  box?.forEach((value, n) => (edges[n].value = value));
  outline.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  dialog.querySelector('[value=part]').disabled = right - left < 1 || bottom - top < 1;
}

function pointed({clientX, clientY}) {
  const box = cropper.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height].map(
    share => Math.round(100 * Math.min(1, Math.max(0, share))));
}

cropper.addEventListener('pointerdown', event => (cropper.setPointerCapture(event.pointerId), corner = pointed(event)));
cropper.addEventListener('lostpointercapture', () => (corner = null));
cropper.addEventListener('pointermove', event => {
  const point = pointed(event);
  if (corner) mark([Math.min, Math.max].flatMap(end => point.map((value, axis) => end(value, corner[axis]))));
});
dialog.addEventListener('input', () => mark());
dialog.addEventListener('click', ({target}) => {
  if (!target.matches('button')) return;
  const box = target.value === 'part' ? typed() : WHOLE;
  if (target.value) hold(held.pictures, held.words, String(box) === String(WHOLE) ? null : box);
  dialog.close();
});
cropButton.addEventListener('click', () => {
  cropper.firstChild.src = held.pictures[0].url;
  mark(held.crop ?? WHOLE);
  dialog.showModal();
});

element.addEventListener('catfm-picked', async () => {
  const {pictures: [picture], crop} = held, shown = well.querySelector('img');
  cropButton.hidden = !picture?.url || Boolean(picture.style || held.words.trim());
  if (!picture?.url || !crop || held.swatch) return;
  well.querySelector('.name').prepend('A part of ');
  await shown.decode().catch(() => {});
  const [left, top, right, bottom] = crop.map((edge, n) => edge * (n % 2 ? shown.naturalHeight : shown.naturalWidth) / 100);
  const part = make('canvas', {width: Math.ceil(right - left), height: Math.ceil(bottom - top)});
  part.getContext('2d').drawImage(shown, -left, -top);
  shown.src = part.toDataURL();
});
