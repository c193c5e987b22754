import pytest
from structlog.testing import capture_logs

from tests.support.api import mistakes, problem
from tests.support.signing_in import LOGIN, behind, loopback_api
from tests.support.web import WebServer
from tidemill_common.access.redaction import hide_secrets, redact

DATABASE = {"adapter": "sql", "url": "postgresql://127.0.0.1/shop"}


@pytest.fixture
def api(database_url, tmp_path):
    with loopback_api(database_url, tmp_path) as api:
        yield api


@pytest.fixture
def web():
    with WebServer() as web:
        web.serve({"/a.txt": behind(LOGIN)})
        yield web


def page(web, **more):
    return {"adapter": "url", "url": web.url("/a.txt"), **more}


def create(client, name="login", values=LOGIN, **more):
    return client.create_credential({"name": name, "values": values, **more})["id"]


def refusal(http, source):
    """The same for a job and a stored source, saved or previewed."""
    routes = ("jobs", "jobs/preview", "sources", "sources/preview")
    [message] = {str(mistakes(http.post(f"/v1/{to}", json={"name": "x", "source": source}))) for to in routes}
    return message


def run_again(api, job_id):
    return api.client.wait(api.client.run_job(job_id)["id"], timeout=60)


def test_a_rotation_and_a_swap_count_from_the_next_run_and_no_value_is_shown_or_stored_plain(
    working_api, web
):
    api, client, new = working_api, working_api.client, LOGIN | {"password": "hunter3-new"}
    login = create(client)
    with capture_logs() as logs:
        run = api.run({"name": "page", "source": page(web, credential="login")})
        job = run["job_id"]
        assert run["status"] == "succeeded"
        web.serve({"/a.txt": behind(new, "newer")})
        assert "401" in run_again(api, job)["error"]
        assert client.rotate_credential(login, {"password": new["password"]})["host"] == "127.0.0.1"
        assert client.preview_job(client.job(job)["document"])["items"] == {"count": 1, "error": None}
        assert run_again(api, job)["status"] == "succeeded"
        web.serve({"/a.txt": {"body": "newest"}})
        create(client, "bearer", {"token": "hunter4"})
        assert client.swap_job_credential(job, "bearer")["document"]["source"]["credential"] == "bearer"
        assert run_again(api, job)["status"] == "succeeded"
    assert web.requests[-1].headers["Authorization"] == "Bearer hunter4"
    assert client.credential(login)["value_names"] == ["username", "password"]
    stored = [tuple(row) for table in ("credentials", "jobs", "runs") for row in api.sql(f"TABLE {table}")]
    everything = str([logs, stored, client.credentials(), client.job(job), client.runs()])
    assert "hunter" not in everything
    assert "annabel" not in everything


def test_a_rotation_reaches_a_run_between_its_listing_and_its_fetches(working_api, web):
    login, new = create(working_api.client), LOGIN | {"password": "hunter3-new"}
    feed = '<rss><channel><item><title>a</title><enclosure url="{BASE}/a.txt"/></item></channel></rss>'

    def rotating(request):
        working_api.client.rotate_credential(login, new)
        return behind(LOGIN, feed)(request)

    web.serve({"/feed": rotating, "/a.txt": behind(new)})
    source = {"adapter": "rss", "url": web.url("/feed"), "credential": "login"}
    run = working_api.run({"name": "feed", "source": source})
    assert (run["status"], web.requests[-1].path) == ("succeeded", "/a.txt")


def test_it_keeps_to_its_first_host_and_moves_only_with_its_values(api, web):
    client, login = api.client, create(api.client)
    document = {"name": "page", "source": page(web, credential="login")}
    assert client.preview_job(document)["items"] is None
    assert (web.requests, client.credential(login)["host"]) == ([], None)
    job = client.create_job(document)
    elsewhere = page(web, credential="login", url=f"http://localhost:{web.port}/a.txt")
    assert "is for 127.0.0.1, and is not sent to localhost" in refusal(api.http, elsewhere)
    problem(api.http.post("/v1/sources/test", json={"source": elsewhere}), 422)
    move = {"name": "login", "host": "LocalHost."}
    assert "values" in mistakes(api.http.put(f"/v1/credentials/{login}", json=move))
    assert "host" in mistakes(api.http.post(f"/v1/credentials/{login}/rotate", json=move | {"values": LOGIN}))
    moved = client.update_credential(login, move | {"values": {"token": "t"}})
    assert (moved["host"], moved["value_names"]) == ("localhost", ["token"])
    assert "is for localhost" in client.test_job_source(job["id"])["message"]
    assert web.requests == []


