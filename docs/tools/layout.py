"""A MkDocs hook that lays the site out like the repository, so that the same links work there and on a git host.

The README is the home page, and the manual's pages keep their ``docs/``. The examples, and any other file or folder
that a page links to, become pages that show their content.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[2]
LINK = re.compile(r"\]\(([^\s#:)]+)[#)]")


class Listing(File):
    """A page that stands for a source file or a folder."""

    def is_documentation_page(self) -> bool:
        return True


def listing(name: str, config: MkDocsConfig) -> File:
    path = ROOT / name
    text = "\n".join(sorted(own.name for own in path.glob("[!._]*"))) if path.is_dir() else path.read_text("utf-8")
    page = Listing(name, None, config.site_dir, False, dest_uri=f"{name}.html", inclusion=InclusionLevel.NOT_IN_NAV)
    # Source code would crowd the manual out of the search's results.
    settings = {"hide": ["navigation", "toc"], "search": {"exclude": not name.startswith("examples/")}}
    page.content_string = f"---\n{settings}\n---\n# `{name}`\n\n``````{path.suffix[1:] or 'text'}\n{text}\n``````\n"
    return page


def on_files(files: Files, config: MkDocsConfig) -> Files:
    manual = [file for file in files if file.src_dir == config.docs_dir]
    for file in manual:
        files.remove(file)
    names = [f"docs/{file.src_uri}" for file in manual if file.inclusion != InclusionLevel.EXCLUDED]
    names += [path.name for path in ROOT.glob("*.md")]
    for name in names:
        files.append(File(name, str(ROOT), config.site_dir, False))

    linked = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("examples/*.py")}
    for page in files.documentation_pages():
        folder = posixpath.dirname(page.src_uri)
        linked |= {posixpath.normpath(posixpath.join(folder, link)) for link in LINK.findall(page.content_string)}
    for name in sorted(linked - files.src_uris.keys()):
        # MkDocs reports the links that lead nowhere.
        if not name.startswith(("..", "/")) and (ROOT / name).exists():
            files.append(listing(name, config))
    return files
