"""Rules with `need`, through the API and real workers."""

import pytest

from tidemill_common.rules.reading import Walk

PAIR = {
    "key": ["folder", {"pattern": r"^(.+)_(?:left|right)\.txt$"}],
    "need": {"left": {"name": "*_left.txt"}, "right": {"name": "*_right.txt"}},
}
ABC = {"key": "folder", "need": {name: {"name": f"{name}*"} for name in "abc"}}


def test_a_group_fires_once_with_exactly_its_members_and_shows_what_it_lacks(rules):
    job = rules.job(job={"folder": "/pairs"}, **PAIR)
    rules.upload("x_right.txt", dataset="one")
    rules.upload("y_left.txt", dataset="one")
    rules.upload("noise.txt", dataset="one")
    assert rules.groups(job) == [("/in/x", "waiting", ["left"]), ("/in/y", "waiting", ["right"])]
    rules.upload("x_left.txt", dataset="two")
    assert rules.fired(job) == [["left=x_left.txt", "right=x_right.txt"]]
    [fired] = rules.client.groups(job, status="fired")
    assert fired["run_id"] == rules.client.runs(job=job)[0]["id"]
    members = rules.client.group(fired["id"])["members"]
    assert [(each["name"], each["needs"]) for each in members] == [
        ("x_right.txt", ["right"]),
        ("x_left.txt", ["left"]),
    ]
    [results] = rules.client.datasets(folder="/pairs")
    assert results["name"] == "/in/x"
    assert len(rules.client.dataset_results(results["id"])) == 1

    rules.upload("x_left.txt", "again", dataset="two")
    assert rules.groups(job, "waiting")[-1] == ("/in/x", "waiting", ["right"])


def test_members_that_are_removed_replaced_or_moved_stop_counting(rules):
    job = rules.job(**PAIR)
    rules.client.delete_file(rules.upload("gone_left.txt"))
    rules.upload("new_left.txt", "old")
    rules.check()
    rules.upload("new_left.txt", "new")
    rules.upload("out_left.txt", dataset="leaving")
    rules.check()
    rules.client.move_dataset(rules.dataset("leaving"), folder="/elsewhere")
    rules.upload("in_left.txt", dataset="coming", folder="/elsewhere")
    rules.client.move_dataset(rules.dataset("coming", "/elsewhere"), folder="/in")
    rules.client.move_file(rules.upload("typo_left.txt"), name="named_left.txt")
    rules.check()
    for name in ("gone", "new", "out", "in", "named", "typo"):
        rules.upload(f"{name}_right.txt")
    assert [told["inputs"][0]["text"] for told in rules.told(job)] == ["new", "in_left.txt", "typo_left.txt"]
    assert sorted(rules.groups(job, "waiting")) == [
        (f"/in/{key}", "waiting", ["left"]) for key in ("gone", "out", "typo")
    ]


def test_a_spare_member_takes_the_place_of_one_that_is_removed(rules):
    job = rules.job(**ABC)
    first, *_ = (rules.upload(name) for name in ("a1", "b1", "a2"))
    rules.check()
    rules.client.delete_file(first)
    rules.upload("c1")
    assert rules.fired(job) == [["a=a2", "b=b1", "c=c1"]]
    assert rules.groups(job, "waiting") == []


def test_members_fill_one_group_before_the_next(rules):
    job = rules.job(need={"label": {"name": "label*"}, "scans": {"name": "scan*", "count": 3}})
    for name in ("label1", "label2", "scan1", "scan2", "scan3"):
        rules.upload(name)
    assert rules.fired(job) == [["label=label1", "scans=scan1", "scans=scan2", "scans=scan3"]]


def test_a_need_and_a_key_may_be_metadata_that_comes_later(rules):
    need = {"scans": {"type": "text/*", "count": 2}, "approval": {"metadata": {"approved": True}}}
    job = rules.job(key="metadata.order.id", need=need)
    rules.upload("one.txt", order={"id": 7})
    late = rules.upload("two.txt", dataset="b")
    rules.check()
    assert [each["problem"] for each in rules.client.unplaced(job)] == ["It has no metadata.order.id yet."]
    assert rules.warnings(job) == ["unplaced"]
    rules.client.add_metadata({"order": {"id": "7"}}, file=late)
    assert rules.groups(job) == [("7", "waiting", ["approval"])]
    rules.client.add_metadata({"approved": True, "order": {"id": 7}}, dataset=rules.dataset("c"))
    assert rules.fired(job) == [["scans=one.txt", "scans=two.txt", "approval=c"]]
    assert rules.told(job)[0]["inputs"][2]["data"]["approved"] is True
    assert rules.warnings(job) == []


