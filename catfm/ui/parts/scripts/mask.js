// The value is {name, png, of}. A mask that is a picture has its `png` in base64, and is `of` the content at that address.
const [fold, state, easel, photo, canvas, size, chooser, remark] =
  ['details', '.state', '.easel', 'img', 'canvas', '[type=range]', '[type=file]', '.remark'].map(part => element.querySelector(part));
const pen = canvas.getContext('2d'), NONE = {name: ''}, putAside = new Map();
let mask = NONE, content, earlier = [], ink = 'white', last = null, turn = 0;

const isAutomatic = () => !mask.png && ['subject', 'background'].includes(mask.name);
const say = (className, textContent) => remark.append(Object.assign(document.createElement('p'), {className, textContent}));
const press = (kind, value) => element.querySelectorAll(`[data-${kind}]`).forEach(
  button => button.setAttribute('aria-pressed', button.dataset[kind] === value));

function hold(next) {
  mask = next;
  props.value = JSON.stringify(mask);
  state.textContent = mask.name && `: ${isAutomatic() ? `the ${mask.name}` : mask.name}`;
  press('part', mask.png ? null : mask.name);
  element.querySelector('[data-do=undo]').disabled = !earlier.length;
  remark.replaceChildren();
}

function change(next) {
  earlier = [...earlier.slice(-29), mask];
  hold(next);
}

// Draws the mask that is held. The server finds an automatic one, or reads the `file` that was uploaded.
async function draw(file) {
  const mine = ++turn, wanted = file ?? (isAutomatic() && mask.name);
  let {png} = mask;
  easel.hidden = !content;
  easel.className = 'easel waiting';
  if (mask.name && !png && !wanted) say('notice', `Upload the mask ${mask.name}.`);
  if (!fold.open) return;
  if (!content) return say('hint', 'Choose a content picture first.');
  if (wanted) {
    say('hint', file ? `Reading ${file.name}` : 'Finding the subject');
    const answer = await server.cover({content, mask: wanted}) ?? {problem: 'The server did not answer. Try again.'};
    if (mine !== turn) return;
    if (answer.problem) hold(file ? earlier.pop() : NONE);
    else hold(file ? {...mask, png: answer.png} : mask);
    if (answer.problem) return draw().then(() => say('problem', answer.problem));
    answer.notes.forEach(note => say('notice', note));
    ({png} = answer);
  }
  const shown = Object.assign(new Image(), {src: png ? `data:image/png;base64,${png}` : content.url});
  photo.src = content.url;
  await shown.decode().catch(() => {});
  if (mine !== turn) return;
  Object.assign(canvas, {width: shown.naturalWidth, height: shown.naturalHeight});
  if (png) pen.drawImage(shown, 0, 0);
  easel.className = png ? 'easel masked' : 'easel';
}

function fill(fillStyle, globalCompositeOperation) {
  Object.assign(pen, {fillStyle, globalCompositeOperation}).fillRect(0, 0, canvas.width, canvas.height);
  pen.globalCompositeOperation = 'source-over';
  easel.classList.add('masked');
}

const keep = () => change({name: 'mask.png', png: canvas.toDataURL().split(',')[1], of: content.url});

function stroke({clientX, clientY}) {
  const box = canvas.getBoundingClientRect(), scale = canvas.width / box.width;
  const point = [(clientX - box.left) * scale, (clientY - box.top) * canvas.height / box.height];
  Object.assign(pen, {strokeStyle: ink, lineCap: 'round', lineWidth: size.value * scale}).beginPath();
  pen.moveTo(...last ?? point);
  pen.lineTo(point[0] + 0.01, point[1]);
  pen.stroke();
  last = point;
}

canvas.addEventListener('pointerdown', event => {
  if (event.button || !event.isPrimary || easel.matches('.waiting')) return;
  canvas.setPointerCapture(event.pointerId);
  if (!easel.matches('.masked')) fill(ink === 'white' ? 'black' : 'white', 'copy');
  stroke(event);
});
canvas.addEventListener('pointermove', event => last && event.isPrimary && stroke(event));
canvas.addEventListener('lostpointercapture', () => last && (last = null, keep()));

fold.addEventListener('toggle', () => (remark.replaceChildren(), draw()));
fold.addEventListener('click', ({target: {dataset}}) => {
  if ('part' in dataset) (change({name: dataset.part}), draw());
  if (dataset.ink) press('ink', ink = dataset.ink);
  if (dataset.do === 'undo') (hold(earlier.pop()), draw());
  if (dataset.do === 'invert' && easel.matches('.masked')) (fill('white', 'difference'), keep());
  if (dataset.do === 'upload' && content) Object.assign(chooser, {value: ''}).click();
});
chooser.addEventListener('change', async () => {
  const [file] = chooser.files, {name} = file;
  change({name, of: content.url});
  const mine = mask, sent = await upload(file).catch(() => null);
  if (mask !== mine) return;
  if (sent) draw({file: sent.path, name});
  else (hold(earlier.pop()), say('problem', `${name} could not be uploaded. It may be too large.`));
});

// A mask that is a picture belongs to its content, and comes back with it.
document.addEventListener('catfm-picked', ({target, detail}) => {
  const picture = detail.words.trim() ? undefined : detail.pictures.find(each => each.url), url = picture?.url;
  if (!target.closest(`#${fixed.picker}`)) return;
  const [left, top, right, bottom] = detail.crop ?? [], outline = easel.querySelector('.outline');
  Object.assign(outline, {hidden: !detail.crop}).style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  if (url === content?.url) return;
  // A reload sets the picker and the mask at once, and the picker hears of it first.
  if (props.value !== JSON.stringify(mask)) adopt();
  const isOrphan = mask.png && mask.of && mask.of !== url;
  [content, earlier] = [picture, []];
  if (isOrphan) putAside.set(mask.of, mask);
  hold(isOrphan || !mask.name ? putAside.get(url) ?? NONE : {...mask, of: url});
  putAside.delete(url);
  if (isOrphan && !mask.name) say('notice', 'The mask was for the picture before. It comes back if you choose that again.');
  draw();
});

function adopt() {
  const given = JSON.parse(props.value);
  if (mask.png) putAside.set(mask.of, mask);
  change(given);
  if (given.name && !fold.open) fold.open = true;
  else draw();
}
watch('value', adopt);
if (JSON.parse(props.value).name) adopt();
else hold(NONE);
press('ink', ink);
