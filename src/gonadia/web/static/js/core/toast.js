// One line at the foot of the window. A warning stays until it is clicked or replaced, or its page is left.

const toast = document.querySelector("#toast");
let timer;

function display(text, kind) {
  clearTimeout(timer);
  toast.textContent = text;
  toast.className = kind;
}

export function tell(text) {
  display(text, "told");
  timer = setTimeout(() => hush(), 3000);
}

export const warn = (problem) => display(problem.message ?? problem, "warned");

export const hush = (kind = toast.className) => kind === toast.className && display("", "");

toast.addEventListener("click", () => hush());