def test_a_datasets_files_are_read_again_only_for_a_field_that_some_rule_reads(rules, monkeypatch):
    job, pages, step = rules.job(key="metadata.order.id", need={"both": {"count": 2}}), [], Walk.step
    monkeypatch.setattr(Walk, "step", lambda *given, **how: pages.append(given) or step(*given, **how))
    for name in ("one.txt", "two.txt"):
        rules.upload(name)
    rules.client.add_metadata({"id": 7}, dataset=rules.dataset())
    assert (rules.fired(job), pages) == ([], [])
    rules.client.add_metadata({"order.id": 7}, dataset=rules.dataset())
    assert (rules.fired(job), len(pages)) == ([["both=one.txt", "both=two.txt"]], 1)


def test_datasets_can_be_members(rules):
    need = {side: {"metadata": {"side": side}} for side in ("north", "south")}
    job = rules.job(event="dataset.added", key="folder", need=need)
    for side in need:
        rules.upload(f"{side}.txt", dataset=side)
        rules.check()
        rules.client.add_metadata({"side": side}, dataset=rules.dataset(side))
    assert rules.fired(job) == [["north=north.txt", "south=south.txt"]]


def test_sensors_are_matched_with_the_nearest_time_across_midnight(rules):
    need = {"camera": {"name": "cam*"}, "lidar": {"name": "lidar*", "time": {"from": "metadata.at"}}}
    job = rules.job(key=[], within="PT5S", need=need, time={"timezone": "Europe/Madrid"})
    for name in ("cam_20270103_235950", "cam_20270103_235958", "cam_20270104_000004"):
        rules.upload(name)
    rules.upload("lidar1", at="2027-01-03T23:00:00.500Z")
    rules.upload("lidar2", at="2027-01-03T22:59:44Z")
    assert rules.fired(job) == [["camera=cam_20270103_235958", "lidar=lidar1"]]
    assert [missing for _, _, missing in rules.groups(job, "waiting")] == [["lidar"], ["lidar"], ["camera"]]


def test_enough_waits_for_quiet_and_a_straggler_fires_it_again_whole(rules):
    need = {"images": {"name": "img*", "at_least": 2, "expected": "metadata.planned", "share": "75%"}}
    job = rules.job(key={"day": "America/New_York"}, need=need, quiet="PT10M")
    for hour in ("03T10", "04T02", "03T20"):
        rules.upload(f"img_2027-01-{hour}00Z")
    rules.check()
    rules.pass_time(700)
    assert rules.groups(job) == [("2027-01-03", "waiting", ["images"])]
    rules.client.add_metadata({"planned": 5}, dataset=rules.dataset())
    rules.check()
    [group] = rules.client.groups(job)
    assert group["needs"]["images"] == {"has": 3, "wants": 4, "expected": 5, "covered": None}
    rules.upload("img_2027-01-03T1100Z")
    assert (rules.groups(job), rules.fired(job)) == ([("2027-01-03", "waiting", [])], [])
    rules.pass_time(601)
    assert [len(members) for members in rules.fired(job)] == [4]
    rules.upload("img_2027-01-03T0900Z")
    rules.pass_time(601)
    whole = [f"images=img_2027-01-{hour}00Z" for hour in ("03T09", "03T10", "03T11", "03T20", "04T02")]
    assert rules.fired(job)[1] == whole
    assert len(rules.client.datasets(folder="/job")) == 1


def test_coverage_counts_overlaps_once_and_forgets_a_removed_box(rules):
    job = rules.job(need={"tiles": {"covers": {"area": [0, 0, 10, 10], "share": 0.9}}}, quiet="PT0S")

    def covered():
        rules.check()
        return rules.client.groups(job)[0]["needs"]["tiles"]["covered"]

    rules.upload("a", bbox=[-5, 0, 5, 10])
    second = rules.upload("b", bbox=[2, 0, 7, 10])
    rules.upload("bad", bbox="everywhere")
    assert covered() == 0.7
    rules.client.delete_file(second)
    rules.upload("c", bbox={"west": 8, "south": 0, "east": 12, "north": 10})
    assert covered() == 0.7
    rules.upload("d", bbox=[5, 0, 7, 10])
    assert rules.fired(job) == [["tiles=a", "tiles=c", "tiles=d"]]
    assert "is no box" in rules.client.unplaced(job)[0]["problem"]


@pytest.mark.parametrize("is_behind", [False, True])
def test_a_deadline_expires_or_fires_by_when_things_happened(rules, is_behind):
    expiring = rules.job("expiring", **PAIR, deadline="PT1H")
    firing = rules.job("firing", **PAIR, deadline="PT1H", on_deadline="fire")
    for names, wait in [(["late_left", "quick_left"], 3000), (["quick_right"], 1000), (["late_right"], 0)]:
        for name in names:
            rules.upload(f"{name}.txt")
        rules.pass_time(wait)
        if not is_behind:
            rules.check()
    late = [("/in/late", "expired", ["right"]), ("/in/late", "waiting", ["left"])]
    assert rules.groups(expiring) == [late[0], ("/in/quick", "fired", []), late[1]]
    assert [event["type"] for event in rules.client.job_events(expiring)] == ["group.expired"]
    assert rules.fired(firing) == [["left=quick_left.txt", "right=quick_right.txt"], ["left=late_left.txt"]]


