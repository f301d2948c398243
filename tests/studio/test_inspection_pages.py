"""A segment run's studio in Chromium."""

from playwright.sync_api import expect

import pilotfish
from benchmarks.browser import stored
from tests.inspection import colours


def test_events_are_confirmed_rejected_and_relabelled_beside_the_video(page, serve, cli, tmp_path):
    given = (
        "--ckpt_path",
        colours.write_model(tmp_path / "model.ckpt"),
        "--output",
        tmp_path / "run",
    )
    cli(
        "predict",
        "--config=inspect.yaml",
        *given,
        "--data.source",
        colours.write_clip(tmp_path / "a.mp4"),
    )
    run = pilotfish.open_run(tmp_path / "run")
    page.goto((server := serve(run.folder)).address)
    expect(page.locator("tbody tr").last).to_contain_text("<b>weed</b>")
    page.get_by_role("link", name="a.mp4").first.click()
    expect(page.locator(".place")).to_contain_text(f"frame {run.events.best_frame[0]}")
    stored(page, "d")
    stored(page, "k")
    assert run.events[["event_id", "review"]].fillna({"review": ""}).to_numpy().tolist() == [
        [2, "confirmed"],
        [3, ""],
    ]

    server.kill()
    page.goto(f"{serve(run.folder).address}#sort")
    expect(page.locator(".card img[src^=blob]")).to_have_count(1)
    stored(page, "1")
    assert run.events.review.tolist() == ["confirmed", "relabelled"]
    page.get_by_role("link", name="Export").click()
    with page.expect_download() as download:
        page.get_by_label("Download report.html").click()
    assert "3. anode</b> (relabelled)" in download.value.path().read_text()
    for _ in range(3):
        stored(page, "z")
    assert (len(run.events), run.events.review.count()) == (3, 0)
