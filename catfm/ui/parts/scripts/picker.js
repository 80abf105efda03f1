// A picker's value is {pictures, words, needs, crop}, and each picture is as picture.py's `to_client` gives it.
// An ordered picker also has {name, words} among its pictures, and {name, needs} where a restored one is missing.
const [well, chooser, remark, catalogue, more, filter, words] =
  ['.well', '[type=file]', '.remark', '.catalogue', '.more', '.filter', '.words'].map(part => element.querySelector(part));
const several = props.most > 1, IN_VIEW = 24, AT_A_TIME = 15;
let held, offered = [], asked = 0, choices = 0;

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

function hold(pictures, typed = '', needs = '', crop = null) {
  held = {pictures, words: typed, needs, crop};
  props.value = JSON.stringify(held);
  draw();
}

function draw() {
  const {pictures} = held, inWords = Boolean(held.words.trim()) && !props.ordered;
  if (addWords) addWords.hidden = !held.words.trim();
  if (words && words.value !== held.words) words.value = held.words;
  well.classList.toggle('overruled', inWords);
  remark.replaceChildren();
  if (inWords) say('hint', 'The words are used in place of a picture.');
  if (held.needs) say('notice', `Upload ${held.needs}.`);
  if (gaps().length) say('notice', `Upload ${gaps().map(gap => gap.needs).join(', then ')}.`);
  if (!pictures.length) {
    const textContent = `Drop, paste or upload ${several ? 'pictures' : 'a picture'}, or pick below`;
    well.replaceChildren(make('button', {className: 'invitation', textContent, tabIndex: -1, onclick: () => browse(false)}));
  } else if (several) {
    const remove = picture => () => (hold(pictures.filter(other => other !== picture), held.words), well.focus());
    well.replaceChildren(
      make('div', {className: props.ordered ? 'tiles ordered' : 'tiles'}, ...pictures.slice(0, IN_VIEW).map(p => tile(p, `Remove ${p.name}`, remove(p)))),
      make('p', {className: 'hint', textContent: `${pictures.length.toLocaleString()} chosen. Click one to remove it.`}));
  } else {
    well.replaceChildren(image(pictures[0]), make('p', {className: 'hint name', textContent: pictures[0].name}));
  }
  well.dispatchEvent(new CustomEvent('catfm-picked', {bubbles: true, detail: held}));
}

function fits(count) {
  const fitting = !several || held.pictures.length - gaps().length + count <= props.most;
  if (!fitting) say('problem', `This holds ${props.most.toLocaleString()} pictures at most. Choose fewer, or remove some.`);
  return fitting;
}

function add(pictures) {
  if (!pictures.length || !fits(pictures.length)) return;
  choices++;
  const rest = [...pictures], filled = held.pictures.map(old => old.needs && rest.shift() || old);
  const typed = props.ordered && !pictures[0].words ? held.words : '';
  hold(several ? [...filled, ...rest] : pictures, typed, '', held.needs ? held.crop : null);
  if (!several) server.read_ahead(pictures[0]);
}

// The server has set the value.
async function adopt() {
  const given = JSON.parse(props.value);
  choices++;
  hold(given.pictures, given.words, given.needs, given.crop);
  for (let frames = 0; given.focus && !well.offsetWidth && frames < 60; frames++) await new Promise(requestAnimationFrame);
  if (given.focus) well.focus();
  if (given.start) trigger('submit');
}

async function send(file) {
  const name = file.webkitRelativePath || file.name;
  if (file.size > props.most_bytes) return {problem: `${name} is over ${props.most_bytes / 1e6} MB. Save a smaller copy.`};
  try {
    return await server.receive({file: (await upload(file)).path, name});
  } catch {
    return {problem: `${name} could not be uploaded. Try again.`};
  }
}

async function receive(files) {
  let notes = [];
  const answers = [], before = choices;
  draw();
  if (files.length > 1) {
    const sorted = await server.sort_out({names: files.map(file => file.name)});
    [files, notes] = [files.filter((_, n) => sorted.wanted[n]), sorted.notes];
  }
  if (!several && files.length > 1) notes.push(`This holds one picture, so it left out ${files.splice(1).length} more.`);
  if (!fits(files.length)) return;
  for (let done = 0; done < files.length; done += 4) {
    remark.replaceChildren();
    say('hint', `Uploading ${files.length > 1 ? `${done + 1} of ${files.length}` : files[0].name}`);
    answers.push(...await Promise.all(files.slice(done, done + 4).map(send)));
  }
  draw();
  if (!several && choices !== before) return;  // Another picture was chosen meanwhile.
  add(answers.flatMap(answer => answer.picture ?? []));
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
async function take(files) {
  if (!files.length) return;
  let pressed;
  const defer = event => {
    const button = event.target.closest('.start');
    if (button) (pressed = button, event.stopPropagation());
  };
  document.addEventListener('click', defer, true);
  try {
    await receive([...files]);
  } finally {
    document.removeEventListener('click', defer, true);
  }
  if (!remark.querySelector('.problem')) pressed?.click();
}

function browse(folder) {
  Object.assign(chooser, {multiple: several, webkitdirectory: folder, value: ''}).click();
}

function offerMore() {
  for (const picture of offered.splice(0, AT_A_TIME)) {
    const title = picture.caption === picture.name ? picture.name : `${picture.caption} (${picture.name})`;
    const button = tile(picture, title, () => picture.words && !props.ordered ? hold([], picture.words) : add([picture]));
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
  offered = answer.pictures;
  more.textContent = answer.hint;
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
  if (place >= catalogue.children.length) offerMore();
  const next = catalogue.children[place];
  if (next) (event.target.tabIndex = -1, next.tabIndex = 0, next.focus());
});
element.querySelector('.picker-head').addEventListener('click', ({target: {dataset}}) => {
  if (dataset.do === 'clear') (choices++, hold([]));
  else if (dataset.do) browse(dataset.do === 'folder');
});
chooser.addEventListener('change', () => take(chooser.files));
element.addEventListener('paste', event => take(event.clipboardData.files));
element.addEventListener('dragover', event => event.preventDefault());
element.addEventListener('drop', event => (event.preventDefault(), take(event.dataTransfer.files)));
filter.addEventListener('input', offer);
words?.addEventListener('input', () => hold(held.pictures, words.value, '', held.crop));
const enter = () => props.ordered ? held.words.trim() && add([{name: held.words.trim(), words: held.words.trim()}]) : trigger('submit');
words?.addEventListener('keydown', event => event.key === 'Enter' && !event.isComposing && enter());
addWords?.addEventListener('click', () => (enter(), words.focus()));
document.addEventListener('catfm-revision', offer);
document.addEventListener('catfm-ended', ({detail}) => ['save-style-stage', 'styles-stage', 'walk-kept-stage'].includes(detail) && offer());
adopt();
offer();
watch('value', adopt);
