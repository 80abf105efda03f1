// A picker's value is {pictures, words, crop, swatch}, and each picture is as picture.py's `to_client` gives it.
// {name, needs, checksum} is a gap, where a restored picture is missing. An ordered picker also has {name, words}.
const [well, chooser, remark, catalogue, more, filter, words] =
  ['.well', '[type=file]', '.remark', '.catalogue', '.more', '.filter', '.words'].map(part => element.querySelector(part));
const several = fixed.most > 1, IN_VIEW = 24, AT_A_TIME = 4, MOST_MINE = 200;
const mine = () => kept('sessionStorage', 'mine') ?? [];
let held, drawn, offered = [], asked = 0, choices = 0;

const make = (tag, fields, ...children) => {
  const made = Object.assign(document.createElement(tag), fields);
  made.append(...children);
  return made;
};
const say = (className, textContent) => remark.append(make('p', {className, textContent}));
const image = picture => make('img', {src: picture.url, alt: picture.name});
const tile = (picture, title, onclick) => make('button', {className: 'tile', title, onclick},
  picture.url ? image(picture) : make('q', {textContent: picture.needs ? `Needs ${picture.name}` : picture.words}));
const gaps = () => held.pictures.filter(picture => picture.needs), addWords = element.querySelector('.add-words');

// Any picker can fill the gaps of any other, so restored pictures can be uploaded anywhere and in any order.
const all = window.catfmPickers ??= [];
all.push(function fill(picture, key) {
  const fitting = gap => gap.needs && gap[key] && gap[key] === picture[key]?.split('/').pop();
  if (!held.pictures.some(fitting)) return false;
  hold(held.pictures.map(old => fitting(old) ? picture : old), held.words, held.crop);
  return true;
});
all.at(-1).gaps = gaps;
const placed = picture => ['checksum', 'name'].some(key => all.filter(fill => fill(picture, key)).length);

function hold(pictures, typed = '', crop = null, swatch = null) {
  held = {pictures, words: typed, crop, swatch};
  props.value = JSON.stringify(held);
  draw();
}

// In an ordered picker, each but the first has a button that swaps it with the one before.
function listed(picture, place, pictures) {
  const remove = () => (hold(pictures.filter(other => other !== picture), held.words), well.focus());
  const onclick = () => {
    hold(pictures.with(place, pictures[place - 1]).with(place - 1, picture), held.words);
    (well.querySelectorAll('.sooner')[place - 2] ?? well).focus();
  };
  const sooner = make('button', {className: 'small-button sooner', textContent: '←', title: `Move ${picture.name} earlier`, onclick});
  sooner.ariaLabel = sooner.title;
  return make('div', {}, tile(picture, `Remove ${picture.name}`, remove), fixed.ordered && place ? sooner : '');
}

function draw() {
  const {pictures, swatch} = held, inWords = Boolean(held.words.trim()) && !fixed.ordered;
  if (addWords) addWords.hidden = !held.words.trim();
  if (words && words.value !== held.words) words.value = held.words;
  well.classList.toggle('overruled', inWords && !swatch);
  remark.replaceChildren();
  if (inWords && pictures.length) say('hint', 'The words are used in place of the picture.');
  if (gaps().length) say('notice', `Upload ${gaps().map(gap => gap.needs).join(' and ')}.`);
  const single = swatch ? {url: swatch, name: held.words} : !several && pictures.find(picture => picture.url);
  if (single) {
    well.replaceChildren(image(single), make('p', {className: 'hint name', textContent: single.name, title: single.name}));
  } else if (several && pictures.length) {
    well.replaceChildren(
      make('div', {className: fixed.ordered ? 'tiles ordered' : 'tiles'}, ...pictures.slice(0, IN_VIEW).map((p, n) => listed(p, n, pictures))),
      make('p', {className: 'hint', textContent: `${pictures.length.toLocaleString()} chosen. Click one to remove it.`}));
  } else {
    const textContent = `Drop, paste or upload ${several ? 'pictures' : 'a picture'}, or pick below`;
    well.replaceChildren(make('button', {className: 'invitation', textContent, tabIndex: -1, onclick: () => browse('upload')}));
  }
  well.dispatchEvent(new CustomEvent('catfm-picked', {bubbles: true, detail: held}));
}