def test_a_source_that_cannot_sign_in_is_refused_with_the_fix(api, web):
    client = api.client
    create(client)
    create(client, "half", {"password": "hunter2"})
    create(client, "steering", {"url": web.url("/hunter2")})
    create(client, "broken", {"token": "hunter\n2"})
    for source, expected in [
        (DATABASE, "tidemill credentials create"),
        ({"adapter": "s3", "bucket": "b", "endpoint": web.base}, "`access_key_id`"),
        ({"adapter": "sftp", "host": "127.0.0.1", "credential": "half"}, "lacking to the credential 'half'"),
        (DATABASE | {"credential": "absent"}, "no credential named 'absent'"),
        (DATABASE | {"credential": 7}, "Put it in quotes"),
        (DATABASE | {"username": "ann", "password": "***"}, "in place of a secret"),
        (api.folder_job()["source"] | {"credential": "login"}, "folder adapter has no use"),
        (DATABASE | {"url": f"sqlite:///{api.inbox}/a.db", "credential": "login"}, "no server"),
        (page(web, credential="steering"), "the source sets itself"),
        (page(web, credential="broken"), "line break"),
    ]:
        message = refusal(api.http, source)
        assert expected in message
        assert "hunter" not in message
    assert {each["host"] for each in client.credentials()} == {None}


def test_a_bad_credential_is_refused_without_repeating_it(api):
    for values in (
        "hunter2",
        {"password": 424242},
        {"password:hunter2": None},
        {},
        {"a": ""},
        {"a": "x" * 70_000},
    ):
        answer = api.http.post("/v1/credentials", json={"name": "x", "values": values})
        assert next(iter(mistakes(answer))).startswith("values")
        assert "hunter" not in answer.text
        assert "424242" not in answer.text
    for host in ("https://db", "db:5432", "me:hunter2@db"):
        assert "host" in mistakes(
            api.http.post("/v1/credentials", json={"name": "x", "host": host, "values": LOGIN})
        )


def test_only_its_owner_names_it_but_an_admin_may_read_that_owners_source(working_api, web):
    api = working_api
    owner, stranger = api.client_as(api.add_user("owner")), api.http_as(api.add_user("stranger"))
    create(owner)
    for http in (stranger, api.http):
        assert "no credential named" in refusal(http, page(web, credential="login"))
    problem(stranger.post("/v1/credentials", json={"name": "login", "values": LOGIN}), 409)
    owner.create_source({"name": "page", "source": page(web, credential="login")})
    assert api.run({"name": "admin's", "source": "page"})["status"] == "succeeded"


def test_what_uses_it_is_listed_and_protected(api):
    client, login = api.client, create(api.client)
    source = client.create_source(
        {"name": "shop", "category": "Shops", "source": DATABASE | {"credential": "login"}}
    )
    using = {
        "inline": {"source": DATABASE | {"credential": "login"}},
        "named": {"source": "shop"},
        "listed": {"sources": ["shop"]},
        "category": {"sources": {"category": "shops"}},
        "all": {"sources": "all"},
    }
    others = {"other": {"sources": {"category": "farms"}}, "typed": {"source": DATABASE | LOGIN}}
    jobs = {name: client.create_job({"name": name, **more})["id"] for name, more in (using | others).items()}
    uses = client.credential_uses(login)
    assert ([job["name"] for job in uses["jobs"]], uses["sources"]) == (
        [*using],
        [{"id": "1", "name": "shop"}],
    )
    typo = api.http.post(f"/v1/credentials/{login}/rotate", json={"values": {"pasword": "hunter3"}})
    assert "would stop the source 'shop'" in mistakes(typo)["values"]
    assert "source 'shop'" in problem(api.http.delete(f"/v1/credentials/{login}"), 409)["detail"]
    create(client, "second")
    problem(api.http.put(f"/v1/jobs/{jobs['named']}/credential", json={"credential": "second"}), 409)
    assert client.swap_source_credential(source["id"], "second")["category"] == "Shops"
    assert "job 'inline'" in problem(api.http.delete(f"/v1/credentials/{login}"), 409)["detail"]
    client.delete_job(jobs["inline"])
    client.delete_credential(login)
    swapped = client.swap_job_credential(jobs["typed"], "second")["document"]["source"]
    assert (swapped["username"], swapped["password"]) == (None, None)


def test_a_plugin_gets_values_of_its_own_and_cannot_show_them(working_api):
    api, client = working_api, working_api.client
    key = create(client, "key", {"api_key": "hunter2\\ö"})
    source = {"adapter": "keyed", "account": "a", "credential": "key"}
    run = api.run({"name": "keyed", "source": source})
    assert "'***' is no key" in run["error"]
    assert "'***' is no key" in client.test_job_source(run["job_id"])["message"]
    assert "'***' is no key" in client.preview_job({"name": "keyed", "source": source})["items"]["error"]
    assert client.credential(key)["host"] == "adapter:keyed"
    odd = api.http.post(f"/v1/credentials/{key}/rotate", json={"values": {"pin": "hunter2" * 20}})
    assert mistakes(odd)["values"].endswith("pin: Expected a whole number.")
    client.rotate_credential(key, {"api_key": "right"})
    assert run_again(api, run["job_id"])["status"] == "succeeded"
    assert "account" in refusal(api.http, {"adapter": "keyed", "credential": "key"})
    assert client.test_source({"source": {"adapter": "own-credential", "credential": "its"}})["seen"] == [
        "its"
    ]


