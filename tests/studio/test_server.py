"""The studio's server without a browser: who it answers, and what it hands out."""

import http.client
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from pilotfish.media.video import Video
from pilotfish.studio.jobs import Job
from tests.studio.conftest import start_server


def request(server, path, body=None, token=True, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers |= {"Cookie": f"pilotfish-{server.port}={server.token}"} if token else {}
    method, headers["Content-Type"] = "GET" if body is None else "POST", "application/json"
    connection.request(method, path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        return response.status, response.read()


@pytest.fixture(scope="module")
def server(filmed):
    """On the shared run, which these tests must leave as it is."""
    before = sorted((filmed / "run").rglob("*"))
    yield (server := start_server(filmed / "run"))
    server.kill()
    assert not (filmed / "run/bay/edits.json").exists()
    assert {path for path in (filmed / "run").rglob("*") if path.suffix != ".lock"} <= set(before)


DROP = [{"source": "bay.mp4", "action": "drop", "track": 1}]


@pytest.mark.parametrize(
    "given",
    [
        {"token": False},
        {"token": False, "Cookie": "pilotfish-1=é"},
        {"Host": "studio.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_only_its_own_page_is_answered(server, given):
    for path, body in (("/api/survey", None), ("/static/main.js", None), ("/api/edit", DROP)):
        assert request(server, path, body, **given)[0] == 403
    assert request(server, "/?token=guess", token=False)[0] == 403
    assert request(server, f"/?token={server.token}", token=False)[0] == 200


@pytest.mark.parametrize(
    "path",
    [
        "/static/../server.py",
        "/static/%2e%2e/server.py",
        "/api/download?name=../boxes.csv",
        "/api/download?name=run.json",
        "/api/frame?source=../truth/bay.mp4&frame=0",
        "/api/times?source={folder}/truth/bay.mp4",
    ],
)
def test_nothing_outside_the_run_is_served(server, filmed, path):
    assert request(server, path.format(folder=filmed))[0] in (400, 404)


def test_a_link_does_not_lead_out_of_the_run(serve, run, filmed):
    (run.folder / "exports").mkdir()
    (run.folder / "exports/coco.json").symlink_to(filmed / "boxes.csv")
    assert request(serve(run.folder), "/api/download?name=coco.json")[0] == 400


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action": "drop", "track": 9}, "no track 9"),
        ({"action": "omit", "track": 2, "frames": [0, 39]}, "nothing would be left"),
        ({"action": "check", "frames": [40, 40]}, "give frames from 0 to 39"),
        ({"action": "line", "track": 1, "points": [[5, 5]]}, "two points"),
        ({"action": "add", "box": [900, 0, 20, 20]}, "outside the 640×360"),
        (
            {"action": "add", "mask": {"x": 0, "y": 0, "width": 9, "height": 9, "bits": "AA=="}},
            "does not fit",
        ),
        ({"action": "find", "track": 1}, "action: Input should be"),
    ],
)
def test_an_impossible_step_is_refused_whole(server, change, message):
    status, body = request(
        server,
        "/api/edit",
        [{"source": "bay.mp4", "action": "keep", "track": 1}, {"source": "bay.mp4"} | change],
    )
    assert status == 400
    assert message in json.loads(body)["message"]


def test_frames_are_exact_in_any_order(server, filmed):
    frames = np.array([frame.rgb() for frame in Video(filmed / "videos/bay.mp4").frames()], float)
    for index in (30, 31, 35, 29, 28, 0, 39, 12):
        _, jpeg = request(server, f"/api/frame?source=bay.mp4&frame={index}&x=100&y=50&height=200")
        errors = np.abs(frames[:, 50:250, 100:] - Image.open(io.BytesIO(jpeg))).mean((1, 2, 3))
        assert errors.argmin() == index


def test_two_tabs_and_a_command_lose_no_edit(serve, run, cli_process):
    server = serve(run.folder)

    def mark(frame):
        change = {"source": "bay.mp4", "action": "beat", "track": 1, "frames": [frame, frame]}
        return request(server, "/api/edit", [change])[0]

    with ThreadPoolExecutor(3) as pool:
        command = pool.submit(cli_process, "review", run.folder, "drop", 2)
        assert set(pool.map(mark, range(0, 40, 2))) == {200}
        command.result()
    assert run.tracks[["track_id", "tailbeat_hz"]].to_numpy().tolist() == [[1, 5]]
    assert len(run.result().edits()) == 21


def test_a_port_in_use_and_a_folder_that_is_no_run_are_named(cli, filmed):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Give another" in cli("studio", filmed / "run", "--port", port, check=False).stderr
    assert "is not a run" in cli("studio", filmed, check=False).stderr


def test_a_job_shows_its_progress_and_its_whole_error():
    job = Job("teach", "Teaching")
    job.hear("Tracking:  45%|████▌     | 60/133 [00:07<01:23,  7.52frame/s, a.mp4]")
    assert (job.detail, job.share) == ("Tracking, 01:23 left", 0.45)
    job.hear("error: Two failed:")
    job.hear("- 50%|.mp4")
    assert job.detail == "error: Two failed:\n- 50%|.mp4"
