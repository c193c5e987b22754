"""Rules without `need`: every matching event fires."""

from tests.support.waiting import wait_until


def test_a_file_fires_by_its_type_name_and_folder_and_the_result_goes_to_its_dataset(rules):
    rules.upload("before.txt")
    job = rules.job(type="text/*", name=["*.txt", "*.md"])
    for name, folder in [("a.TXT", "/in"), ("b.csv", "/in"), ("c.md", "/in/deep"), ("d.txt", "/inbox")]:
        rules.upload(name, folder=folder)
    assert rules.fired(job) == [["a.TXT"], ["c.md"]]
    assert [result["node"] for result in rules.client.dataset_results(rules.dataset())] == ["out"]
    last, first = rules.client.runs(job=job)
    assert (first["trigger"], first["status"]) == ("event", "succeeded")
    caused = [
        (each["file"]["name"], run["id"])
        for each in rules.client.timeline(rules.dataset())
        for run in each["runs"]
    ]
    assert caused == [("a.TXT", first["id"])]
    assert [each["folder"] for each in rules.client.datasets(run=last["id"])] == ["/in/deep"]


def test_the_engine_gets_things_as_they_were_at_the_event(rules):
    job = rules.job()
    rules.client.add_metadata({"site": "north", "by": "day"}, dataset=rules.dataset())
    file = rules.upload("a.txt", "first", by="night")
    rules.client.add_metadata({"later": True}, file=file)
    rules.client.move_file(file, name="b.txt")
    rules.client.move_dataset(rules.dataset(), name="renamed")
    [told] = rules.told(job)
    [given] = told["inputs"]
    assert (given["name"], given["text"], given["dataset"]) == ("a.txt", "first", "a")
    assert given["metadata"] == {"site": "north", "by": "night"}
    assert (told["event"]["type"], told["event"]["file"]["id"]) == ("file.added", file)


def test_a_removed_file_can_still_be_read_and_is_collected_afterwards(rules):
    job = rules.job(event="file.removed", metadata={"keep": False})
    rules.upload("a.txt", "x" * 100_000, keep=False)
    rules.upload("b.txt", keep=True)
    rules.client.delete_dataset(rules.dataset())

    def blobs_left():
        rules.api.sql("UPDATE blobs SET collect_at = now() - interval '1 hour'")
        from tidemill_scheduler.sweeper import free_blobs

        rules.api.portal.call(free_blobs, rules.api.backend)
        return len(rules.api.sql("SELECT FROM blobs"))

    assert blobs_left() == 2
    assert [len(told["inputs"][0]["text"]) for told in rules.told(job)] == [100_000]
    assert [each["name"] for each in rules.client.datasets(folder="/job")] == ["a.txt"]
    assert blobs_left() == 0


def test_metadata_fires_by_its_content_and_place(rules):
    added = rules.job("added", event="metadata.added", metadata={"state": "ready", "tags": ["x"]})
    removed = rules.job("removed", event="metadata.removed", on="file")
    file = rules.upload("a.txt")
    rules.upload("b.txt")
    ready = {"state": "ready", "tags": ["y", "x"]}
    rules.client.add_metadata({"state": "ready"}, file=file)
    for place in ({"file": file}, {"dataset": rules.dataset()}, {"folder": "/in"}):
        rules.client.delete_metadata(rules.client.add_metadata(ready, **place)["id"])
    assert rules.fired(added) == [["a.txt"], ["a.txt", "b.txt"], ["/in"]]
    assert [told["inputs"][0]["data"] for told in rules.told(added)] == [ready] * 3
    assert [told["event"]["metadata"] for told in rules.told(removed)] == [ready]


def test_a_file_fires_once_when_its_metadata_comes_and_one_older_than_the_rule_does_not(rules):
    old = rules.upload("old.txt", checked=True)
    job = rules.job(metadata={"checked": True})
    new = rules.upload("new.txt")
    assert rules.fired(job) == []
    for file in (old, new, new):
        rules.client.add_metadata({"checked": True}, file=file)
    assert rules.fired(job) == [["new.txt"]]


def test_datasets_fire_by_the_types_that_they_hold(rules):
    every = rules.job("every", event="dataset.added")
    texts = rules.job("texts", event="dataset.added", type="text/csv")
    gone = rules.job("gone", event="dataset.removed", type="text/csv")
    for name in "ab":
        rules.upload("note.txt", dataset=name)
    assert (rules.fired(every), rules.fired(texts)) == ([["a"], ["b"]], [])
    rules.upload("one.csv", dataset="b")
    rules.upload("two.csv", dataset="b")
    assert len(rules.fired(texts)) == 1
    for name in "ab":
        rules.client.delete_dataset(rules.dataset(name))
    assert rules.fired(gone) == [["b"]]


