import asyncio
import http.client
import json
import socket
import sys
import time
from functools import partial
from urllib.parse import urlsplit

import pytest

import latentmap as lm
from latentmap.editor.guard import MOST_REQUEST_BYTES
from latentmap.editor.study_file import ChangedOnDisk, StudyFile
from latentmap.editor.workers import Abandoned, Worker


def fetch(address, body=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request("GET" if body is None else "POST", parts.path, body, headers)
    with connection.getresponse() as response:
        content = response.read()
    connection.close()
    return response.status, content


def ask(address, name, **body):
    return json.loads(fetch(f"{address}api/{name}", json.dumps(body))[1])


def test_only_the_editors_own_page_is_answered(served):
    address, _ = served
    origin = f"http://{urlsplit(address).netloc}"
    assert urlsplit(address).hostname == "127.0.0.1"
    assert fetch(address)[0] == fetch(f"{address}api/open", "{}", Origin=origin)[0] == 200
    assert fetch(f"{origin}/")[0] == fetch(f"{address[:-2]}/api/open", "{}")[0] == 403
    assert fetch(address, Host="elsewhere.example")[0] == 403
    assert fetch(f"{address}api/open", "{}", Origin="http://elsewhere.example")[0] == 403
    assert fetch(f"{address}api/open", "{}", Origin="null")[0] == 403
    assert fetch(f"{address}../api.py")[0] == 404


def test_a_request_must_be_small_and_well_formed(served):
    address = f"{served[0]}api/read"
    assert fetch(address, "", **{"Content-Length": str(MOST_REQUEST_BYTES + 1)})[0] == 413
    assert fetch(address, "", **{"Transfer-Encoding": "chunked"})[0] == 411
    assert [fetch(address, body)[0] for body in ("{", "[]", '{"text": 1}', '{"path": "a"}')] == [400] * 4


def test_a_request_cannot_name_the_file_to_write(served):
    address, path = served
    path.unlink(missing_ok=True)
    ask(address, "save", text="graph: A\n", version=None, path=str(path.with_name("other.yaml")))
    assert list(path.parent.iterdir()) == [path]


def test_the_map_is_the_engines(served):
    study = lm.example("epilepsy-no-trial")
    result, rows = lm.identify(study), ask(served[0], "map", text=study.to_yaml(), search=None)["rows"]
    for latent, row in zip(study.latents, rows, strict=True):
        expected = ["=" if other == latent else result.status(latent, other)[0] for other in study.latents]
        assert list(row.replace("f", "d")) == expected


def test_a_study_too_large_for_the_page_is_refused(served):
    text = f"graph: {'; '.join(f'V{number}' for number in range(501))}"
    assert "too many latents" in ask(served[0], "read", text=text)["problem"]["cause"]


def test_saving_keeps_line_ends_permissions_and_links(tmp_path):
    (real := tmp_path / "real.yaml").write_bytes(b"\xef\xbb\xbfgraph: A\r\n")
    real.chmod(0o640)
    (link := tmp_path / "study.yaml").symlink_to(real)
    text, version = StudyFile(link).read()
    StudyFile(link).save(f"{text}# é\n", version)
    assert real.read_bytes() == "\ufeffgraph: A\r\n# é\r\n".encode()
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_new_study_takes_no_other_files_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.yaml").write_text("graph: A")
    file = StudyFile(None)
    assert (file.path.name, file.read()) == ("study-2.yaml", (None, None))
    file.path.write_text("graph: B")
    with pytest.raises(ChangedOnDisk):
        file.save("graph: C", None)


def test_an_abandoned_answer_is_stopped_and_the_next_one_given():
    async def questions():
        looks = iter([False])

        async def after_the_first_look():
            return next(looks, True)

        async def never():
            return False

        with pytest.raises(Abandoned):
            await worker.ask(partial(time.sleep, 600), after_the_first_look)
        return await worker.ask(partial(sum, [1, 2]), never)

    worker = Worker()
    try:
        assert asyncio.run(questions()) == 3
    finally:
        worker.stop()


def test_the_command_says_what_keeps_it_from_starting(run, monkeypatch):
    assert "cannot be read" in run("design", ".", "--no-browser", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "leave out --port" in run("design", "--port", taken.getsockname()[1], "--no-browser", status=2).stderr
    monkeypatch.delitem(sys.modules, "latentmap.editor.server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[design]"' in run("design", "--no-browser", status=2).stderr
