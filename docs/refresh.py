"""Rewrite what the manual takes from the code: the excerpts and the reference."""

import argparse

from tools import excerpts, reference
from tools.pages import ROOT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", action="store_true", help="draw the pictures again too")
    arguments = parser.parse_args()
    try:
        wanted = excerpts.pages() | reference.pages()
    except LookupError as error:
        raise SystemExit(error) from None
    for page in set(reference.FOLDER.glob("*.md")) - set(wanted):
        page.unlink()
    for page, text in wanted.items():
        if not page.exists() or page.read_text("utf-8") != text:
            page.write_text(text, "utf-8", newline="\n")
            print("wrote", page.relative_to(ROOT))
    if arguments.pictures:
        from tools import pictures  # Only this needs matplotlib.

        pictures.draw_all(pictures.FOLDER)


if __name__ == "__main__":
    main()
