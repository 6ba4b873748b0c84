"""The pages of the manual that call R."""

import pytest

from validation import manual

PAGES = [page for page in manual.PAGES if any(map(manual.needs_r, manual.blocks(page)))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.run(page, with_r=True)
