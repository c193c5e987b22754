import json
from datetime import timedelta

import pytest

from tests.support.api import mistakes, problem
from tidemill import ApiError, BadInput
from tidemill_common.blobs import blobs
from tidemill_common.catalog import removing


def names(found):
    return [each["name"] for each in found]


def refusal(call, *arguments, **more):
    with pytest.raises(ApiError) as refused:
        call(*arguments, **more)
    return refused.value.status


def events_after(api, last_id=0):
    rows = api.sql("SELECT id, type, data FROM events WHERE id > $1 ORDER BY id", last_id)
    return [{"id": row["id"], "type": row["type"]} | json.loads(row["data"]) for row in rows]


def test_metadata_on_each_kind_is_listed_found_by_containment_and_deleted(api):
    client = api.client
    content = {"site": {"name": "north", "row": 3}, "tags": ["a", "b"]}
    plain = client.create_dataset("plain", "/lab")["id"]
    dataset = client.create_dataset("marked", "/lab/deep")["id"]
    file, _ = (each["id"] for each in client.upload_files(dataset, {"marked": b"1", "plain": b"2"}))
    client.add_metadata({"site": "south"}, dataset=plain)
    places = [{"dataset": dataset}, {"file": file}, {"folder": "/lab/deep"}]
    records = [client.add_metadata(content, **place) for place in places]
    assert [client.metadata(dataset), client.metadata(file=file), client.metadata(folder="/lab/deep")] == [
        [record] for record in records
    ]

    def found(wanted):
        return names(
            client.datasets(metadata=wanted)
            + client.files(dataset, metadata=wanted)
            + client.find_files(folder="/lab", below=True, metadata=wanted)
            + client.folders(below=True, metadata=wanted)
        )

    assert found({"site": {"row": 3}, "tags": ["b"]}) == ["marked", "marked", "marked", "deep"]
    assert found({"site": {"row": "3"}}) == client.folders(metadata=content) == []
    for record in records:
        client.delete_metadata(record["id"])
        assert refusal(client.delete_metadata, record["id"]) == 404
    assert found({"tags": ["b"]}) == []
    removals = events_after(api)[-3:]
    assert [(event["type"], event["metadata"]) for event in removals] == [("metadata.removed", content)] * 3
    assert (removals[1]["file"]["name"], removals[2]["folder"]["path"]) == ("marked", "/lab/deep")
    assert "content" in mistakes(api.http.post(f"/v1/files/{file}/metadata", json={"content": [1]}))
    with pytest.raises(BadInput, match="exactly one"):
        client.add_metadata({}, dataset=dataset, file=file)


def test_datasets_are_found_by_name_and_below_a_folder_and_keep_their_id_when_moved(api):
    client = api.client
    first = client.create_dataset("a", "lab//x/")
    client.create_dataset("a", "/lab_2")
    client.create_dataset("b", "/lab")
    assert client.dataset(first["id"]) == first
    assert [each["folder"] for each in client.datasets(name="a")] == ["/lab/x", "/lab_2"]
    assert names(client.datasets(folder="/lab", below=True)) == ["a", "b"]
    assert client.move_dataset(first["id"], name="c") == first | {"name": "c"}
    assert client.move_dataset(first["id"], folder="/new") == first | {"name": "c", "folder": "/new"}
    client.move_dataset(first["id"], folder="/new")
    before = [event["before"]["dataset"] for event in client.timeline(first["id"])[1:]]
    assert [(each["name"], each["folder"]) for each in before] == [("a", "/lab/x"), ("c", "/lab/x")]


