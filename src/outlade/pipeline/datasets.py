"""Named datasets: a caller's names and parameters become a request for rows."""

from collections.abc import Mapping, Sequence

from outlade.config.datasets import DatasetSettings, check_datasets, in_dataset
from outlade.config.file import Config
from outlade.config.parameters import CALLER_PARAMETERS, parameter_json, parse_parameter
from outlade.config.sql import dialect_of, parameter_names
from outlade.errors import InputError, file_errors
from outlade.evidence.names import UniqueNames
from outlade.pipeline.capture import Limits, Presentation, Rows, Selection
from outlade.pipeline.choices import ColumnChoice, columns_by_table, unknown_parameter
from outlade.pipeline.sources import database
from outlade.tables.sources.base import Query
from outlade.tables.table import ColumnStyle, RenderOptions, Table

_RENDER_DEFAULTS = ("csv_profile", "delimiter", "decimal_comma", "timezone", "paper", "language")


class Catalog:
    """The datasets of one config file, with the connections to their sources."""

    def __init__(self, config: Config) -> None:
        check_datasets(config.datasets, config.sources)
        self._datasets = config.datasets
        self._dialects = {name: dialect_of(source.url) for name, source in config.sources.items()}
        self._sources = {
            name: database(
                source.url,
                max_connections=source.max_connections,
                timeout_seconds=source.timeout_seconds,
            )
            for name, source in config.sources.items()
        }
        self._defaults = {name: _render_defaults(name, d) for name, d in config.datasets.items()}

    def rows(
        self,
        names: Sequence[str],
        *,
        tenant: str | None,
        actor: str | None = None,
        params: Mapping[str, object] | None = None,
        columns: ColumnChoice | None = None,
    ) -> Rows:
        """Check all that can be checked without the database."""
        datasets = self._chosen(names)
        params = params or {}
        declared = [name for dataset in datasets.values() for name in dataset.params]
        for name in params:
            if name not in declared:
                raise unknown_parameter(name, declared)
        caller = {"tenant": tenant, "actor": actor}
        chosen = columns_by_table(columns, list(datasets))
        stems = UniqueNames()
        selections = tuple(
            self._selection(name, stems, self._values(name, caller, params), chosen.get(name))
            for name in datasets
        )
        request = {
            "datasets": list(datasets),
            "params": {
                name: parameter_json(value)
                for selection in selections
                for name, value in selection.query.values.items()
                if name not in CALLER_PARAMETERS
            },
            "columns": {name: list(kept) for name, kept in chosen.items()},
        }
        first, *others = datasets.values()
        formats = tuple(f for f in first.formats if all(f in other.formats for other in others))
        source = self._sources[first.source]
        return Rows(source, selections, request, self._defaults[names[0]], formats)

    def describe(self, name: str) -> Table:
        """A dataset's columns and wording, with no rows. It needs no tenant."""
        (dataset,) = self._chosen([name]).values()
        values = dict.fromkeys([*CALLER_PARAMETERS, *dataset.params])
        selection = self._selection(name, UniqueNames(), values, None)
        rows = Rows(self._sources[dataset.source], (selection,), {})
        return rows.capture(None, limits=Limits(first_rows=0)).tables[0]

    def close(self) -> None:
        for source in self._sources.values():
            source.close()

    def _chosen(self, names: Sequence[str]) -> dict[str, DatasetSettings]:
        known = f"The datasets are: {', '.join(self._datasets)}."
        remedy = known if self._datasets else "Define it in outlade.toml, or name --config."
        if not names:
            raise InputError("unknown_dataset", "No dataset was named.", remedy)
        for name in names:
            if name not in self._datasets:
                raise InputError("unknown_dataset", f"There is no dataset named {name!r}.", remedy)
        datasets = {name: self._datasets[name] for name in names}
        if len({dataset.source for dataset in datasets.values()}) > 1:
            raise InputError(
                "several_sources",
                "These datasets come from different sources, so no one instant covers them all.",
                "Ask for one export for each source.",
            )
        return datasets

    def _values(
        self, name: str, caller: Mapping[str, str | None], given: Mapping[str, object]
    ) -> dict[str, object]:
        dataset = self._datasets[name]
        dialect = self._dialects[dataset.source]
        used = parameter_names(dataset.query, dialect)
        used |= parameter_names(dataset.count_query, dialect) if dataset.count_query else set()
        values = {}
        for key, named in caller.items():
            if key in used and not named:
                message = f"The dataset {name} depends on the {key}, and none was named."
                remedy = f"Give --{key}, or over HTTP the Outlade-{key.title()} header."
                raise InputError(f"missing_{key}", message, remedy)
            if key in used:
                values[key] = parse_parameter(key, named, "text")
        for key, parameter in dataset.params.items():
            value = given.get(key, parameter.default)
            if value is None and not parameter.optional:
                value = parameter.default
                if value is None:
                    message = f"The dataset {name} needs the parameter {key} ({parameter.type})."
                    remedy = f"Give --param {key}=VALUE, or put it in `params`."
                    raise InputError("missing_parameter", message, remedy)
            values[key] = None if value is None else parameter.parse(key, value)
        return values

    def _selection(
        self,
        name: str,
        stems: UniqueNames,
        values: Mapping[str, object],
        columns: tuple[str, ...] | None,
    ) -> Selection:
        dataset = self._datasets[name]
        presentation = Presentation(
            title=dataset.title,
            key=dataset.key,
            styles={n: ColumnStyle(c.label, c.values, c.total) for n, c in dataset.columns.items()},
            artifact=dataset.artifact,
            note=dataset.note,
            policy_version=dataset.policy_version,
        )
        labels = {key: parameter.label for key, parameter in dataset.params.items()}
        return Selection(
            stems.claim(name, "").removesuffix("."),
            Query(dataset.query, values, columns),
            presentation,
            {labels.get(key) or key: value for key, value in values.items()},
            dataset.version,
            dataset.count_query,
        )


def _render_defaults(name: str, dataset: DatasetSettings) -> dict[str, object]:
    settings = {option: getattr(dataset, option) for option in _RENDER_DEFAULTS}
    try:
        with file_errors():
            settings["logo"] = dataset.logo and dataset.logo.read_bytes()
        RenderOptions.asked(settings)
    except InputError as error:
        raise in_dataset(name, error) from None
    return {option: value for option, value in settings.items() if value is not None}
