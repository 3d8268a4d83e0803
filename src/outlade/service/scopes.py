"""What an application's link allows its user: datasets, their columns, and locked parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from outlade.config.file import Config
from outlade.config.parameters import parameter_json
from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.pipeline.choices import ColumnChoice, columns_by_table, unknown_parameter
from outlade.service.refusals import ForbiddenError
from outlade.service.requests import CaseFileRequest, ExportRequest

_OF_OWN_UPLOADS = ("merge", "split")


class Grant(BaseModel, frozen=True):
    columns: tuple[str, ...] | None
    """None for all of them."""
    params: dict[str, Any]
    """Locked values, as a manifest would spell them."""

    def allows(self, column: str | None) -> bool:
        return self.columns is None or column in self.columns


class Scope(BaseModel, frozen=True):
    datasets: dict[str, Grant]
    open_params: tuple[str, ...] = ()
    """Those that its user may set even where columns are withheld."""
    holds: bool = False


def make_scope(
    config: Config,
    datasets: Sequence[str],
    columns: ColumnChoice | None,
    params: Mapping[str, object],
    open_params: Sequence[str],
    holds: bool,
) -> Scope:
    """A name that limits nothing is refused: it is a slip, and the link would be too wide."""
    names = list(dict.fromkeys(datasets))
    for name in names:
        if name not in config.datasets:
            known = f"The datasets are: {', '.join(config.datasets)}."
            raise InputError("unknown_dataset", f"There is no dataset named {name!r}.", known)
    declared = [key for name in names for key in config.datasets[name].params]
    for key in (*params, *open_params):
        if key not in declared:
            raise unknown_parameter(key, declared)
    chosen = columns_by_table(columns, names) if names else {}
    grants = {
        name: Grant(columns=chosen.get(name), params=_locked(config, name, params))
        for name in names
    }
    scope = Scope(datasets=grants, open_params=tuple(open_params), holds=holds)
    for name in names:
        for key, default in kept_defaults(config, scope, name).items():
            if default is None and not config.datasets[name].params[key].optional:
                raise InputError(
                    "missing_parameter",
                    f"The link withholds columns of {name}, and its parameter {key} has no value.",
                    "Lock it in `params`; or, if it filters on no withheld column, name it in"
                    " `open_params`.",
                )
    return scope


def kept_defaults(config: Config, scope: Scope, dataset: str) -> JsonObject:
    """The parameters that stay at their defaults: a filter can spell out a withheld column."""
    grant = grant_of(scope, dataset)
    if grant.columns is None or dataset not in config.datasets:
        return {}
    return {
        key: None if own.default is None else parameter_json(own.parse(key, own.default))
        for key, own in config.datasets[dataset].params.items()
        if key not in grant.params and key not in scope.open_params
    }


def confine[R: BaseModel](config: Config, scope: Scope | None, request: R) -> R:
    """The request with the link's limits written into it. One that asks for more is refused."""
    if scope is None or isinstance(request, CaseFileRequest):
        return request
    asked = request.model_dump()
    if isinstance(request, ExportRequest):
        kind, datasets = "export", list(dict.fromkeys(request.datasets))
        grants = {name: grant_of(scope, name) for name in datasets}
        allowed = {name: grant.columns for name, grant in grants.items() if grant.columns}
        chosen = allowed | columns_by_table(request.columns, datasets)
        limits: JsonObject = {"columns": {n: list(kept) for n, kept in chosen.items()} or None}
    elif "template" in asked:
        kind, datasets, limits = "batch", _template_datasets(config, asked), {}
    elif "dataset" in asked:
        kind, datasets, limits = "import", [], {}
    else:
        raise outside_scope("this kind of request")
    if locked := {k: v for name in datasets for k, v in grant_of(scope, name).params.items()}:
        limits["params"] = locked | asked["params"]
    _require(config, scope, kind, asked | limits)
    return request.model_copy(update=limits)


def covers(config: Config, scope: Scope | None, kind: str, request: JsonObject) -> bool:
    """Whether a job or snapshot, whoever asked for it, holds only what the link allows."""
    try:
        if scope is not None:
            _require(config, scope, kind, request)
    except InputError:
        return False
    return True


def grant_of(scope: Scope, dataset: str) -> Grant:
    if dataset not in scope.datasets:
        raise outside_scope(f"the dataset {dataset!r}")
    return scope.datasets[dataset]


def outside_scope(what: str) -> ForbiddenError:
    return ForbiddenError(
        "outside_scope",
        f"The link that you came with does not allow {what}.",
        "Ask for less, or ask whoever runs your application for wider access.",
    )


def _require(config: Config, scope: Scope, kind: str, request: JsonObject) -> None:
    if kind == "export":
        datasets = list(dict.fromkeys(request["datasets"]))
        chosen = columns_by_table(request.get("columns"), datasets)
        for name in datasets:
            _require_columns(scope, name, chosen.get(name))
            _require_params(config, scope, name, request.get("params", {}))
    elif kind == "batch":
        # A template is handed every column.
        for name in _template_datasets(config, request):
            _require_columns(scope, name, None)
            _require_params(config, scope, name, request.get("params", {}))
    elif kind == "import":
        if name := request.get("dataset"):
            _require_columns(scope, name, None)
    elif kind not in _OF_OWN_UPLOADS:
        raise outside_scope("this kind of request")


def _require_columns(scope: Scope, dataset: str, asked: Sequence[str] | None) -> None:
    allowed = grant_of(scope, dataset).columns
    if allowed is None:
        return
    if asked is None:
        raise outside_scope(f"every column of {dataset}")
    for column in asked:
        if column not in allowed:
            raise outside_scope(f"the column {column!r} of {dataset}")


def _require_params(config: Config, scope: Scope, dataset: str, asked: JsonObject) -> None:
    defaults = kept_defaults(config, scope, dataset)
    locked = defaults | grant_of(scope, dataset).params
    given = defaults | _locked(config, dataset, {key: asked[key] for key in locked if key in asked})
    for key, value in locked.items():
        if key not in given or given[key] != value:
            raise outside_scope(f"another value of {key}")


def _locked(config: Config, dataset: str, params: Mapping[str, object]) -> JsonObject:
    """The values of this dataset's own parameters, each in one spelling."""
    declared = config.datasets[dataset].params if dataset in config.datasets else {}
    return {
        key: None
        if params[key] is None and parameter.optional
        else parameter_json(parameter.parse(key, params[key]))
        for key, parameter in declared.items()
        if key in params
    }


def _template_datasets(config: Config, request: JsonObject) -> list[str]:
    if (template := config.templates.get(request["template"])) is None:
        raise outside_scope(f"the template {request['template']!r}")
    return [template.dataset]
