"""The code in the manual runs, and the demo does what the README says."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from maskcurve import demo

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(code_of(page)), {"__name__": "manual"})
    plt.close("all")
    printed = capsys.readouterr().out
    assert printed
    for shown in re.findall(r"```text\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        assert shown in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo(tmp_path, capsys):
    demo.main(tmp_path / "demo.png")
    assert re.findall("Faithfulness: (.*)", capsys.readouterr().out) == ["Very High", "Low"]
    assert plt.imread(tmp_path / "demo.png").std() > 0
