// The first press of Tab offers the way to the open tab's main button.
element.querySelector('.skip').onclick = () =>
  [...document.querySelectorAll('.start, #map .plot')].find(each => each.offsetWidth)?.focus();
