"""outlade init"""

from pathlib import Path

import click

from outlade.cli.display import print_json
from outlade.cli.options import config_option, json_option
from outlade.errors import InputError

_SAMPLE = "outlade-sample.db"
_SETTINGS = f'''\
# Where rows come from. For your own database: url = "${{APP_DATABASE_URL}}"
[sources.app]
url = "sqlite:///{_SAMPLE}"

# What callers can export. They send this name and the parameters, never SQL.
# :tenant is bound to the caller's tenant; the sample's only one is "acme".
[datasets.contracts]
source = "app"
title = "Contract report"
query = """
select id, reference, signer, state, amount, signed_at from contracts
where tenant = :tenant and (:state is null or state = :state)
order by id
"""
key = "id"
row_bytes = 100
params.state = {{ type = "text", optional = true }}
columns.state = {{ label = "Status", values = {{ awaiting_signature = "Awaiting signature" }} }}
columns.amount = {{ label = "Amount", total = true }}

# [service]
# public_url = "https://exports.example.com"
# retention_seconds = 604800

# [webhooks.app]
# url = "https://app.example.com/hooks/outlade"
# secret = "${{OUTLADE_WEBHOOK_SECRET}}"
'''


@click.command("init")
@config_option
@json_option
def command(config: Path | None, as_json: bool) -> None:
    """Write a first outlade.toml over sample data, and set up the signing key and database."""
    from outlade.config.file import DEFAULT_PATH
    from outlade.pipeline.sample import write_sample_database
    from outlade.service.startup import open_service

    path = config or DEFAULT_PATH
    if path.exists():
        raise InputError(
            "config_exists", f"{path} already exists.", "Edit it, or name another with --config."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.with_name(_SAMPLE).exists():
        write_sample_database(path.with_name(_SAMPLE))
    path.write_text(_SETTINGS, encoding="utf-8")
    with open_service(path) as service:
        home, fingerprint = service.folder.parent, service.signing.key.public.fingerprint
    if as_json:
        print_json({"config": str(path), "home": str(home), "fingerprint": fingerprint})
        return
    option = f" --config {path}" if config else ""
    print(f"Wrote {path}, with one dataset over the sample data in {_SAMPLE}.")
    print(f"The signing key, jobs and files are kept in {home}.")
    print(f"Next: outlade api-keys create{option}, then outlade serve{option}.")