def test_what_an_ingest_job_and_an_output_writer_add_fires_too(rules):
    rules.start_rulechecker()
    rules.job("copier", {"pipeline": rules.pipeline("copy", suffix=".md")}, name="*.txt")
    reader = rules.job("reader", name="*.md")
    rules.api.run(rules.api.folder_job(files={"a.txt": "hello"}, folder="/in", pipeline=None))
    wait_until(lambda: rules.told(reader))
    [given] = rules.told(reader)[0]["inputs"]
    assert (given["name"], given["text"], given["metadata"]["copied"]) == ("a.md", "hello", 1)


def test_jobs_that_would_trigger_themselves_are_stopped_and_reported(rules):
    def copier(name, suffix, folder):
        return rules.job(
            name + folder, {"pipeline": rules.pipeline("copy", suffix=suffix)}, name=name, folder=folder
        )

    itself, ping, pong = copier("*", ".txt", "/one"), copier("*.a", ".b", "/two"), copier("*.b", ".a", "/two")
    rules.upload("x.txt", folder="/one")
    rules.upload("x.a", folder="/two")
    for _ in range(4):
        counts = [len(rules.told(job)) for job in (itself, ping, pong)]
    assert counts == [1, 1, 1]
    assert [rules.warnings(job) for job in (itself, ping, pong)] == [["looping"], ["looping"], []]
    assert [event["type"] for event in rules.client.job_events(ping)] == ["job.looping"]
    rules.client.wait(rules.client.run_job(itself)["id"])
    assert len(rules.told(itself)) == 1
    rules.upload("y.a", folder="/two")
    assert len(rules.told(ping)) == 2


def test_a_rule_sees_only_what_its_owner_may(rules):
    user = rules.api.client_as(rules.api.add_user("user"))
    theirs, admins = user.create_job(rules.document("theirs"))["id"], rules.job()
    rules.upload("secret.txt")
    user.upload(user.create_dataset("own", "/in")["id"], b"own", "own.txt")
    assert user.dry_run(rules.document("other"))["fires"] == 1
    rules.check()
    user.wait(user.run_job(theirs)["id"])
    assert rules.fired(theirs) == [["own.txt"]]
    assert rules.fired(admins) == [["secret.txt"], ["own.txt"]]


def test_runs_are_never_merged_or_skipped_and_a_failed_one_can_be_retried(rules, tmp_path):
    mended = tmp_path / "mended"
    job = rules.job(job={"overlap": "skip", "pipeline": rules.pipeline(fails_until=str(mended))})
    for name in "abc":
        rules.upload(f"{name}.txt")
    assert rules.fired(job) == []
    runs = rules.client.runs(job=job)
    assert [run["status"] for run in runs] == ["failed"] * 3
    mended.touch()
    rules.client.retry_run(runs[0]["id"])
    assert rules.fired(job) == [["c.txt"]]


def test_an_event_that_cannot_be_checked_is_reported_and_stops_no_other(rules):
    job = rules.job()
    rules.upload("a.txt")
    rules.api.sql("INSERT INTO events (type, owner_id, data) VALUES ('file.added', 1, '{}')")
    rules.upload("b.txt")
    assert rules.fired(job) == [["a.txt"], ["b.txt"]]
    assert len(rules.api.sql("DELETE FROM events WHERE type = 'event.skipped' RETURNING id")) == 1


def test_each_file_and_each_rule_keeps_its_own_result_until_the_file_is_replaced(rules):
    first, _ = rules.job("first"), rules.job("second", name="a*")
    for name in ("a.txt", "b.txt", "a.txt"):
        rules.upload(name)
    rules.told(first)
    assert sorted(each["file"] for each in rules.client.dataset_results(rules.dataset())) == [
        "a.txt",
        "a.txt",
        "b.txt",
    ]


def test_without_need_every_event_fires_whatever_the_key(rules):
    job = rules.job(key=["folder", "metadata.site", {"pattern": "^(.+)_(?:left|right)"}])
    for name in ("a_left.txt", "a_right.txt", "other.txt"):
        rules.upload(name)
    assert rules.fired(job) == [["a_left.txt"], ["a_right.txt"], ["other.txt"]]
