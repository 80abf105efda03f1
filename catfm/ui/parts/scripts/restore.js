// Takes a PNG from its button, from a picker's offer, or from a drop anywhere outside a picker.
const [chooser, message] = ['[type=file]', '.message'].map(part => element.querySelector(part));

async function restore(file) {
  if (!file) return;
  try {
    trigger('upload', {file: (await upload(file)).path, name: file.name});
  } catch {
    show('<p class="problem" role="alert">That file could not be uploaded. It may be too large.</p>');
  }
}

function show(html) {
  message.firstChild.innerHTML = html;
  message.hidden = !html;
  if (html) message.scrollIntoView({block: 'nearest'});
}

const elsewhere = event => event.dataTransfer?.types.includes('Files') && !event.target.closest('.picker');
document.addEventListener('dragover', event => elsewhere(event) && event.preventDefault());
document.addEventListener('drop', event => {
  if (!elsewhere(event)) return;
  event.preventDefault();
  restore(event.dataTransfer.files[0]);
});
document.addEventListener('catfm-restore', event => trigger('upload', event.detail));
// What it said no longer holds once the user has moved on.
document.addEventListener('click', event => {
  if (event.isTrusted && event.target.closest('.start, .example, [role=tab], #restore .close')) show('');
}, true);
element.querySelector('.open').addEventListener('click', () => Object.assign(chooser, {value: ''}).click());
chooser.addEventListener('change', () => restore(chooser.files[0]));

// Gradio builds a section when it opens, and may lose that click or leave it empty while its tab is being built.
// So it is pressed until its controls have stayed in view, or the user presses it.
async function unfold(id) {
  let pressed = false;
  const notice = event => (pressed ||= event.isTrusted && !!event.target.closest(`#${id} > button`));
  document.addEventListener('click', notice, true);
  for (let looks = 0, shown = 0, empty = 0; shown < 5 && looks < 300 && !pressed; looks++) {
    const label = document.querySelector(`#${id} > button`);
    const filled = [...document.querySelectorAll(`#${id} input`)].some(input => input.offsetWidth);
    shown = filled ? shown + 1 : 0;
    if (label?.offsetWidth && !filled && (!label.classList.contains('open') || ++empty % 15 === 0)) label.click();
    await new Promise(done => setTimeout(done, 200));
  }
  document.removeEventListener('click', notice, true);
}

watch('value', () => {
  const {message, folds} = JSON.parse(props.value);
  show(message);
  folds.forEach(unfold);
});
