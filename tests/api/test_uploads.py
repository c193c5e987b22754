import asyncio
import errno
import io
import json
import random
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from hashlib import sha256
from urllib.parse import urlsplit

import pytest

from tests.support.api import mistakes, problem, running_api
from tests.support.waiting import wait_until
from tidemill import BadInput
from tidemill_api.files import receiving
from tidemill_common.access.first_admin import ensure_admin
from tidemill_common.blobs import incoming
from tidemill_common.blobs.blobs import SMALL_BYTES, StoredFile
from tidemill_common.catalog.submissions import InDataset, InFolder, Submission, Submissions
from tidemill_common.errors import NotFound

LARGE = random.Random(2).randbytes(2_500_000)
FORM = {"Content-Type": "multipart/form-data; boundary=cut"}
END = b"--cut--\r\n"


def part(content, filename=b"a.txt", field=b"file"):
    return b'--cut\r\nContent-Disposition: form-data; name="%s"; filename="%s"\r\n\r\n%s\r\n' % (
        field,
        filename,
        content,
    )


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def assert_nothing_stored(api):
    home = api.backend.settings.home
    wait_until(lambda: not list(home.glob("scratch/*")))
    assert not files_under(home / "blobs")
    assert not api.sql("SELECT FROM files UNION ALL SELECT FROM blobs UNION ALL SELECT FROM metadata")


@pytest.fixture
def dataset(api):
    return api.client.create_dataset("samples", "/field")["id"]


def test_files_of_every_size_come_back_whole_with_their_names_and_types(api, dataset, tmp_path):
    client = api.client
    (tmp_path / "take.wav").write_bytes(b"RIFF\0\0\0\0WAVE" + LARGE)
    contents = {
        "empty.csv": b"",
        'deep/er/"año" \\; 1.txt': b"\r\n--\r\n",
        "C:\\at.bin": LARGE[:SMALL_BYTES],
        "past.bin": LARGE[: SMALL_BYTES + 1],
        "again.bin": LARGE[: SMALL_BYTES + 1],
    }
    read = []
    stored = [
        *client.upload_files(dataset, contents),
        client.upload(dataset, tmp_path / "take.wav", progress=read.append),
    ]
    contents["take.wav"] = (tmp_path / "take.wav").read_bytes()
    assert stored == client.files(dataset)
    assert {file["name"]: client.file_content(file["id"]) for file in stored} == contents
    assert [file["digest"] for file in stored] == [sha256(each).hexdigest() for each in contents.values()]
    assert [stored[n]["media_type"] for n in (0, 1, -1)] == ["text/csv", "text/plain", "audio/wav"]
    assert sum(read) == stored[-1]["size"]
    assert not list(api.backend.settings.home.glob("scratch/*"))
    with pytest.raises(BadInput, match="name"):
        client.upload(dataset, b"nameless")
    with pytest.raises(FileNotFoundError):
        client.upload_files(dataset, {"there": b"x", "missing": tmp_path / "missing"})
    assert client.files(dataset) == stored


def test_a_name_that_is_there_gets_a_new_version_even_within_one_request(api, dataset):
    first = api.client.upload(dataset, b"1", "a.txt")
    answer = api.http.post(
        f"/v1/datasets/{dataset}/files", content=part(b"2") + part(b"3") + END, headers=FORM
    )
    assert answer.status_code == 201
    assert [file["current"] for file in answer.json()["items"]] == [False, True]
    assert [api.client.file_content(file["id"]) for file in api.client.files(dataset)] == [b"3"]
    replaced = [event.get("replaces_id") for event in api.client.timeline(dataset)[1:]]
    assert replaced == [None, first["id"], answer.json()["items"][0]["id"]]


def test_a_name_may_be_encoded_as_old_clients_do(api, dataset):
    body = part(b"x").replace(b'filename="a.txt"', b"filename*=utf-8''a%C3%B1o.txt") + END
    api.http.post(f"/v1/datasets/{dataset}/files", content=body, headers=FORM)
    assert [file["name"] for file in api.client.files(dataset)] == ["año.txt"]


