// Text reaches the page only through textContent, so that none of it can become markup.
import { EXAMPLE, WORDS } from "./words.js";

const $ = (id) => document.getElementById(id);
let language = localStorage.getItem("language") === "en" ? "en" : "zh";
let model = null;
let judged = null; // the fact whose result is shown
let pending = null;

class Problem extends Error {}

function make(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function call(path, options = {}) {
  const words = WORDS[language];
  const key = sessionStorage.getItem("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  $("unlock").hidden = response.status !== 401;
  if (response.ok) return response.json();
  if (response.status === 401) {
    $("key").focus();
    throw new Problem(words.wrongKey);
  }
  if (response.status === 503) throw new Problem(words.busy);
  const body = await response.json().catch(() => ({}));
  throw new Problem(words.failed(body.detail ?? response.status));
}

function complain(error) {
  $("problem").textContent = error instanceof Problem ? error.message : WORDS[language].offline;
}

function articleName(number) {
  const title = model.articles.find((article) => article.number === number)?.title ?? "";
  return `${WORDS[language].numbered(number)} ${title}`;
}

function offer(select, choices) {
  const chosen = select.value;
  select.replaceChildren(new Option(WORDS[language].free, ""), ...choices.map((pair) => new Option(...pair)));
  select.value = chosen;
}

function showWords() {
  const words = WORDS[language];
  document.documentElement.lang = words.tag;
  document.title = `NeurJudge ${words.title}`;
  for (const node of document.querySelectorAll("[data-word]")) node.textContent = words[node.dataset.word];
  $("language").textContent = words.other;
  $("fact").placeholder = words.placeholder;
  if (!model) return;
  offer($("if-charge"), [...model.charges].sort(new Intl.Collator("zh").compare).map((name) => [name, name]));
  offer($("if-article"), model.articles.map(({ number }) => [articleName(number), number]));
}

async function loadModel() {
  model = await call("v1/model");
  showWords();
}

function showBars(id, chosen, others, nameOf, given) {
  const worthShowing = [...chosen, ...others.filter((guess) => guess.probability >= 0.005)];
  $(id).replaceChildren(...worthShowing.map((guess, place) => {
    const [row, track, fill] = [make("li", "", place < chosen.length ? "chosen" : ""), make("span", "", "track"), make("span")];
    const percent = guess.probability > 0.99 ? ">99%" : `${Math.round(100 * guess.probability)}%`;
    fill.style.width = `${100 * guess.probability}%`;
    track.append(fill);
    row.append(make("span", nameOf(guess)), track, make("span", given ? WORDS[language].given : percent, "percent"));
    return row;
  }));
}

function showEvidence(fact, evidence) {
  const characters = Array.from(fact); // offsets count code points
  const parts = [];
  let done = 0;
  for (const { kind, effect, start, end, text } of evidence) {
    const mark = make("mark", text, kind);
    mark.dataset.effect = effect;
    mark.title = WORDS[language][kind];
    parts.push(characters.slice(done, start).join(""), mark);
    done = end;
  }
  $("marked").replaceChildren(...parts, characters.slice(done).join(""));
  $("evidence").hidden = !evidence.length;
}

function showPrecedents(precedents) {
  const words = WORDS[language];
  $("precedents").replaceChildren(...precedents.map((precedent) => {
    const outcome = [...precedent.charges, ...precedent.articles.map(words.numbered), words.sentence(precedent)];
    const [details, summary] = [make("details"), make("summary", `${outcome.filter(Boolean).join(" · ")} `)];
    summary.append(make("span", words.likeness(precedent), "quiet"));
    details.append(summary, Object.assign(make("p", precedent.fact), { lang: "zh-CN", translate: false, tabIndex: 0 }));
    return details;
  }));
  $("similar").hidden = !precedents.length;
}

function show({ charges, articles, term, alternatives, assumed = {}, abstain, notes, precedents, model: id }) {
  const words = WORDS[language];
  $("result").classList.toggle("abstains", abstain);
  showBars("charges", charges, alternatives.charges, (guess) => guess.name, assumed.charge);
  showBars("articles", articles, alternatives.articles, (guess) => articleName(guess.number), assumed.article);
  showBars("terms", term ? [term] : [], alternatives.terms, words.termName);
  $("months").textContent = term ? words.sentence(term) : "";
  $("interval").textContent = term ? words.interval(...term.interval) : "";
  showPrecedents(precedents);
  const [first] = articles;
  const text = model.articles.find((article) => article.number === first?.number)?.text ?? first?.text;
  $("statute").parentElement.hidden = !first;
  $("statute").textContent = text ?? first?.summary;
  $("source").textContent = text ? words.text : words.summary;
  const premises = [assumed.charge, assumed.article && words.numbered(assumed.article)].filter(Boolean);
  $("assumed").textContent = words.assumed(premises.join(" / "));
  $("assumed").hidden = !premises.length;
  $("notes").replaceChildren(...notes.map((note) => make("p", note, "note")));
  $("model").textContent = words.model(id);
  const told = [...charges.map((guess) => guess.name), first && words.numbered(first.number), term && words.sentence(term)];
  $("status").textContent = abstain ? notes[0] : told.filter(Boolean).join(", ");
}

function showResultFor(fact) {
  judged = fact;
  $("result").hidden = fact === null;
  $("empty").hidden = fact !== null;
  $("evidence").hidden = true;
  if (fact === null) $("similar").hidden = true;
}

function setBusy(busy) {
  $("result").setAttribute("aria-busy", busy);
  $("judge").textContent = WORDS[language][busy ? "judging" : "judge"];
}

async function judge() {
  const [words, fact] = [WORDS[language], $("fact").value];
  pending?.abort();
  const { signal } = (pending = new AbortController());
  $("problem").textContent = "";
  setBusy(true);
  try {
    if (!fact.trim()) throw new Problem(words.noFact);
    if (!model) await loadModel();
    if (fact.length > model.limits.max_characters) throw new Problem(words.tooLong(model.limits.max_characters));
    const assume = { charge: $("if-charge").value || null, article: Number($("if-article").value) || null };
    const ask = async (extras) => {
      const body = JSON.stringify({ cases: [{ fact, assume }], language, ...extras });
      return (await call("v1/predict", { method: "POST", body, signal })).judgments[0];
    };
    const judgment = await ask({ precedents: model.indexed_cases ? Math.min(5, model.limits.max_precedents) : 0 });
    if (judgment.error) throw new Problem(words.failed(judgment.error));
    if (judgment.model !== model.id) await loadModel();
    if (signal.aborted) return;
    show(judgment);
    showResultFor(fact);
    // Evidence takes far longer, so the judgment does not wait for it.
    ask({ evidence: true }).then(
      (explained) => signal.aborted || explained.model !== judgment.model || showEvidence(fact, explained.evidence),
      (error) => signal.aborted || complain(error),
    );
  } catch (error) {
    if (signal.aborted) return;
    forget();
    complain(error);
  }
  setBusy(false);
}

// A result, and what was assumed for it, must never stand beside another fact.
function forget() {
  pending?.abort();
  $("if-charge").value = $("if-article").value = $("problem").textContent = "";
  showResultFor(null);
  setBusy(false);
}

$("ask").addEventListener("submit", async (event) => {
  event.preventDefault();
  await judge();
  if (judged !== null) $("result").focus();
});
$("fact").addEventListener("input", forget);
$("fact").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing) $("ask").requestSubmit();
});
$("example").addEventListener("click", () => {
  $("fact").focus();
  $("fact").select();
  // Unlike setting the value, this can be undone, so a pasted fact is not lost.
  document.execCommand("insertText", false, EXAMPLE);
});
$("if-charge").addEventListener("change", judge);
$("if-article").addEventListener("change", judge);
$("language").addEventListener("click", () => {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
  $("problem").textContent = "";
  showWords();
  if (judged !== null) judge();
});
$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", $("key").value.trim().replace(/[^ -~]/g, "?")); // a header takes only ASCII
  $("problem").textContent = "";
  loadModel().then(() => $("fact").focus(), complain);
});

showWords();
loadModel().catch(complain);
