"""`teleflop move`: a data folder's arrays into a bucket."""

import sys
from typing import Annotated

import typer

from teleflop.cli import output
from teleflop.cli.options import DataDir, S3Endpoint, read_settings
from teleflop.errors import TeleflopError


def command(
    bucket: Annotated[
        str | None,
        typer.Argument(help="s3://BUCKET/PREFIX.", show_default="TELEFLOP_BUCKET"),
    ] = None,
    data_dir: DataDir = None,
    s3_endpoint: S3Endpoint = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Copy and verify, but leave the folder as it is.")
    ] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="The bucket already has arrays of this same service.")
    ] = False,
) -> None:
    """Move a stopped service's arrays into a bucket. If it is interrupted, run it again."""
    from teleflop.cli.embedded import locked
    from teleflop.storage.bucket import Bucket
    from teleflop.storage.folder import FORMAT_FILE, Folder
    from teleflop.storage.migration import Migration, exclusive_lock

    settings = read_settings(bucket=bucket, data_dir=data_dir, s3_endpoint=s3_endpoint)
    if settings.bucket is None:
        raise TeleflopError("Name the bucket: teleflop move s3://BUCKET/PREFIX.")
    if not (settings.data_dir / FORMAT_FILE).exists():
        raise TeleflopError(f"{settings.data_dir} is not a data folder. Name one with --data-dir.")
    folder, target = Folder(settings.data_dir), Bucket(settings.bucket, settings.s3_endpoint)
    try:
        with locked(folder), exclusive_lock(folder):
            move = Migration(folder, target)
            move.check(merge=merge)
            with typer.progressbar(length=move.nbytes, label="Copying", file=sys.stderr) as bar:
                move.copy(bar.update)
            if not keep:
                move.remove()
    except OSError as error:
        raise TeleflopError(f"The move stopped: {error}. Fix that, and run it again.") from None
    print(f"{'Copied' if keep else 'Moved'} {output.size(move.nbytes)} to {target}, all verified.")
    if not keep:
        print(f"From now on, run the service with\n  TELEFLOP_BUCKET={settings.bucket}")
        if settings.s3_endpoint:
            print(f"  TELEFLOP_S3_ENDPOINT={settings.s3_endpoint}")
