"""The registry of studies. A study's module is imported only when it is needed."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from glancelab import defaults
from glancelab.data import output_kinds
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike
from glancelab.errors import make_unknown_name_error
lazy from glancelab.compute.clusters import ClusterTarget, use_cluster
lazy from glancelab.compute.devices import use_device
lazy from glancelab.compute.workers import use_workers
lazy from glancelab.studies.findings import Findings
lazy from glancelab.studies.protocol import Study
lazy from glancelab.validation.parameters import check_parameters


@dataclass(frozen=True)
class Entry:
    """A study's `module:class` within this package, and its one-line description."""

    study: str
    summary: str


STUDIES = {
    "scenes": Entry("scenes:ScenesStudy", "Theme models of 13 natural scenes (Fei-Fei 2005)"),
    "spatial-relations": Entry(
        "spatial_relations:SpatialRelationsStudy", "HMAX and three dots (Van Horn 2011)"
    ),
    "hmax-objects": Entry(
        "hmax_objects:HmaxObjectsStudy", "HMAX on Caltech-101 (Mutch and Lowe 2008)"
    ),
    "one-shot": Entry("one_shot:OneShotStudy", "Learning from one example (Fei-Fei 2005)"),
    "cars": Entry("cars:CarsStudy", "Sliding windows (Agarwal et al. 2004)"),
    "retrieval": Entry("retrieval:RetrievalStudy", "Search (Nistér and Stewénius 2006)"),
    "parts": Entry("parts:PartsStudy", "The parts that people see (Renninger 2003)"),
    "fixations": Entry("fixations:FixationsStudy", "Where to look at a shape (Renninger 2003)"),
    "shape-metrics": Entry(
        "shape_metrics:ShapeMetricsStudy", "How unlike two shapes are (Renninger 2003)"
    ),
    "fragments": Entry("fragments:FragmentsStudy", "Fragments of digital embryos (Kersten)"),
    "parsing": Entry("parsing:ParsingStudy", "Recognition by synthesis (Kersten)"),
    "error-consistency": Entry(
        "error_consistency:ErrorConsistencyStudy", "Networks against people (Geirhos et al. 2020)"
    ),
    "dual-task": Entry("dual_task:DualTaskStudy", "Scenes with little attention (Fei-Fei 2005)"),
    "gist": Entry("gist:GistStudy", "What is seen in a glance (Fei-Fei 2005)"),
    "rapid-scenes": Entry("rapid_scenes:RapidScenesStudy", "Scenes as textures (Renninger 2003)"),
    "dynamic-exposure": Entry(
        "dynamic_exposure:DynamicExposureStudy", "Simulated exposure curves (Renninger 2003)"
    ),
    "dynamic-dual-task": Entry(
        "dynamic_dual_task:DynamicDualTaskStudy", "Simulated divided attention (Fei-Fei 2005)"
    ),
    "rapid-animals": Entry(
        "rapid_animals:RapidAnimalsStudy", "Animals in a glance (Delorme et al. 2004)"
    ),
}


def get_study_class(name: str) -> type[Study]:
    """Return the dataclass of the study that is registered as `name`."""
    if name not in STUDIES:
        raise make_unknown_name_error("study", name, STUDIES)
    return pkgutil.resolve_name(f"glancelab.studies.{STUDIES[name].study}")


def reproduce(
    study: str,
    *,
    data: PathLike | None = None,
    quick: bool = False,
    report: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
    cluster: ClusterTarget = None,
) -> Findings:
    """Run a published study, and compare our results with the published ones.

    Parameters
    ----------
    study : str
        The study's name, such as "scenes". `glancelab reproduce` lists the names.
    data : path, optional
        The study's images or trials. Without it, a study downloads or generates its data if it can.
    quick : bool
        Run a small version, whose results are not comparable with the published ones.
    report : path, optional
        The HTML report to write.
    settings : mapping, optional
        Changes to the protocol. In a study that accepts any model, `MODEL.KEY` sets a parameter
        of that model.
    seed : int
        The seed of all splits, stimuli and models.
    jobs : int, optional
        The number of worker threads; by default, one per core.
    device : str, optional
        The device of the models that use PyTorch, such as "cpu" or "cuda".
    cluster : str or Dask client, optional
        Where the repetitions run; see `use_cluster`.

    Returns
    -------
    Findings
        Its `rows` hold each measure's published value, our value and our 95% interval.
    """
    study_class = get_study_class(study)
    parameters = {**(study_class.QUICK if quick else {}), **(settings or {})}
    if any(field.name == "model_settings" for field in fields(study_class)):
        model_keys = [key for key in parameters if "." in key]
        parameters["model_settings"] = {key: parameters.pop(key) for key in model_keys}
    check_parameters(study_class, study, parameters)
    check_outputs((report, output_kinds.REPORT), inputs=[data])
    with use_workers(jobs), use_device(device), use_cluster(cluster):
        findings = replace(study_class(**parameters).run(data, seed), is_quick=quick)
        if report is not None:
            findings.make_page().write(report)
    return findings
