const form = document.getElementById("filters");

function filter() {
  const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const section of document.querySelectorAll("section")) {
    for (const card of section.querySelectorAll("article")) {
      // Without the diff and the command, whose words every card has.
      card.words ??= [...card.querySelectorAll("h3, p, li")].map((part) => part.textContent).join(" ").toLowerCase();
      card.hidden = !words.every((word) => card.words.includes(word));
    }
    section.hidden = !form[section.id].checked || !section.querySelector("article:not([hidden])");
  }
  document.getElementById("nothing").hidden = Boolean(document.querySelector("section:not([hidden])"));
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
