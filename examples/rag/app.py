"""A shop's help desk: it looks up articles, and has a model answer from them."""

import re
from pathlib import Path

from scorebox import adapter, chat, span, uses

INSTRUCTIONS = (
    "You answer a shop's customers in one or two sentences, using only the articles below. "
    "If they do not hold the answer, say that you do not know."
)


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


@uses(read=True)
def search(question: str, count: int = 2) -> list[dict[str, object]]:
    """The articles that share the most words with the question."""
    articles = {path.name: path.read_text().strip() for path in sorted(Path("articles").glob("*.md"))}
    best = sorted(articles, key=lambda name: -len(stems(question) & stems(articles[name])))[:count]
    return [{"page_content": articles[name], "metadata": {"doc_uri": name}} for name in best]


@adapter
def help_desk(question: str) -> str:
    with span("search", "RETRIEVER", inputs={"query": question}) as step:
        step.outputs = documents = search(question)
    articles = "\n\n".join(str(document["page_content"]) for document in documents)
    messages = [{"role": "system", "content": f"{INSTRUCTIONS}\n\n{articles}"}, {"role": "user", "content": question}]
    return chat(messages).content
