import io
import zipfile

import httpx
import pytest

from tests.clowder.harness import NEW, NEW_ON_V1, OLD, contents, ended, input_of, running, start_run
from tests.support.api import problem


@pytest.mark.parametrize("flavour", [OLD, NEW_ON_V1, NEW], ids="-v".join)
def test_pyclowder_reads_and_writes_the_catalog(api, new_extractor, flavour):
    client, probe = api.client, running(api.client, new_extractor(flavour))
    run_id = start_run(api, probe.pipeline("wait everything", threshold=0.5))
    job = probe.waiting_job()
    dataset, file = input_of(api, run_id)
    client.add_metadata({"by": "hand"}, dataset=dataset)
    client.add_metadata({"by": "hand"}, file=file)
    probe.let_go()
    ended(api, run_id)

    assert (job["read"], job["resource"]["name"]) == (["one\ntwo"], "a.txt")
    _, echo, tags, section, section_tags, description = client.metadata(file=file)
    odd = [None, "EXIF", "a\ufffd", 6.022e23]
    assert echo["content"] == {"echo": job["message"] | {"secretKey": "***"}, "größe": 1, "odd": odd}
    assert (echo["engine"], echo["run_id"]) == (probe.name, run_id)
    assert job["message"]["parameters"] == '{"do":"wait everything","threshold":0.5}'
    assert tags["content"] == {"tags": ["blue", "wet"]}
    assert section["content"] == {"section": {"startTime": 4}}
    assert section_tags["content"] == {"section_id": section["id"], "tags": ["loud"]}
    assert description["content"] == {"section_id": section["id"], "description": "A bang."}
    assert contents(api, dataset=dataset)[-2:] == [{"by": "hand"}, {"tags": ["whole"]}]
    assert [each["id"] for each in client.find_files(metadata={"tags": ["wet"]})] == [file]

    previews = client.previews(file=file)
    assert [(each["kind"], each["media_type"]) for each in previews] == [
        ("preview", "image/png"),
        ("thumbnail", "image/png"),
    ]
    api.sql("UPDATE blobs SET collect_at = now() - interval '1 day'")
    api.portal.call(api.backend.blobs.collect)
    assert client.preview_content(previews[0]["id"]) == (probe.folder / "small.png").read_bytes()
    assert len(client.previews(folder="/notes/2027/March")) == 1
    problem(api.http_as(api.add_user("stranger")).get(f"/v1/previews/{previews[0]['id']}/content"), 404)

    # pyclowder drops the collection under v2.
    [made] = [each for each in client.datasets() if each["id"] != dataset]
    assert (made["name"], made["folder"]) == ("derived", "/notes" if flavour == NEW else "/notes/2027/March")
    assert client.file_content(client.files(made["id"])[0]["id"]) == b"derived text"
    seen = {"name": "derived", "files": ["out.txt"], "children": ["March"], "own": 5, "all": 6}
    assert contents(api, dataset=made["id"]) == [{"description": "From the probe."}, seen]

    messages = client.messages(run_id)
    assert (messages[0]["kind"], messages[-1]["kind"]) == ("start", "done")
    assert "Uploading file tags." in [each["text"] for each in messages]
    [result] = client.dataset_results(dataset)
    assert client.result(result["id"])["metadata"][1] == tags["content"]

    client.move_folder("/notes/2027", "/moved")
    assert len(client.previews(folder="/moved/March")) == 1
    client.delete_folder("/moved", recursive=True)
    assert not api.sql("SELECT FROM previews WHERE folder_id IS NOT NULL")


def test_a_key_opens_only_its_own_job_and_only_while_that_runs(api, new_extractor):
    client, probe = api.client, running(api.client, new_extractor())
    other = client.create_dataset("other", "/notes")["id"]
    client.upload(other, b"secret", name="secret.txt")
    secret = client.files(other)[0]["id"]
    run_id = start_run(api, probe.pipeline("wait"), files={"a.txt": "big" * 100_000})
    message = probe.waiting_job()["message"]
    key, (dataset, file) = message["secretKey"], input_of(api, run_id)
    client.upload(dataset, b"beside", name="../beside.txt")
    with httpx.Client(base_url=f"{message['host']}api", params={"key": key}, trust_env=False) as http:
        archive = zipfile.ZipFile(io.BytesIO(http.get(f"/datasets/{dataset}/download").content))
        assert {name: len(archive.read(name)) for name in archive.namelist()} == {
            "data/a.txt": 300_000,
            "data/beside.txt": 6,
        }
        [folder] = http.get("/collections").json()
        assert [each["id"] for each in http.get(f"/collections/{folder['id']}/datasets").json()] == [dataset]
        for path in (f"/files/{secret}", f"/datasets/{other}", f"/v2/datasets/{other}/files", "/files/x"):
            problem(http.get(path), 404)
        for path in (f"/files/{secret}", f"/datasets/{other}", f"/datasets/{other}/metadata.jsonld"):
            problem(http.delete(path), 404)
        problem(http.post(f"/files/{secret}/metadata.jsonld", json={"content": {}}), 404)
        problem(http.post(f"/uploadToDataset/{other}", files={"file": b"x"}), 404)
        problem(http.delete(f"/collections/{folder['id']}"), 403)
        for path, body in (("metadata.jsonld", {}), ("metadata.jsonld", []), ("tags", {"tags": "one"})):
            problem(http.post(f"/files/{file}/{path}", json=body), 422)
        problem(http.get("/spaces"), 404)
        refused = [each["text"] for each in client.messages(run_id) if each["kind"] == "refused"]
        assert refused[0] == f"GET /clowder/api/files/{secret}: This job has no file with the id '{secret}'."
        assert refused[-1] == "GET /clowder/api/spaces: Tidemill does not serve this call."
        problem(http.get(f"/files/{file}", params={"key": api.token}), 401)
        problem(api.http_as(key).get("/v1/me"), 401)
        assert key not in str(api.sql("SELECT e::text FROM extractions e"))

        client.cancel_run(run_id)
        problem(http.get(f"/files/{file}"), 401)
    probe.let_go()
    ended(api, start_run(api, probe.pipeline(), name="next"))


def test_an_extractor_follows_another_and_submits_a_file_to_a_third_once(api, new_extractor):
    first, second, third = new_extractor(OLD), new_extractor(), new_extractor(process={})
    for each in (first, second, third):
        running(api.client, each)
    api.client.update_extractor(second.name, {"parameters": "object"})
    pipeline = first.pipeline("copy submit", to=third.name)
    pipeline["nodes"]["then"] = {"engine": second.name, "after": ["extract"], "with": {"size": 2}}
    pipeline["nodes"]["save"]["after"] = ["then"]
    ended(api, start_run(api, pipeline))
    assert len(first.jobs()) == 2
    assert [job["read"] for job in second.jobs()] == [["one\ntwo"], ["copied"]]
    assert second.jobs()[0]["message"]["parameters"] == {"size": 2}
    [submitted] = [run for run in api.client.runs() if run["job"].startswith(third.name)]
    ended(api, submitted["id"])
    assert [job["read"] for job in third.jobs()] == [["one\ntwo"]]
