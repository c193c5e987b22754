"""An ordinary pyclowder extractor, which knows nothing of Tidemill. docs/clowder.md shows how to run it."""

import pyclowder.files
from pyclowder.extractors import Extractor


class Lines(Extractor):
    def __init__(self):
        super().__init__()
        self.setup()

    def process_message(self, connector, host, secret_key, resource, parameters):
        with open(resource["local_paths"][0], "rb") as file:
            lines = sum(1 for _ in file)
        connector.message_process(resource, f"Counted {lines} lines.")
        metadata = self.get_metadata({"lines": lines}, "file", resource["id"], host)
        pyclowder.files.upload_metadata(connector, host, secret_key, resource["id"], metadata)
        if not lines:
            pyclowder.files.upload_tags(connector, host, secret_key, resource["id"], {"tags": ["empty"]})


if __name__ == "__main__":
    Lines().start()
