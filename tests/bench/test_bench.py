import numpy as np
import pytest

from napari_interp._bench import peers
from napari_interp._bench.measuring import Scale
from napari_interp._bench.speed import against_peers
from napari_interp._cli.bench import _SECTIONS
from napari_interp._cli.main import main


@pytest.mark.parametrize("section", _SECTIONS)
def test_each_section_prints_a_whole_table(section, capsys, tmp_path, monkeypatch, request):
    if section in ("planes", "window"):
        request.getfixturevalue("display")
    monkeypatch.chdir(tmp_path)
    assert main(["bench", section, "--quick"]) == 0
    heading, rule, *rows = (line for line in capsys.readouterr().out.splitlines() if line.startswith("|"))
    assert rows
    assert {line.count("|") for line in (rule, *rows)} == {heading.count("|")}
    assert not list(tmp_path.iterdir())


def test_a_peer_that_disagrees_is_not_timed(monkeypatch):
    monkeypatch.setattr(peers, "resize", lambda volume, size: {"SciPy": peers.Peer(lambda: np.zeros(size))})
    with pytest.raises(ValueError, match=r"SciPy's trilinear .* differs"):
        list(against_peers(Scale(quick=True)))
