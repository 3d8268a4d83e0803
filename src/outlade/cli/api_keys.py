"""outlade api-keys"""

from pathlib import Path

import click

from outlade.cli.display import print_json
from outlade.cli.listing import print_records
from outlade.cli.options import config_option, json_option


@click.group("api-keys")
def command() -> None:
    """Make, list and revoke the keys of the HTTP API."""


@command.command()
@config_option
@click.option("--tenant", metavar="TENANT", help="A key for this tenant alone.")
@click.option("--operator", is_flag=True, help="A key for erasure and operations.")
@click.option("--label", metavar="TEXT", help="What the key is for.")
@json_option
def create(
    config: Path | None, tenant: str | None, operator: bool, label: str | None, as_json: bool
) -> None:
    """Print a new key, which is never shown again. By default it is an application key."""
    from outlade.service.api_keys import create_key
    from outlade.service.callers import COMMAND_LINE, Role
    from outlade.service.startup import open_service

    if operator and tenant is not None:
        raise click.UsageError("Give --tenant or --operator, not both.")
    role: Role = "operator" if operator else "application" if tenant is None else "tenant"
    with open_service(config) as service:
        key = create_key(service, COMMAND_LINE, role, tenant, label)
    if as_json:
        print_json({"key": key, "id": key.split("_")[1], "role": role, "tenant": tenant})
    else:
        print(key)


@command.command("list")
@config_option
@json_option
def list_all(config: Path | None, as_json: bool) -> None:
    """List the keys by their ids."""
    from outlade.service.api_keys import list_keys
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.identifiers import optional_time_text, time_text
    from outlade.service.startup import open_service

    with open_service(config) as service:
        records = [
            {"id": key.id, "role": key.role, "tenant": key.name, "label": key.label}
            | {"created_at": time_text(key.created_at)}
            | {"revoked_at": optional_time_text(key.revoked_at)}
            for key in list_keys(service, COMMAND_LINE)
        ]
    print_records(records, "There are no keys.", as_json=as_json)


@command.command()
@click.argument("key", metavar="ID_OR_KEY")
@config_option
@json_option
def revoke(key: str, config: Path | None, as_json: bool) -> None:
    """Stop a key and its download links, at once."""
    from outlade.service.api_keys import revoke_key
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.startup import open_service

    with open_service(config) as service:
        key_id = revoke_key(service, COMMAND_LINE, key)
    print_json({"id": key_id, "revoked": True}) if as_json else print(f"Revoked {key_id}.")
