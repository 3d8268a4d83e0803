"""Reading outlade.toml."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from outlade.config.alerts import AlertSettings
from outlade.config.base import Settings
from outlade.config.datasets import DatasetSettings, SourceSettings, check_datasets
from outlade.config.delivery import SmtpSettings, WebhookSettings
from outlade.config.regions import DEFAULT_REGION, RegionName, RegionSettings, check_stores
from outlade.config.service import ServiceSettings
from outlade.config.signing import SigningSettings
from outlade.config.templates import TemplateSettings
from outlade.config.variables import expand, needed_tables
from outlade.errors import InputError, file_errors

DEFAULT_PATH = Path("outlade.toml")


class Config(Settings):
    sources: dict[str, SourceSettings] = Field(default_factory=dict)
    datasets: dict[str, DatasetSettings] = Field(default_factory=dict)
    templates: dict[str, TemplateSettings] = Field(default_factory=dict)
    signing: SigningSettings = Field(default_factory=SigningSettings)
    service: ServiceSettings = Field(default_factory=ServiceSettings)
    webhooks: dict[str, WebhookSettings] = Field(default_factory=dict)
    smtp: SmtpSettings | None = None
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    regions: dict[RegionName, RegionSettings] = Field(default_factory=dict)

    def by_region(self) -> dict[str, Config]:
        """These settings as they hold in each region."""
        return {
            name: self.model_copy(
                update={"sources": self.sources | own.sources, "service": own.over(self.service)}
            )
            for name, own in self.regions.items()
        } or {DEFAULT_REGION: self}

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_stores(self.regions, self.service)
        if self.alerts.email and self.smtp is None:
            raise ValueError("alerts.email needs a mail server under [smtp]")
        return self


def load_config(path: str | Path | None = None, *, needed: Collection[str] | None = None) -> Config:
    """A named file must exist. Without a name, ./outlade.toml is read if it is there.

    A command names the tables that it uses in `needed`, such as `signing` or `datasets.contracts`,
    and then asks for no environment variable that only the others use.
    """
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = Path(path or DEFAULT_PATH)
    try:
        with file_errors():
            tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if needed is not None:
            tables = needed_tables(tables, needed, Config.model_fields)
        context = {"folder": path.resolve().parent}
        config = Config.model_validate(expand(tables, path), context=context)
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
            for problem in error.errors()
        )
        raise InputError(
            "bad_config", f"{path}: {problems}.", "Correct the setting; the manual lists them all."
        ) from None
    except ValueError as error:
        raise InputError(
            "bad_config", f"{path} is not valid TOML: {error}.", "Correct it and save it as UTF-8."
        ) from None
    # A command checks the datasets when it comes to read one.
    for regional in config.by_region().values() if needed is None else ():
        check_datasets(config.datasets, regional.sources)
    return config