def test_a_body_may_be_split_anywhere(api, dataset):
    contents = [b"\r\n--cu", b"--cut", b"\r\n--cutlery\r"]
    body = b"".join(part(b"x" + content, b"%d" % n) for n, content in enumerate(contents)) + END
    blocks = (body[n : n + 1] for n in range(len(body)))
    stored = api.http.post(f"/v1/datasets/{dataset}/files", content=blocks, headers=FORM).json()["items"]
    assert [api.client.file_content(file["id"])[1:] for file in stored] == contents


def test_metadata_is_committed_with_its_files(api, dataset):
    client = api.client
    shared = client.upload_files(dataset, {"a": b"a", "b": b"b"}, metadata={"site": "north"})
    own = client.upload_files(dataset, {"c": b"c", "d": b"d"}, metadata=[{}, {"n": 4}])
    contents = [[record["content"] for record in client.metadata(file=file["id"])] for file in shared + own]
    assert contents == [[{"site": "north"}], [{"site": "north"}], [], [{"n": 4}]]
    api.http.post(
        f"/v1/datasets/{dataset}/files", files={"file": b"e"}, data={"dataset_metadata": '{"k": 1}'}
    )
    added, recorded = client.timeline(dataset)[-2:]
    assert (added["type"], recorded["metadata"], "file" in recorded) == ("file.added", {"k": 1}, False)
    assert added["created_at"] == recorded["created_at"]


def test_a_bad_upload_says_why_and_stores_nothing(api, dataset, monkeypatch):
    def post(body, headers=FORM):
        return api.http.post(f"/v1/datasets/{dataset}/files", content=body, headers=headers)

    good = part(LARGE[:200_000])
    problem(post(b"{}", {"Content-Type": "application/json"}), 415)
    for body in (b"", good, good + b"--cut\r\nno header\r\n\r\n" + END, b"--cut\r\nA: " + b"x" * 100_000):
        problem(post(body), 400)
    for body, field in {
        END: "file",
        good + part(b"x", field=b"files") + END: "file",
        good + part(b"x", b" ") + END: "file.filename",
        good + part(b"x", b"a\0b") + END: "file.filename",
        good + part(b"x", b"\xff") + END: "file.filename",
        good + part(b"x", b"n" * 1001) + END: "file.filename",
        good + part(b"[]", field=b"metadata") + END: "metadata",
        good + part(b'{"a": "\\u0000"}', field=b"metadata") + END: "metadata",
        good + part(b"{}", field=b"metadata") * 2 + END: "metadata",
    }.items():
        assert list(mistakes(post(body))) == [field]
    problem(post(good + part(b" " * 5_000_000, field=b"metadata") + END), 413)
    problem(
        post(part(b"x") * 20 + part(json.dumps({"a": "x" * 900_000}).encode(), field=b"metadata") + END), 413
    )
    monkeypatch.setattr(receiving, "MAX_FILES", 2)
    problem(post(good * 3 + END), 413)
    assert_nothing_stored(api)


