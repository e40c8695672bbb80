"""The classic models from files to labels, on all cores against one."""

import glancelab as gl
from benchmarks.harness import locate_image_set, measure_best_times, print_comparison
from glancelab.compute.workers import get_worker_count

IMAGES_PER_CORE = 100


def main():
    core_count = get_worker_count()
    image_set = gl.read_image_set(locate_image_set("caltech101", "caltech101"))
    step = max(len(image_set) // (IMAGES_PER_CORE * max(core_count, 8)), 1)
    paths = [record.source for record in image_set.images[::step]]
    labels = [path.parent.name for path in paths]
    for name in ("fisher", "words", "hmax"):
        model = gl.make_model(name).fit(paths[::8], labels[::8])

        def make_jobs(job_count, model=model):
            return (
                lambda: model.set_params(n_jobs=job_count).fit(paths[::2], labels[::2]),
                lambda: model.set_params(n_jobs=job_count).predict(paths),
            )

        seconds, _ = measure_best_times(*make_jobs(core_count), *make_jobs(1), rounds=1)
        for index, job in enumerate((f"fit {len(paths[::2]):,}", f"predict {len(paths):,}")):
            description = f"`{name}`, {job} files on {core_count} cores"
            print_comparison(description, seconds[index], "one core", seconds[index + 2])
