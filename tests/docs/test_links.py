"""What the manual points to exists, and the README leads to all of it."""

import os
import re
import unittest
from pathlib import Path

from manual import PAGES, prose, read
from program import ROOT

FOLDERS = [
    folder
    for folder in ROOT.iterdir()
    if folder.is_dir() and not folder.name.startswith(("build", ".git", ".venv", ".cache"))
]
SOURCE = r"\.(?:[ch]pp|cuh?|py|sh|md|txt)"


def links(page):
    """Each relative link, as a path and an anchor."""
    for target in re.findall(r"\]\(([^)]+)\)", prose(page)):
        if not re.match(r"https?:", target):
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def repository_paths():
    paths = [path.name for path in ROOT.iterdir()]
    for top in FOLDERS:
        for folder, folders, files in os.walk(top):
            paths += [Path(folder, name).relative_to(ROOT).as_posix() for name in folders + files]
    return paths


class Links(unittest.TestCase):
    def test_links_and_anchors_exist(self):
        for page in PAGES:
            for path, anchor in links(page):
                with self.subTest(page=page.name, link=f"{path.name}#{anchor}"):
                    self.assertTrue(path.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(path))

    def test_the_index_has_every_example(self):
        index = read(ROOT / "examples/README.md")
        for pattern in ("*.py", "*.toml", "*.json", "*.cpp"):
            for path in (ROOT / "examples").rglob(pattern):
                self.assertIn(f"`{path.relative_to(ROOT / 'examples')}`", index)

    def test_named_files_exist(self):
        """A page may leave out a path's first folders. Capitals mark a placeholder."""
        paths = repository_paths()
        folders = {name for path in paths for name in path.split("/")[:-1]} - {"include"}
        for page in PAGES:
            code = "\n".join(re.findall(r"`+([^`]+)`+", read(page)))
            for name in set(re.findall(r"(?<![\w/.$:~<*-])[\w.][\w./-]*(?![\w./*{-])", code)):
                first, slash, _ = name.partition("/")
                ours = first in folders if slash else re.fullmatch(rf"[\w-]+{SOURCE}", name)
                if ours and not re.search(r"[A-Z]{4}|^tilesim/", name):
                    with self.subTest(page=page.name, name=name):
                        self.assertTrue(any(f"/{path}".endswith(f"/{name.rstrip('/')}") for path in paths))

    def test_the_readme_has_the_errors_of_the_accuracy_page(self):
        accuracy = read(ROOT / "docs/explanation/accuracy.md")
        for device in ("a100-sxm-80gb", "l40s", "h100-sxm", "b200"):
            expected = []
            for suite in ("gemm-bf16", "attention-decode", "attention-prefill"):
                fitted, unseen = re.findall(rf"^\| {device}/{suite} \|(.*)", accuracy, re.M)
                expected += [fitted.split("|")[2].strip(), unseen.split("|")[0].strip()]
            self.assertIn(f"| {device.split('-')[0].upper()} | {' | '.join(expected)} |", read(PAGES[0]))

    def test_the_readme_links_to_every_page(self):
        linked = {path for path, _ in links(PAGES[0])}
        self.assertEqual([page.name for page in PAGES[1:] if page not in linked], [])


if __name__ == "__main__":
    unittest.main()