def test_a_file_moves_with_its_versions_and_metadata_but_not_onto_another(api):
    client = api.client
    source, target = (client.create_dataset(name)["id"] for name in "st")
    old, new = (client.upload(source, content, "a", metadata={"n": 1}) for content in (b"1", b"2"))
    client.upload(target, b"3", "a")
    assert refusal(client.move_file, new["id"], dataset=target) == 409
    assert refusal(client.move_file, old["id"], name="b") == 409
    assert client.move_file(new["id"], dataset=target, name="b") == new | {"dataset_id": target, "name": "b"}
    assert client.files(source, older=True) == []
    assert len(client.files(target, older=True, name="b", metadata={"n": 1})) == 2
    assert [client.timeline(each)[-1]["type"] for each in (source, target)] == ["file.left", "file.moved"]
    stranger = api.client_as(api.add_user("stranger"))
    theirs = stranger.upload(stranger.create_dataset("own")["id"], b"4", "c")
    assert refusal(stranger.move_file, theirs["id"], dataset=target) == 404


def test_deleting_a_file_takes_its_older_versions_and_frees_only_unshared_bytes(api, monkeypatch):
    monkeypatch.setattr(blobs, "GRACE", timedelta(days=-1))
    client = api.client
    dataset = client.create_dataset("d")["id"]
    oldest, _, newest = (client.upload(dataset, bytes([n]) * 100_000, "a") for n in range(3))
    twin = client.upload(dataset, bytes([2]) * 100_000, "twin")
    client.delete_file(oldest["id"])
    assert len(client.files(dataset, older=True)) == 3
    client.delete_file(newest["id"])
    assert client.files(dataset, older=True) == [twin]
    assert [event.get("replaced") for event in events_after(api)[-3:]] == [True, True, None]

    def stored():
        api.portal.call(blobs.drop_spent_holds, api.backend.database.pool)
        api.portal.call(api.backend.blobs.collect)
        return [path.name for path in api.backend.settings.home.glob("blobs/*/*")]

    # A rule may yet want the bytes of a removed file.
    assert len(stored()) == 3
    api.sql("UPDATE events SET position = id")
    assert stored() == [twin["digest"]]


def test_a_large_dataset_is_deleted_in_steps_with_an_event_for_all_that_it_held(api, monkeypatch):
    monkeypatch.setattr(removing, "FILES_AT_ONCE", 4)
    monkeypatch.setattr(removing, "RECORDS_AT_ONCE", 2)
    client = api.client
    dataset = client.create_dataset("d")["id"]
    client.upload_files(dataset, {"a.csv": b"1"} | {f"{n}.txt": b"1" for n in range(12)}, metadata={"k": 1})
    for n in range(3):
        client.add_metadata({"last": n, f"k{n}": n}, dataset=dataset)
    last_id = events_after(api)[-1]["id"]
    client.delete_dataset(dataset)
    *parts, end = events_after(api, last_id)
    assert sorted(event["type"] for event in parts) == ["file.removed"] * 13 + ["metadata.removed"] * 16
    assert (end["types"], end["metadata"]) == (
        ["text/csv", "text/plain"],
        {"last": 2, "k0": 0, "k1": 1, "k2": 2},
    )
    assert len(api.sql("SELECT DISTINCT created_at FROM events WHERE id > $1", last_id)) == 4
    assert not api.sql("SELECT FROM files UNION ALL SELECT FROM metadata UNION ALL SELECT FROM datasets")
    problem(api.http.get(f"/v1/datasets/{dataset}"), 404)


def test_a_job_finds_its_moved_dataset_and_makes_a_deleted_one_anew(working_api):
    api, client = working_api, working_api.client
    job_id = api.run(api.folder_job(files={"a.txt": "1", "b.txt": "1"}))["job_id"]
    moved, deleted = (client.datasets(name=name)[0]["id"] for name in ("a.txt", "b.txt"))
    client.move_dataset(moved, folder="/kept")
    client.delete_dataset(deleted)
    assert [result["dataset_id"] for result in client.results()] == [moved]
    api.folder_job(files={"a.txt": "22", "b.txt": "22"})
    assert client.run_job(job_id, wait=True)["status"] == "succeeded"
    assert [(each["id"] == moved, each["folder"]) for each in client.datasets()] == [
        (True, "/kept"),
        (False, "/notes"),
    ]
    assert [len(client.dataset_results(moved, older=older)) for older in (False, True)] == [1, 2]