function fits(count) {
  const fitting = !several || held.pictures.length - gaps().length + count <= fixed.most;
  if (!fitting) say('problem', `This holds ${fixed.most.toLocaleString()} pictures at most. Choose fewer, or remove some.`);
  return fitting;
}

function add(pictures) {
  if (!pictures.length || !fits(pictures.length)) return;
  choices++;
  const rest = [...pictures], filled = held.pictures.map(old => old.needs && rest.shift() || old);
  const typed = fixed.ordered && !pictures[0].words ? held.words : '';
  hold(several ? [...filled, ...rest] : pictures, typed, gaps().length ? held.crop : null);
  if (!several) server.read_ahead(pictures[0]);
}

// The server has set the value.
async function adopt() {
  const given = JSON.parse(props.value);
  choices++;
  hold(given.pictures, given.words, given.crop, given.swatch);
  for (let frames = 0; given.focus && !well.offsetWidth && frames < 60; frames++) await new Promise(requestAnimationFrame);
  if (given.focus) well.focus();
  if (given.start) trigger('submit');
}

async function send(file) {
  const name = file.webkitRelativePath || file.name;
  if (file.size > fixed.most_bytes) return {problem: `${name} is over ${fixed.most_bytes / 1e6} MB. Save a smaller copy.`};
  try {
    return await server.receive({file: (await upload(file)).path, name});
  } catch {
    return {problem: `${name} could not be uploaded. Try again.`};
  }
}

// With `toOffer`, the pictures join the tiles of every picker, and none is chosen.
async function receive(files, toOffer) {
  let notes = [];
  const answers = [], before = choices;
  draw();
  if (files.length > 1) {
    const sorted = await server.sort_out({names: files.map(file => file.name)});
    [files, notes] = [files.filter((_, n) => sorted.wanted[n]), sorted.notes];
  }
  const awaited = all.reduce((count, fill) => count + fill.gaps().length, 0);
  const room = toOffer ? MOST_MINE : several ? Infinity : Math.max(1, awaited);
  if (files.length > room) notes.push(`This takes ${room > 1 ? `${room} pictures` : 'one picture'}, so it left out ${files.splice(room).length} more.`);
  if (!toOffer && !awaited && !fits(files.length)) return;
  for (let done = 0; done < files.length; done += 4) {
    remark.replaceChildren();
    say('hint', `Uploading ${files.length > 1 ? `${done + 1} of ${files.length}` : files[0].name}`);
    answers.push(...await Promise.all(files.slice(done, done + 4).map(send)));
  }
  draw();
  const pictures = answers.flatMap(answer => answer.picture ?? []);
  if (toOffer) {
    const others = mine().filter(old => !pictures.some(picture => picture.checksum === old.checksum));
    keep('sessionStorage', 'mine', [...pictures.map(picture => ({...picture, caption: picture.name})), ...others].slice(0, MOST_MINE));
    document.dispatchEvent(new Event('catfm-mine'));
  } else if (several || choices === before) {  // Otherwise another picture was chosen meanwhile.
    add(pictures.filter(picture => !placed(picture)).slice(0, several ? undefined : 1));
  }
  const problems = answers.flatMap(answer => answer.problem ?? []), made = answers.find(answer => answer.restorable);
  problems.slice(0, 3).forEach(problem => say('problem', problem));
  if (problems.length > 3) notes.push(`${problems.length - 3} more could not be read.`);
  notes.forEach(note => say('notice', note));
  if (made) {
    const onclick = () => document.dispatchEvent(new CustomEvent('catfm-restore', {detail: made.picture}));
    remark.append(make('button', {className: 'small-button', textContent: `Restore the settings of ${made.picture.name}`, onclick}));
  }
}

