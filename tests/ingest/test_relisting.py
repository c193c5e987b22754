"""When a job has its source list everything again."""

from tidemill_workers.ingest.adapters.folder import FolderSource


async def test_a_file_that_vanished_costs_one_full_listing_and_is_taken_when_it_returns(
    mill, tmp_path, monkeypatch
):
    file, away = tmp_path / "inbox" / "a.txt", tmp_path / "a.txt"
    file.parent.mkdir()
    file.write_text("a")
    refreshes, entries, fetch = [], FolderSource.entries, FolderSource.fetch

    def noting(self, state, *, refresh):
        refreshes.append(refresh)
        return entries(self, state, refresh=refresh)

    def too_late(self, *arguments):
        file.rename(away)
        return fetch(self, *arguments)

    monkeypatch.setattr(FolderSource, "entries", noting)
    monkeypatch.setattr(FolderSource, "fetch", too_late)
    job = await mill.job({"adapter": "folder", "path": str(file.parent), "settle": "PT0S"})
    async with mill.working():
        runs = [await mill.run(job) for _ in range(3)]
        away.rename(file)
        runs.append(await mill.run(job))
        away.rename(file)
        monkeypatch.setattr(FolderSource, "fetch", fetch)
        runs += [await mill.run(job) for _ in range(2)]
    assert [(run["admitted"], run["done"]) for run in runs] == [
        (1, 0),
        (0, 0),
        (0, 0),
        (1, 0),
        (1, 1),
        (0, 0),
    ]
    assert refreshes == [True, True, False, False, True, False]
