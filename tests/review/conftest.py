import pytest


@pytest.fixture(autouse=True)
def plain_plots(monkeypatch):
    monkeypatch.setattr("pilotfish.reports.track_plot.plot_track", lambda *given: given[-1].touch())
