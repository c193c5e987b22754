"""What the manual says beyond the main paths."""

from concurrent.futures import ThreadPoolExecutor

from tests.rules.test_groups import PAIR
from tests.support.waiting import wait_until


def test_what_a_faulty_rule_left_unplaced_is_placed_by_mending_and_running_it(rules):
    job = rules.job(**PAIR)
    for name in ("X_LEFT.txt", "X_RIGHT.txt"):
        rules.upload(name)
    assert (rules.groups(job), rules.warnings(job)) == ([], ["unplaced"])
    rules.client.update_job(job, rules.document(**PAIR | {"key": {"pattern": "(?i)^(.+)_(?:left|right)"}}))
    assert rules.groups(job) == []
    rules.client.run_job(job, wait=True)
    [told] = rules.told(job)
    assert ([each["need"] for each in told["inputs"]], told["event"]) == (["left", "right"], None)
    assert (rules.groups(job), rules.warnings(job)) == ([("X", "fired", [])], [])


def test_records_and_the_files_that_have_them_are_different_needs(rules):
    need = {
        "file": {"name": "*", "metadata": {"checked": "*"}},
        "on_file": {"on": "file", "metadata": {"note": "*"}},
        "on_dataset": {"on": "dataset"},
        "on_folder": {"on": "folder"},
    }
    job = rules.job(key=[], need=need)
    file = rules.upload("a.txt", checked=1)
    rules.client.add_metadata({"note": 2}, file=rules.upload("b.txt"))
    rules.client.add_metadata({"site": 3}, dataset=rules.dataset())
    rules.client.add_metadata({"later": 4}, file=file)
    assert rules.groups(job) == [("all", "waiting", ["on_folder"])]
    rules.client.add_metadata({"season": 5}, folder="/in")
    [told] = rules.told(job)
    assert [(each["name"], each["text"], each["data"], each["dataset"]) for each in told["inputs"]] == [
        ("a.txt", "a.txt", None, "a"),
        ("b.txt", "b.txt", {"note": 2}, "a"),
        ("a", '{"site":3}', {"site": 3}, "a"),
        ("/in", '{"season":5}', {"season": 5}, None),
    ]
    assert told["inputs"][0]["metadata"] == {"site": 3, "checked": 1, "later": 4}
    assert told["event"]["metadata"] == {"season": 5}


def test_one_run_does_all_of_a_jobs_pipelines(rules):
    job = rules.job(job={"pipeline": None, "pipelines": {name: rules.pipeline() for name in "ab"}})
    rules.upload("a.txt")
    assert rules.fired(job) == [["a.txt"]] * 2
    [run] = rules.client.runs(job=job)
    assert sorted(result["node"] for result in rules.client.results(run=run["id"])) == ["a.out", "b.out"]


def test_a_deadline_ends_the_quiet_period_of_a_day_read_by_a_format(rules):
    time = {"format": "%d-%m-%Y_%Hh", "timezone": "Asia/Tokyo"}
    need = {"all": {"at_least": 2}}
    job = rules.job(key={"day": "UTC"}, time=time, need=need, quiet="P1D", deadline="PT1H")
    for name in ("new/01-02-2027_08h.txt", "old/31-01-2027_10h.txt", "01-02-2027_09h.txt"):
        rules.upload(name)
    rules.pass_time(3601)
    assert rules.fired(job) == [["all=old/31-01-2027_10h.txt", "all=new/01-02-2027_08h.txt"]]
    assert rules.groups(job) == [("2027-01-31", "fired", []), ("2027-02-01", "expired", ["all"])]


def test_a_member_whose_partner_is_removed_finds_another_within_the_tolerance(rules):
    job = rules.job(within="PT3S", need={"a": {"name": "a*"}, "b": {"name": "b*"}})
    rules.client.pause_job(job)
    first, *_ = (
        rules.upload(name) for name in ("a_20270104_000000", "b_20270104_000003", "a_20270104_000006")
    )
    rules.check()
    rules.client.delete_file(first)
    rules.check()
    rules.client.resume_job(job)
    assert rules.fired(job) == [["a=a_20270104_000006", "b=b_20270104_000003"]]


def test_a_deadline_does_not_count_a_box_that_was_removed_just_before(rules):
    job = rules.job(need={"tiles": {"covers": {"area": [0, 0, 2, 1]}}}, quiet="P1D", deadline="PT1H")
    rules.upload("west", bbox=[0, 0, 1, 1])
    east = rules.upload("east", bbox=[1, 0, 2, 1])
    rules.check()
    rules.client.delete_file(east)
    rules.pass_time(3601)
    rules.upload("late", bbox=[1, 0, 2, 1])
    assert [status for _, status, _ in rules.groups(job)] == ["expired", "waiting"]


def test_the_area_to_cover_may_be_a_polygon_that_comes_later(rules):
    covers = {"area": "metadata.plot", "bounds": "metadata.shot.box"}
    job = rules.job(need={"tiles": {"covers": covers}}, quiet="PT0S")
    rules.upload("low", shot={"box": [0, 0, 4, 2]})
    rules.check()
    triangle = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [0, 4], [0, 0]]]}
    rules.client.add_metadata({"plot": triangle}, dataset=rules.dataset())
    rules.check()
    assert rules.client.groups(job)[0]["needs"]["tiles"]["covered"] == 0.75
    rules.upload("high", shot={"box": [0, 2, 2, 4]})
    assert rules.fired(job) == [["tiles=high", "tiles=low"]]


def test_a_rule_that_is_applied_while_files_come_fires_each_group_once(rules):
    rules.start_rulechecker()
    job, dataset = rules.job(job={"pipeline": None, "overlap": "allow"}, **PAIR), rules.dataset()

    def act(number):
        side = ("left", "right")[number % 2]
        rules.client.upload_files(dataset, {f"{number // 2}.{n}_{side}.txt": b"" for n in range(10)})
        rules.client.run_job(job)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(act, range(20)))
    rules.check()
    wait_until(lambda: not rules.api.sql("SELECT FROM runs WHERE finished_at IS NULL"))
    assert not rules.api.sql("SELECT error FROM tasks WHERE failures > 0")
    assert {run["status"] for run in rules.client.runs()} == {"succeeded"}
    assert [status for _, status, _ in rules.groups(job)] == ["fired"] * 100
    assert len(rules.api.sql("SELECT FROM items")) == 100
