"""`python floor.py URL CA_FILE TOKEN`: the least that a start must do before it can diagnose.

It imports what the bot imports, fetches all kinds at once and decodes each object to its record.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec
import urllib3

import bot.cli.commands
import bot.service  # noqa: F401
from bot.cluster.client.api import Page
from bot.cluster.decode import Decoder
from bot.cluster.kinds import RESOURCES
from bot.model.base import Kind, Record
from bot.text.redaction import Redactor


def records(pool: urllib3.PoolManager, url: str, decoder: Decoder, kind: Kind) -> list[Record]:
    found, query = [], {"limit": RESOURCES[kind].page_size}
    while query.get("continue") != "":
        reply = pool.request("GET", url + RESOURCES[kind].path(), fields=query)
        if reply.status == 404:  # Argo Rollouts is not installed.
            break
        page = msgspec.json.decode(reply.data, type=Page)
        found += [decoder.record(kind, decoder.read(kind, item)) for item in page.items or ()]
        query["continue"] = page.metadata.next_page
    return found


if __name__ == "__main__":
    url, ca_file, token = sys.argv[1:]
    pool = urllib3.PoolManager(ca_certs=ca_file, maxsize=len(RESOURCES), headers={"Authorization": f"Bearer {token}"})
    with ThreadPoolExecutor(len(RESOURCES)) as threads:
        count = sum(map(len, threads.map(partial(records, pool, url, Decoder(Redactor())), RESOURCES)))
    print(count, flush=True)
    os._exit(0)  # A start does not free its records.
