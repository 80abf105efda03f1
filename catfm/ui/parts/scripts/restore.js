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
watch('value', async () => {
  const {message, folds} = JSON.parse(props.value);
  show(message);
  for (const fold of folds) {
    const label = () => document.querySelector(`#${fold} > button`);
    for (let frames = 0; !label()?.offsetWidth && frames < 600; frames++) await new Promise(requestAnimationFrame);
    if (!label().classList.contains('open')) label().click();
  }
});