// A start button that is pressed during an upload waits for it.
async function take(files, toOffer) {
  if (!files.length) return;
  let pressed;
  const defer = event => {
    const button = event.target.closest('.start');
    if (button) (pressed = button, event.stopPropagation());
  };
  document.addEventListener('click', defer, true);
  try {
    await receive([...files], toOffer);
  } finally {
    document.removeEventListener('click', defer, true);
  }
  if (!remark.querySelector('.problem')) pressed?.click();
}

function browse(purpose) {
  chooser.dataset.purpose = purpose;
  Object.assign(chooser, {multiple: several || purpose === 'mine' || gaps().length > 0, webkitdirectory: purpose === 'folder', value: ''}).click();
}

function offerMore() {
  for (const picture of offered.splice(0, AT_A_TIME)) {
    const title = picture.caption === picture.name ? picture.name : `${picture.caption} (${picture.name})`;
    const button = tile(picture, title, () => picture.words && !fixed.ordered ? (choices++, hold([], picture.words, null, picture.url)) : add([picture]));
    if (picture.style ?? picture.words) button.append(make('span', {textContent: picture.style ?? picture.words}));
    button.tabIndex = catalogue.children.length ? -1 : 0;
    catalogue.append(button);
  }
}

// Tiles are made as they come into view, since each is a request.
function fill() {
  const {clientHeight} = catalogue;
  while (offered.length && clientHeight && catalogue.lastChild.offsetTop < catalogue.scrollTop + clientHeight) offerMore();
}

async function offer() {
  const number = ++asked, answer = await server.tiles({wanted: filter.value});
  if (number !== asked || !answer) return;
  const own = mine().filter(picture => picture.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
  more.textContent = own.length ? '' : answer.hint;
  // Drawing the same tiles again would take the keyboard's focus from one of them.
  if (drawn === (drawn = JSON.stringify([own, answer.pictures]))) return;
  offered = [...own, ...answer.pictures];
  catalogue.replaceChildren();
  catalogue.scrollTop = 0;
  offerMore();
  fill();
}

catalogue.addEventListener('scroll', fill);
new ResizeObserver(fill).observe(catalogue);
catalogue.addEventListener('keydown', event => {
  const columns = getComputedStyle(catalogue).gridTemplateColumns.split(' ').length;
  const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns}[event.key];
  if (!step) return;
  event.preventDefault();
  const place = [...catalogue.children].indexOf(event.target) + step;
  while (offered.length && place >= catalogue.children.length) offerMore();
  const next = catalogue.children[place];
  if (next) (event.target.tabIndex = -1, next.tabIndex = 0, next.focus());
});
element.addEventListener('click', ({target: {dataset}}) => {
  if (dataset.do === 'clear') (choices++, hold([]));
  else if (dataset.do) browse(dataset.do);
});
chooser.addEventListener('change', () => take(chooser.files, chooser.dataset.purpose === 'mine'));
element.addEventListener('paste', event => take(event.clipboardData.files));
element.addEventListener('dragover', event => event.preventDefault());
element.addEventListener('drop', event => (event.preventDefault(), take(event.dataTransfer.files)));
filter.addEventListener('input', offer);
words?.addEventListener('input', () => hold(held.pictures, words.value, held.crop));
const enter = () => fixed.ordered ? held.words.trim() && add([{name: held.words.trim(), words: held.words.trim()}]) : trigger('submit');
words?.addEventListener('keydown', event => event.key === 'Enter' && !event.isComposing && enter());
addWords?.addEventListener('click', () => (enter(), words.focus()));
for (const change of ['catfm-revision', 'catfm-mine']) document.addEventListener(change, offer);
document.addEventListener('catfm-ended', ({detail}) => ['save-style-stage', 'styles-stage', 'walk-kept-stage'].includes(detail) && offer());
adopt();
offer();
watch('value', adopt);
