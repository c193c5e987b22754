"""An extractor that does what its job's `do` parameter says. It runs under pyclowder, in a folder of its own."""

import json
import os
import time
from pathlib import Path

from pyclowder import collections, connectors, datasets, files, sections
from pyclowder.extractors import Extractor
from pyclowder.utils import CheckMessage


class Job:
    def __init__(self, extractor, connector, host, key, resource, message):
        self.extractor, self.resource, self.message = extractor, resource, message
        self.link = (connector, host, key)
        self.dataset = message["datasetId"]
        self.options = options_of(message)
        with open("jobs", "a") as jobs:
            paths = resource.get("local_paths", [])
            read = sorted(Path(path).read_bytes().decode("latin-1")[:100] for path in paths)
            seen = {"message": message, "resource": resource, "read": read, "pid": os.getpid()}
            print(json.dumps(seen), file=jobs)
        self.number = len(Path("jobs").read_text().splitlines())

    def note(self, content, on=None):
        module, kind, its_id = (files, "file", self.resource["id"])
        if on or self.resource["type"] != "file":
            module, kind, its_id = (datasets, "dataset", on or self.dataset)
        module.upload_metadata(
            *self.link, its_id, self.extractor.get_metadata(content, kind, its_id, self.link[1])
        )

    def upload(self, name, text, dataset=None):
        Path(name).write_text(text)
        return files.upload_to_dataset(*self.link, dataset or self.dataset, name)

    def nothing(self):
        pass

    def copy(self):
        self.upload(f"copy-of-{self.message['filename']}", "copied")

    def delete(self):
        files.delete(*self.link, self.resource["id"])

    def everything(self):
        link, file = self.link, self.resource["id"]
        self.note({"echo": self.message, "größe": 1, "odd": [float("nan"), "EXIF\0\0", "a\udcff", 6.022e23]})
        self.note({"doomed": True}, self.dataset)
        datasets.remove_metadata(*link, self.dataset)
        files.upload_tags(*link, file, {"tags": ["blue", "wet"]})
        datasets.upload_tags(*link, self.dataset, {"tags": ["whole"]})
        Path("small.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100_000))
        files.upload_preview(*link, file, "small.png", {"width": 3}, "image/png")
        files.upload_thumbnail(*link, file, "small.png")
        section = sections.upload(*link, {"file_id": file, "startTime": 4})
        sections.upload_tags(*link, section, {"tags": ["loud"]})
        sections.upload_description(*link, section, {"description": "A bang."})
        parent = collections.create_empty(*link, "2027", "")
        child = collections.create_empty(*link, "March", "", parent)
        spare = collections.create_empty(*link, "spare", "", parent)
        collections.delete(*link, spare)
        collections.upload_preview(*link, child, "small.png", None)
        made = datasets.create_empty(*link, "derived", "From the probe.", child)
        self.upload("out.txt", "derived text", made)
        datasets.delete(*link, datasets.create_empty(*link, "scratch", ""))
        seen = {
            "name": datasets.get_info(*link, made)["name"],
            "files": [each["filename"] for each in datasets.get_file_list(*link, made)],
            "children": [each["name"] for each in collections.get_child_collections(*link, parent)],
            "own": len(files.download_metadata(*link, file, self.extractor.extractor_info["name"])),
            "all": len(files.download_metadata(*link, file)),
        }
        self.note(seen, made)

    def submit(self):
        files.submit_extraction(*self.link, self.resource["id"], self.options["to"])
        self.fail_at_first()

    def write(self):
        """Some of it is the same on each attempt, and some is not."""
        before = [each["content"] for each in files.download_metadata(*self.link, self.resource["id"])]
        before += [each["name"] for each in datasets.get_file_list(*self.link, self.dataset)]
        self.note({"same": True})
        self.note({"try": self.number, "found": before})
        self.upload("same.txt", "same")
        self.upload(f"try-{self.number}.txt", "differs")
        if self.number == 1:
            self.upload("a.txt", "in place of the input")
        datasets.create_empty(*self.link, "same", "")
        datasets.create_empty(*self.link, f"try-{self.number}", "")
        files.upload_preview(*self.link, self.resource["id"], "same.txt", None)

    def fail_at_first(self):
        if self.number == 1:
            self.fail()

    def fail(self):
        raise RuntimeError(f"No luck with {self.link[2]} and {self.options.get('password')}")

    def abort(self):
        raise connectors.PyClowderExtractionAbort("This file is rubbish.")

    def wait(self):
        Path("waiting").touch()
        while not Path("go").exists():
            time.sleep(0.02)

    def wait_at_first(self):
        if self.number == 1:
            self.wait()


def options_of(message):
    sent = message["parameters"]
    return sent if isinstance(sent, dict) else json.loads(sent)


class Probe(Extractor):
    def __init__(self):
        super().__init__()
        self.setup()

    def check_message(self, connector, host, secret_key, resource, parameters):
        return CheckMessage.ignore if options_of(parameters).get("skip") else CheckMessage.download

    def process_message(self, *arguments):
        job = Job(self, *arguments)
        for step in job.options.get("do", os.environ.get("PROBE_DOES", "nothing")).split():
            getattr(job, step)()


Probe().start()
