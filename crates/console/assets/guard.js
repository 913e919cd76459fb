// A button that has just moved takes no click, because that click was aimed at what was there before.
//
// The style sheet makes each guarded button wait when it first appears, with or without scripts. This starts that wait
// again whenever the page, and not the person, has moved one.

/**
 * Where on the screen each group of guarded buttons was last seen.
 * @type {WeakMap<Element, DOMRect>}
 */
const places = new WeakMap();

const guarded = () => [...document.querySelectorAll("[data-guarded]")];

function notePlaces() {
  for (const group of guarded()) places.set(group, group.getBoundingClientRect());
}

/** @param {Element} group */
function hasMoved(group) {
  const before = places.get(group);
  const now = group.getBoundingClientRect();
  return before !== undefined && Math.hypot(now.x - before.x, now.y - before.y) >= 1;
}

/** @param {Element[]} groups */
function waitAgain(groups) {
  for (const group of groups) group.classList.add("moved");
  // Measuring makes the browser apply the class, which ends the animation. Without the class it starts afresh.
  notePlaces();
  for (const group of groups) group.classList.remove("moved");
}

const changes = new MutationObserver(() => waitAgain(guarded().filter(hasMoved)));
changes.observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
addEventListener("scroll", notePlaces, { passive: true });
addEventListener("resize", notePlaces);
// A tab that comes to the front takes the place of another page.
document.addEventListener("visibilitychange", () => waitAgain(guarded()));
notePlaces();
