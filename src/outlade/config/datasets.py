"""[sources.NAME] and [datasets.NAME]."""

import hashlib
import json
from collections.abc import Mapping
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from outlade.config.base import ConfigPath, Settings
from outlade.config.parameters import CALLER_PARAMETERS, ParameterType, parse_parameter
from outlade.config.sql import dialect_of, parameter_names
from outlade.errors import InputError

Format = Literal["csv", "xlsx", "pdf", "parquet", "jsonl"]


class SourceSettings(Settings):
    url: str = Field(repr=False)
    max_connections: int = Field(default=8, ge=1)
    """In each process."""
    timeout_seconds: float = Field(default=3600, gt=0, le=2_000_000)
    """For one capture, from its first query to its last row."""

    @field_validator("url")
    @classmethod
    def _file_beside_config(cls, url: str, info: ValidationInfo) -> str:
        if not info.context or dialect_of(url) != "sqlite":
            return url
        return str(info.context["folder"] / Path(url.split(":///", 1)[-1]).expanduser())


class ParameterSettings(Settings):
    type: ParameterType = "text"
    default: Any = None
    list: bool = False
    optional: bool = False
    label: str | None = None

    def parse(self, name: str, value: object) -> object:
        return parse_parameter(name, value, self.type, many=self.list)

    @field_validator("default")
    @classmethod
    def _toml_times_as_text(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [cls._toml_times_as_text(item) for item in value]
        return value.isoformat() if isinstance(value, date | datetime) else value


class ColumnSettings(Settings):
    label: str | None = None
    values: dict[str, str] = Field(default_factory=dict)
    total: bool = False


def _not_for_callers(params: dict[str, ParameterSettings]) -> dict[str, ParameterSettings]:
    if not params.keys().isdisjoint(CALLER_PARAMETERS):
        raise ValueError("tenant and actor come from the caller, so they cannot be declared")
    return params


class DatasetSettings(Settings):
    source: str
    query: str
    shared: bool = False
    params: Annotated[dict[str, ParameterSettings], AfterValidator(_not_for_callers)] = Field(
        default_factory=dict
    )
    columns: dict[str, ColumnSettings] = Field(default_factory=dict)
    title: str | None = None
    key: str | None = None
    artifact: str | None = None
    note: str | None = None
    policy_version: str | None = None
    formats: tuple[Format, ...] = Field(("csv", "xlsx", "pdf", "parquet", "jsonl"), min_length=1)
    """The only formats in which it may be exported."""
    row_bytes: int = Field(default=3072, ge=1)
    count_query: str | None = None

    # What a request gets unless it asks for something else.
    csv_profile: Literal["spreadsheet", "exact"] | None = None
    delimiter: str | None = None
    decimal_comma: bool | None = None
    timezone: str | None = None
    paper: Literal["a4", "letter"] | None = None
    language: str | None = None
    logo: ConfigPath | None = None

    @cached_property
    def version(self) -> str:
        """Changes with whatever decides the rows or how their columns are worded."""
        fields = {"query", "params", "columns", "key", "artifact"}
        # Without defaults, so that a setting added to a later Outlade changes no version.
        definition = self.model_dump(mode="json", include=fields, exclude_defaults=True)
        return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:12]


def check_datasets(
    datasets: Mapping[str, DatasetSettings], sources: Mapping[str, SourceSettings]
) -> None:
    """Refuse, at start-up, a dataset that could never run or would show every tenant's rows."""
    for name, dataset in datasets.items():
        try:
            _check_dataset(dataset, sources)
        except InputError as error:
            raise in_dataset(name, error) from None


def in_dataset(name: str, error: InputError) -> InputError:
    return InputError(error.code, f"datasets.{name}: {error.message}", error.remedy)


def _check_dataset(dataset: DatasetSettings, sources: Mapping[str, SourceSettings]) -> None:
    if dataset.source not in sources:
        raise InputError(
            "bad_config",
            f"There is no source named {dataset.source!r}.",
            f"Add a [sources.{dataset.source}] table with its url.",
        )
    dialect = dialect_of(sources[dataset.source].url)
    for setting in ("query", "count_query"):
        if (sql := getattr(dataset, setting)) is not None:
            _check_names(dataset, setting, parameter_names(sql, dialect))
    if unused := sorted(dataset.params.keys() - parameter_names(dataset.query, dialect)):
        raise InputError(
            "bad_config",
            f"The query never uses :{unused[0]}, so a caller's value would filter nothing.",
            f"Use it in the query, or remove params.{unused[0]}.",
        )
    for name, parameter in dataset.params.items():
        if parameter.default is not None:
            parameter.parse(name, parameter.default)


def _check_names(dataset: DatasetSettings, setting: str, used: set[str]) -> None:
    if "tenant" not in used and not dataset.shared:
        raise InputError(
            "dataset_lacks_tenant",
            f"Its {setting} does not use :tenant, so every tenant would get the same rows.",
            "Filter on :tenant, or set shared = true if that is what you want.",
        )
    if undeclared := sorted(used - {*dataset.params, *CALLER_PARAMETERS}):
        raise InputError(
            "bad_config",
            f"Its {setting} uses :{undeclared[0]}, which is not declared.",
            f'Add params.{undeclared[0]} = {{ type = "text" }}, or another type.',
        )
