"""A MkDocs hook that renders numbered lists as git hosts do.

There, what belongs to an item is indented as far as the item's text. Python-Markdown needs four spaces, and an empty
line before the next item.
"""

import re

ITEM = re.compile(r"^(\d+\. ).*\n(?:\n* +.*\n)*", re.MULTILINE)


def indented(item: re.Match[str]) -> str:
    return item[0].replace("\n" + " " * len(item[1]), "\n    ") + "\n"


def on_page_markdown(markdown: str, **_: object) -> str:
    parts = re.split(r"(^```.*?^```)", markdown, flags=re.MULTILINE | re.DOTALL)
    return "".join(part if part.startswith("```") else ITEM.sub(indented, part) for part in parts)
