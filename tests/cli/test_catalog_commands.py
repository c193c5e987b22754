import io
import json
import os
from pathlib import Path

from tests.api.test_events import TAKE
from tests.cli import test_client_commands
from tidemill_cli.commands.client import upload_progress, uploading

api, tidemill = test_client_commands.api, test_client_commands.tidemill


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def contents(client, dataset_id):
    return {file["name"]: client.file_content(file["id"]) for file in client.files(dataset_id)}


def test_a_directory_is_uploaded_whole_and_then_only_what_changed(api, tidemill, monkeypatch):
    monkeypatch.setattr(uploading, "_BATCH_FILES", 2)
    monkeypatch.setattr(upload_progress, "SECONDS_BETWEEN_LINES", 0)
    files = {"a.txt": b"a", "deep/b.txt": b"b", ".hidden": b"", "cafe\u0301 %22.bin": b"x" * 200_000}
    write({f"survey/{name}": content for name, content in files.items()})
    api.client_as(api.add_user("other")).create_dataset("survey", "/field")
    first = tidemill("upload", "survey/", "--folder", "/field", "--metadata", '{"trip": 1}')
    assert first.out == "survey (dataset 2, in /field): sent 4 files, 0 unchanged.\n"
    assert first.err.endswith("4 of 4 files, 200.0 kB of 200.0 kB\n")
    assert sorted(contents(api.client, "2").values()) == sorted(files.values())
    assert len(api.client.files("2", metadata={"trip": 1})) == 4

    write({"survey/deep/b.txt": b"B", "survey/new.txt": b"n"})
    [again] = json.loads(tidemill("upload", "survey", "--folder", "/field", "--json").out)
    assert (again["id"], again["sent"], again["unchanged"]) == ("2", ["deep/b.txt", "new.txt"], 3)
    assert contents(api.client, "2")["deep/b.txt"] == b"B"


def test_paths_go_to_datasets_of_their_own_or_to_the_one_named(api, tidemill):
    write({"a.txt": b"a", "b.txt": b"b", "other/a.txt": b"c"})
    tidemill("upload", "a.txt", "b.txt")
    tidemill("upload", "a.txt", "b.txt", "--dataset", "2027", "--folder", "/years")
    tidemill("upload", "other", "--dataset", "3")
    assert sorted(dataset["name"] for dataset in api.client.datasets()) == ["2027", "a.txt", "b.txt"]
    assert contents(api.client, "3") == {"a.txt": b"c", "b.txt": b"b"}
    assert "would both be a.txt" in tidemill("upload", "a.txt", "other", "--dataset", "x", status=1).err
    assert "no dataset with the id" in tidemill("upload", "a.txt", "--dataset", "99", status=1).err
    assert "JSON object" in tidemill("upload", "a.txt", "--metadata", "[]", status=2).err


def test_what_cannot_be_sent_is_named_and_the_rest_is_sent(api, tidemill):
    write({"d/good": b"1", "d/line\nbreak": b"2", os.fsdecode(b"d/\xff"): b"3"})
    os.mkfifo("d/pipe")
    os.symlink("nowhere", "d/broken")
    os.symlink(".", "d/loop")
    os.symlink("good", "d/link")
    assert tidemill("upload", "d", status=1).err.count("Left out") == 5
    assert contents(api.client, "1") == {"good": b"1", "link": b"1"}


def test_the_catalog_is_changed_and_read_by_commands(api, tidemill, monkeypatch):
    def listed(*arguments):
        return [line.split()[-1] for line in tidemill(*arguments).out.splitlines()[1:]]

    tidemill("folders", "create", "/lab/empty")
    dataset = tidemill("datasets", "create", "one", "--folder", "/lab", "--metadata", '{"a": 1}').out.strip()
    file = api.client.upload(dataset, b"bytes", "../x.txt")["id"]
    monkeypatch.setattr("sys.stdin", io.StringIO('{"b": 2}'))
    tidemill("metadata", "add", "-", "--file", file)
    record = json.loads(tidemill("metadata", "add", '{"c": 3}', "--folder", "/lab", "--json").out)
    assert '{"b": 2}' in tidemill("files", "show", file).out
    assert '{"c": 3}' in tidemill("metadata", "list", "--folder", "/lab").out
    assert listed("datasets", "list", "--folder", "/", "--below", "--metadata", '{"a": 1}') == ["one"]
    assert listed("files", "list", "--metadata", '{"b": 2}') == ["../x.txt"]
    tidemill("files", "download", file, ".")
    assert Path("x.txt").read_bytes() == b"bytes"
    assert tidemill("files", "download", file, "-").out == "bytes"
    assert "Cannot write" in tidemill("files", "download", file, "no/such", status=1).err

    tidemill("metadata", "delete", record["id"])
    tidemill("files", "move", file, "--name", "y.txt")
    tidemill("datasets", "move", dataset, "--name", "two")
    tidemill("folders", "move", "/lab", "/old")
    assert listed("folders", "list", "--below") == ["/old", "/old/empty"]
    assert listed("files", "list", "--dataset", dataset) == ["y.txt"]
    assert "file.moved" in tidemill("datasets", "timeline", dataset, "--limit", 3).out.splitlines()[1]
    assert "not empty" in tidemill("folders", "delete", "/old", status=1).err
    tidemill("files", "delete", file)
    tidemill("datasets", "delete", dataset)
    tidemill("folders", "delete", "/old", "--recursive")
    assert api.client.folders() == []

    api.sql(TAKE)
    assert listed("events", "list", "--type", "file.*") == ["../x.txt", "y.txt", "y.txt"]
    followed = tidemill("events", "follow", "--after", 0, "--limit", 2, "--json").out.splitlines()
    assert list(map(json.loads, followed)) == api.client.events(limit=2)
    assert "folder.added  /lab/empty" in tidemill("events", "follow", "--after", 0, "--limit", 1).out
