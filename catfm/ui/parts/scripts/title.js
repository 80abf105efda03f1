// The first press of Tab offers the way to the open tab's main button.
element.querySelector('.skip').onclick = () =>
  [...document.querySelectorAll('.start, #map .plot')].find(each => each.offsetWidth)?.focus();

// A reload opens the group and the tab that were in view.
const tabs = () => [...document.querySelectorAll('[role=tab]')].filter(tab => tab.offsetWidth);
addEventListener('pagehide', () =>
  keep('sessionStorage', 'tabs', tabs().filter(tab => tab.ariaSelected === 'true').map(tab => tab.dataset.tabId)));
document.addEventListener('catfm-recalled', async () => {
  for (const id of kept('sessionStorage', 'tabs') ?? []) {
    const found = () => tabs().find(tab => tab.dataset.tabId === id);
    for (let frames = 0; !found() && frames < 120; frames++) await new Promise(requestAnimationFrame);
    found()?.click();
  }
}, {once: true});
