"""The compose file's commands and settings, as far as they can be tried without Docker."""

import yaml

from outlade.cli import serve, worker
from outlade.service.startup import check_regions, open_service
from tests.support.tools import ROOT


def test_the_compose_files_commands_and_settings_are_accepted(postgres_url, monkeypatch):
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    for name, module in (("server", serve), ("worker", worker)):
        command, *arguments = services[name]["command"]
        assert command == module.command.name
        module.command.make_context(command, arguments)
    (variable,) = services["server"]["environment"]
    monkeypatch.setenv(variable, postgres_url)
    with open_service(ROOT / services["server"]["volumes"][0].partition(":")[0]) as service:
        check_regions(service, service.region_names)
        assert not service.database.is_sqlite
