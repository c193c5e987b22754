from concurrent.futures import ThreadPoolExecutor

from tests.cli import test_client_commands
from tests.support.api import mistakes, problem

tidemill = test_client_commands.tidemill

DAILY = {"start": "2090-01-04T06:00:00", "repeat": {"kind": "daily"}}


def self_running(api):
    return [
        api.folder_job("scheduled", schedule=DAILY),
        {"name": "rule", "when": {"event": "file.added"}},
        {"name": "pushed", "source": {"adapter": "push"}},
    ]


def test_a_consumer_keeps_a_catalog_and_runs_jobs_only_on_demand(working_api):
    api = working_api
    token = api.add_user("reader", role="consumer")
    client, http = api.client_as(token), api.http_as(token)
    client.upload(client.create_dataset("own", "/own")["id"], b"a", "a.txt")
    run = api.run(api.folder_job(), client)
    assert run["status"] == "succeeded"
    client.pause_job(run["job_id"])
    assert not client.resume_job(run["job_id"])["paused"]
    for document in self_running(api):
        for refused in (
            http.post("/v1/jobs", json=document),
            http.post("/v1/jobs/preview", json=document),
            http.put(f"/v1/jobs/{run['job_id']}", json=document),
            api.http.put(f"/v1/jobs/{run['job_id']}", json=document),
        ):
            assert "editor role" in problem(refused, 403)["detail"]
    problem(http.patch(f"/v1/users/{client.me()['id']}", json={"role": "editor"}), 403)


def test_becoming_a_consumer_pauses_what_runs_by_itself_until_the_role_is_back(api):
    token = api.add_user("writer")
    client, http = api.client_as(token), api.http_as(token)
    assert client.me()["role"] == "editor"
    jobs = [client.create_job(document)["id"] for document in self_running(api)]
    others = [client.create_job(api.folder_job()), api.client.create_job(api.folder_job("x", schedule=DAILY))]

    assert api.client.set_role(client.me()["id"], "consumer")["role"] == "consumer"
    assert not any(api.client.job(job["id"])["paused"] for job in others)
    for job_id in jobs:
        job = client.job(job_id)
        assert (job["paused"], job["next_fire_at"]) == (True, None)
        assert "consumer" in job["disabled_reason"]
        assert [event["type"] for event in client.job_events(job_id)] == ["job.disabled"]
        for caller in (http, api.http):
            problem(caller.post(f"/v1/jobs/{job_id}/resume"), 403)
    assert client.run_job(jobs[0])["status"] == "queued"

    api.client.set_role(client.me()["id"], "editor")
    assert client.job(jobs[0])["paused"]
    assert [client.resume_job(job_id)["disabled_reason"] for job_id in jobs] == [None] * 3


def test_no_job_that_is_being_saved_slips_past_a_change_of_role(api):
    http = api.http_as(api.add_user("writer"))
    documents = [api.folder_job(f"job {number}", schedule=DAILY) for number in range(24)]
    with ThreadPoolExecutor(6) as threads:
        saves = [threads.submit(http.post, "/v1/jobs", json=document) for document in documents]
        saves[0].result()
        api.client.set_role("2", "consumer")
    assert {save.result().status_code for save in saves} <= {201, 403}
    assert {job["paused"] for job in api.client.jobs()} == {True}


def test_a_consumer_gets_no_push_job_by_changing_a_stored_source(api):
    token = api.add_user("reader", role="consumer")
    client = api.client_as(token)
    source = client.create_source({"name": "inbox", "source": api.folder_job()["source"]})
    job = client.create_job({"name": "notes", "source": "inbox"})
    api.http.put(f"/v1/sources/{source['id']}", json={"name": "inbox", "source": {"adapter": "push"}})
    assert api.http_as(token).put(f"/v1/jobs/{job['id']}/push/a.txt", content=b"a").status_code in (403, 409)
    assert client.runs() == []


def test_roles_are_checked_and_set_from_the_command_line(api, tidemill, monkeypatch):
    monkeypatch.setenv("TIDEMILL_URL", api.url)
    monkeypatch.setenv("TIDEMILL_TOKEN", api.token)
    tidemill("users", "create", "reader", "--role", "consumer")
    assert tidemill("users", "list").out.splitlines()[2].split() == ["2", "consumer", "reader"]
    tidemill("users", "set-role", "reader", "editor")
    assert [user["role"] for user in api.client.users()] == ["editor", "editor"]
    assert "cannot be a consumer" in tidemill("users", "set-role", "admin", "consumer", status=1).err
    assert "editor" in mistakes(api.http.patch("/v1/users/2", json={"role": "editer"}))["role"]
    assert "role" in mistakes(
        api.http.post("/v1/users", json={"name": "x", "admin": True, "role": "consumer"})
    )