def test_a_group_that_waits_much_longer_than_the_others_is_flagged(rules):
    job = rules.job(**PAIR)
    rules.upload("slow_left.txt")
    rules.pass_time(3600)
    rules.check()
    assert rules.warnings(job) == []
    for number in range(5):
        rules.upload(f"{number}_left.txt")
        rules.upload(f"{number}_right.txt")
    rules.check()
    rules.pass_time(4 * 3600)
    rules.check()
    assert [group["key"] for group in rules.client.groups(job, overdue=True)] == ["/in/slow"]
    assert rules.warnings(job) == ["overdue"]
    assert [event["type"] for event in rules.client.job_events(job)] == ["group.overdue"]
    rules.upload("slow_right.txt")
    assert (len(rules.fired(job)), rules.warnings(job)) == (6, [])


def test_a_pause_holds_groups_back_and_an_edit_regroups_those_that_wait(rules):
    job, simple = rules.job(**ABC), rules.job("simple", name="a*")
    for each in (job, simple):
        rules.client.pause_job(each)
    for name in ("a1", "b1", "c1", "a2", "b2"):
        rules.upload(name)
    assert (rules.fired(job), rules.fired(simple)) == ([], [])
    for each in (job, simple):
        rules.client.resume_job(each)
    assert rules.fired(job) == [["a=a1", "b=b1", "c=c1"]]
    assert [told["event"]["file"]["name"] for told in rules.told(simple)] == ["a1", "a2"]
    rules.client.update_job(job, rules.document(key="folder", need={"both": {"name": "[ab]*", "count": 2}}))
    assert rules.fired(job)[1:] == [["both=a2", "both=b2"]]
    rules.client.delete_job(job)
    rules.upload("a3")
    rules.upload("b3")
    assert len(rules.fired(job)) == 2


def test_a_dry_run_shows_what_applying_the_rule_then_fires_once(rules, monkeypatch):
    monkeypatch.setattr("tidemill_common.rules.reading.PAGE", 2)
    for name in ("x_left", "y_left", "x_right", "z_right", "odd_left_left"):
        rules.upload(f"{name}.txt", dataset=name[0])
    rules.upload("y_right.txt", dataset="x")
    when = PAIR | {"key": ["folder", {"pattern": "^(.)_"}]}
    tried = rules.client.dry_run(rules.document(**when))
    assert (tried["fires"], tried["waiting"], tried["unplaced_count"]) == (2, 1, 1)
    assert [each["name"] for each in tried["groups"][0]["members"]] == ["x_left.txt", "x_right.txt"]
    assert not rules.api.sql("SELECT FROM groups")

    job = rules.job(**when)
    assert rules.fired(job) == []
    for count in (2, 0):
        assert rules.client.wait(rules.client.run_job(job)["id"])["counts"]["done"] == count
    assert rules.fired(job) == [[f"left={key}_left.txt", f"right={key}_right.txt"] for key in "xy"]
    tried = rules.client.dry_run(rules.document(**when))
    assert (tried["fires"], tried["fired_before"]) == (0, 2)
    rules.upload("z_left.txt")
    assert len(rules.fired(job)) == 3


def test_applying_an_enough_rule_fires_with_all_that_is_there(rules, monkeypatch):
    monkeypatch.setattr("tidemill_common.rules.reading.PAGE", 2)
    for number in range(7):
        rules.upload(f"{number}.txt")
    rules.start_rulechecker()
    job = rules.job(need={"all": {"at_least": 2}}, quiet="PT0S")
    rules.client.run_job(job)
    assert [len(members) for members in rules.fired(job)] == [7]


def test_a_rulechecker_that_is_behind_takes_moves_and_metadata_in_their_turn(rules):
    job, client = rules.job(**PAIR), rules.client
    by_site = rules.job("by-site", folder="/sites", key="metadata.site", need=PAIR["need"])
    relabelled = rules.upload("e_left.txt", folder="/sites", site=1)
    rules.check()
    client.add_metadata({"site": 2}, file=relabelled)
    rules.upload("e_right.txt", folder="/sites", site=1)

    client.move_file(rules.upload("a_left.txt"), name="b_left.txt")
    rules.upload("a_right.txt")
    rules.upload("b_right.txt")
    passing = rules.upload("c.part")
    client.move_file(passing, name="c_left.txt")
    rules.upload("c_right.txt")
    client.move_file(passing, dataset=rules.dataset(folder="/archive"))
    rules.upload("d_left.txt", dataset="leaves")
    client.move_dataset(rules.dataset("leaves"), folder="/archive")
    rules.upload("d_right.txt")

    assert rules.fired(job) == [[f"left={key}_left.txt", f"right={key}_right.txt"] for key in "bc"]
    assert rules.groups(job, "waiting") == [(f"/in/{key}", "waiting", ["left"]) for key in "ad"]
    assert sorted(rules.groups(by_site)) == [("1", "waiting", ["left"]), ("2", "waiting", ["right"])]
