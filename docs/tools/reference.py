"""A MkDocs hook that makes a page of the API reference for every public name.

The strict build fails if one of these pages is not in the ``nav`` of ``mkdocs.yml``.
"""

import inspect

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import voxlane


def entry(path: str, **options: object) -> str:
    return f"::: {path}\n    options: {options}\n"


def page(name: str) -> str:
    path, value = f"voxlane.{name}", getattr(voxlane, name)
    if inspect.ismodule(value):
        return "\n".join(
            [entry(path, members=False), *(entry(f"{path}.{own}", heading_level=2) for own in value.__all__)]
        )
    # A class that only Voxlane constructs explains no arguments.
    return entry(path, merge_init_into_class="Args:" in value.__doc__)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {"index": entry("voxlane", members=False)} | {name: page(name) for name in voxlane.__all__}
    for name, content in pages.items():
        # Estimate and estimate would be one file on macOS and Windows.
        folder = "api/classes" if name[0].isupper() else "api"
        files.append(File.generated(config, f"{folder}/{name}.md", content=content))
    return files