def test_a_typed_secret_is_hidden_where_a_server_repeats_it(working_api):
    client = working_api.client
    job = {"name": "keyed", "source": {"adapter": "keyed", "account": "a", "api_key": "hunter2"}}
    run = working_api.run(job)
    assert "'***' is no key" in run["error"]
    assert "'***' is no key" in client.test_job_source(run["job_id"])["message"]
    assert "'***' is no key" in client.preview_job(job)["items"]["error"]


def test_a_secret_that_is_written_wrongly_is_not_repeated(api):
    for body, field in [
        ({"source": DATABASE | {"password": 86420}}, "source.password"),
        ({"source": DATABASE | {"password:86420": None}}, "source.password:***"),
        ({"source": {"adapter": "s3", "bucket": "b", "access_key_id": 86420.5}}, "source.access_key_id"),
        ({"source": DATABASE, "credentials": ["ann:86420"]}, "credentials.0"),
    ]:
        answer = api.http.post("/v1/sources/test", json=body)
        assert list(mistakes(answer)) == [field]
        assert "86420" not in answer.text


def test_a_recording_gets_the_values_and_its_gaps_do_not_show_them(working_api):
    create(working_api.client, "key", {"api_key": "hunter2"})
    source = {"adapter": "keyed-stream", "account": "a", "credential": "key"}
    schedule = {"start": "2090-01-01T00:00:00", "repeat": {"kind": "daily"}, "window": "PT1M"}
    run = working_api.run({"name": "live", "source": source, "schedule": schedule})
    assert "The station refused ***." in run["error"]
    assert [gap["cause"] for gap in working_api.sql("TABLE gaps")] == ["refused ***"]


@pytest.mark.parametrize("noun", ["job", "source"])
def test_a_document_that_is_read_edited_and_sent_back_keeps_its_secrets_for_its_host(api, noun):
    sources = [
        {"url": "postgresql://ann:hunter2@127.0.0.1/shop?sslmode=require"},
        {"url": "postgresql://ann:my 'hunter2\" x@127.0.0.1/shop"},
        {"url": "jdbc:postgresql://127.0.0.1:5432/shop?user=ann&password=a@hunter2!"},
        {"url": "jdbc:mysql://127.0.0.1/shop;password=a/b hunter2", "username": "ann"},
        {"url": "jdbc:sqlserver://127.0.0.1:1433;databaseName=shop;user=ann;password={a;hunter2}"},
        {"url": "jdbc:oracle:thin:ann/hunter2@//127.0.0.1:1521/shop"},
        {"url": "postgresql://127.0.0.1/shop", "username": "ann", "password": "hunter2"},
    ]
    column = "intake" if noun == "job" else "secret"
    for number, source in enumerate(sources):
        made = api.http.post(
            f"/v1/{noun}s", json={"name": f"n{number}", "source": {"adapter": "sql", **source}}
        )
        assert (made.status_code, "hunter" in made.text) == (201, False), made.text
        read = made.json().get("document") or {key: made.json()[key] for key in ("name", "source")}
        assert api.http.post(f"/v1/{noun}s/preview", json=read).json()["action"] == "unchanged"
        read["source"]["table"] = "orders"
        path = f"/v1/{noun}s/{made.json()['id']}"
        assert api.http.put(path, json=read).status_code == 200
        [[stored]] = api.sql(f"SELECT {column} FROM {noun}s WHERE name = $1", read["name"])
        assert "hunter2" in str(api.backend.vault.decrypt(stored))
    read["source"]["url"] = "postgresql://localhost/shop"
    assert "source.password" in mistakes(api.http.put(path, json=read))


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:sqlserver://db:1433;user=ann;password=hunter2;encrypt=true",
        "jdbc:sqlserver://db;Password={a;b}}hunter2}",
        "jdbc:db2://db:50000/shop:user=ann;pwd=a/b@ hunter2;",
        "jdbc:oracle:thin:ann/a@hunter2@db:1521:shop",
        "jdbc:mysql://db/shop?user=ann&password=hunter2",
    ],
)
def test_a_password_in_a_jdbc_url_is_hidden_in_messages(url):
    assert "hunter" not in redact(f"Cannot open {url}") + str(hide_secrets({"url": url}))
