"""Prepares the object store of the Compose profile `s3`. Both steps can be repeated.

set_up_s3.py secret FOLDER   draws credentials, for the store and for its clients
set_up_s3.py bucket          waits for the store, and makes TELEFLOP_BUCKET
"""

import json
import os
import secrets
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import boto3
from botocore.exceptions import BotoCoreError, ClientError


def secret(folder: str) -> None:
    for_store, for_clients = Path(folder, "identities.json"), Path(folder, "credentials")
    if for_clients.exists():
        return
    key, secret = secrets.token_hex(10), secrets.token_hex(32)
    identity = {
        "name": "teleflop",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin", "List", "Read", "Write"],
    }
    for_store.write_text(json.dumps({"identities": [identity]}))
    draft = for_clients.with_suffix(".draft")
    draft.write_text(f"[default]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n")
    draft.replace(for_clients)


def bucket() -> None:
    url, endpoint = os.environ.get("TELEFLOP_BUCKET"), os.environ.get("TELEFLOP_S3_ENDPOINT")
    if not (url and endpoint):
        sys.exit("error: Nothing would use the object store. Add `--env-file docker/s3.env`.")
    client, name = boto3.client("s3", endpoint_url=endpoint), urlsplit(url).netloc
    deadline = time.monotonic() + 120
    while True:
        try:
            if name not in [each["Name"] for each in client.list_buckets()["Buckets"]]:
                client.create_bucket(Bucket=name)
            return
        except (BotoCoreError, ClientError) as error:
            if time.monotonic() > deadline:
                sys.exit(f"error: The bucket could not be made: {error}")
            time.sleep(0.5)


if __name__ == "__main__":
    if sys.argv[1] == "secret":
        secret(sys.argv[2])
    else:
        bucket()