@pytest.mark.parametrize("ending", ["hangs up", "falls silent"])
def test_an_upload_that_is_cut_off_leaves_nothing(api, dataset, monkeypatch, ending):
    monkeypatch.setattr("tidemill_api.inputs.SILENCE_SECONDS", 0.5 if ending == "falls silent" else 60)
    head = (
        f"POST /v1/datasets/{dataset}/files HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.token}\r\n"
        f"Content-Type: {FORM['Content-Type']}\r\nContent-Length: 99999999\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=30) as client:
        client.sendall(head.encode() + part(LARGE, b"whole") + part(LARGE, b"half"))
        if ending == "falls silent":
            assert client.recv(100).startswith(b"HTTP/1.1 408")
        else:
            wait_until(lambda: len(files_under(api.backend.settings.home / "scratch")) == 2)
    assert_nothing_stored(api)


def test_a_full_disk_is_named(api, dataset, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(incoming.Incoming, "_append", refuse)
    refused = api.http.post(f"/v1/datasets/{dataset}/files", files={"file": LARGE})
    assert "No space left" in problem(refused, 503)["detail"]
    assert_nothing_stored(api)


def test_memory_is_flat_for_one_large_file_and_for_many_small_ones(api, dataset):
    class Zeros(io.RawIOBase):
        left = 60

        def read(self, size):
            self.left -= 1
            return bytes(size) if self.left >= 0 else b""

    many = (part(n.to_bytes(2) + LARGE[:60_000], b"%d" % n) if n < 600 else END for n in range(601))
    tracemalloc.start()
    try:
        assert api.client.upload(dataset, Zeros(), "zeros")["size"] == 60 << 20
        stored = api.http.post(f"/v1/datasets/{dataset}/files", content=many, headers=FORM).json()["items"]
        assert tracemalloc.get_traced_memory()[1] < 25 << 20
    finally:
        tracemalloc.stop()
    for n in (0, 599):
        assert api.client.file_content(stored[n]["id"]) == n.to_bytes(2) + LARGE[:60_000]


def test_a_store_in_another_folder_receives_the_bytes_itself(database_url, tmp_path):
    with running_api(database_url, tmp_path / "inbox", storage_url=(tmp_path / "store").as_uri()) as api:
        file = api.client.upload(api.client.create_dataset("d")["id"], LARGE, "large")
        assert [path.name for path in files_under(tmp_path / "store")] == [file["digest"]]
        assert not (api.backend.settings.home / "scratch").exists()


def test_concurrent_uploads_of_one_name_leave_one_current_version(api, dataset):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: api.client.upload(dataset, b"%d" % n, f"{n % 3}.txt"), range(45)))
    versions = api.client.files(dataset, older=True)
    assert len(versions) == 45
    assert api.client.files(dataset) == sorted(
        {f["name"]: f for f in versions}.values(), key=lambda f: int(f["id"])
    )


def small(name):
    return [(StoredFile(name, "text/plain", 1, sha256(b"x").hexdigest(), b"x"), None)]


async def test_what_arrives_together_is_one_commit_and_one_failure_spares_the_rest(mill):
    submissions, owner_id = Submissions(mill.backend.database), await ensure_admin(mill.backend.database)
    made, _ = await submissions.add(Submission(InFolder("/f", owner_id, "d")))
    there = InDataset(made.place.id)
    answers = await asyncio.gather(
        submissions.add(Submission(InDataset(424242), small("lost"))),
        submissions.add(Submission(InFolder("/g", owner_id, "e"), small("b"), b'{"a": 1}')),
        *(submissions.add(Submission(there, small(str(n)))) for n in range(20)),
        return_exceptions=True,
    )
    assert isinstance(answers[0], NotFound)
    assert len({instant for _, instant in answers[1:]}) == 1
    refused, stored = await asyncio.gather(
        submissions.add(Submission(there, small("bad"), b'{"a": "\\u0000"}')),
        submissions.add(Submission(there, small("good"))),
        return_exceptions=True,
    )
    assert isinstance(refused, Exception)
    assert stored[0].file_ids
    assert await mill.count("files") == 22


@pytest.mark.parametrize("lost", ["the commit", "its answer"])
def test_an_outage_at_the_commit_neither_loses_nor_doubles_a_file(api, dataset, monkeypatch, lost):
    real, failures = api.backend.database.transaction, [ConnectionResetError()]

    @asynccontextmanager
    async def failing_once():
        async with real() as connection:
            yield connection
            if failures and lost == "the commit":
                raise failures.pop()
        if failures:
            raise failures.pop()

    monkeypatch.setattr(api.backend.database, "transaction", failing_once)
    file = api.client.upload(dataset, b"once", "a.txt")
    assert not failures
    assert api.client.files(dataset, older=True) == [file]
    assert [event["type"] for event in api.client.timeline(dataset)] == ["dataset.added", "file.added"]
